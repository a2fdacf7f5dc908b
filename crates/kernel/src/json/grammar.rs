//! Validates JSON by the grammar of RFC 8259. The parser checks a whole value and finds its end, but builds nothing.

use fearless_simd::Simd;

use super::stops::{Stop, Stops};
use crate::{MAX_DEPTH, Problem};

/// What the parser expected at the offset where it failed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Expected {
    Object,
    Name,
    Colon,
    Value,
    Digit,
    Escape,
    ClosingQuote,
    CommaOrBrace,
    CommaOrBracket,
    LineEnd,
    End,
    LessDepth,
    FewerMembers,
}

impl Expected {
    pub fn problem(self) -> Problem {
        Problem::InvalidJson(match self {
            Self::Object => "an object, as each record must be",
            Self::Name => "a member's name in double quotes",
            Self::Colon => "`:` after a member's name",
            Self::Value => "a value",
            Self::Digit => "a digit",
            Self::Escape => "a valid escape after `\\`",
            Self::ClosingQuote => "a closing quote (control characters in a string must be escaped)",
            Self::CommaOrBrace => "`,` or `}`",
            Self::CommaOrBracket => "`,` or `]`",
            Self::LineEnd => "the end of the line after the object",
            Self::End => "nothing after the array",
            Self::LessDepth => return Problem::TooDeep,
            Self::FewerMembers => return Problem::TooManyColumns,
        })
    }
}

/// On success, the offset after what was read. On failure, the offset of the error and what was expected there. If the
/// text ended too early, that offset is at or after its end.
pub(crate) type ParseResult<T = usize> = Result<T, (usize, Expected)>;

pub(crate) struct Parser<'a, S> {
    pub simd: S,
    pub text: &'a [u8],
    pub padded: &'a [u8],
    /// Bit `n` is set if the byte with value `n` counts as white space.
    spaces: u64,
    pub stops: Stops<'a>,
}

impl<'a, S: Simd> Parser<'a, S> {
    /// A parser of `padded[..end]`. Line breaks are white space only if `multiline`.
    #[inline(always)]
    pub fn new(simd: S, padded: &'a [u8], end: usize, multiline: bool) -> Self {
        let breaks = if multiline { 1 << b'\n' | 1 << b'\r' } else { 0 };
        Self {
            simd,
            text: &padded[..end],
            padded,
            spaces: 1 << b' ' | 1 << b'\t' | breaks,
            stops: Stops::default(),
        }
    }

    /// The byte at `at`. After the end of the text it is 0, which is not valid anywhere in JSON.
    #[inline(always)]
    pub fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn skip_space(&self, mut at: usize) -> usize {
        while self.byte(at) <= b' ' && self.spaces >> self.byte(at) & 1 != 0 {
            at += 1;
        }
        at
    }

    #[inline(always)]
    pub fn expect(&self, at: usize, byte: u8, expected: Expected) -> ParseResult {
        if self.byte(at) == byte { Ok(at + 1) } else { Err((at, expected)) }
    }

    #[inline(always)]
    pub fn name(&self, at: usize) -> ParseResult {
        self.rest_of_string(self.expect(at, b'"', Expected::Name)?)
    }

    /// Skips the colon after a member's name, and returns the start of the value.
    #[inline(always)]
    pub fn colon(&self, at: usize) -> ParseResult {
        Ok(self.skip_space(self.expect(self.skip_space(at), b':', Expected::Colon)?))
    }

    #[inline(always)]
    fn rest_of_string(&self, mut at: usize) -> ParseResult {
        loop {
            at = self.next(Stop::InString, at);
            match self.byte(at) {
                b'"' => return Ok(at + 1),
                b'\\' => {
                    while self.byte(at) == b'\\' {
                        at = self.escape(at + 1)?;
                    }
                }
                _ => return Err((at, Expected::ClosingQuote)),
            }
        }
    }

    #[inline(always)]
    fn next(&self, stop: Stop, at: usize) -> usize {
        self.stops.next(self.simd, stop, self.padded, at, self.text.len())
    }

    #[inline(always)]
    fn escape(&self, at: usize) -> ParseResult {
        const HEX: [bool; 256] = {
            let mut hex = [false; 256];
            let mut byte = 0;
            while byte < 256 {
                hex[byte] = (byte as u8).is_ascii_hexdigit();
                byte += 1;
            }
            hex
        };
        match self.byte(at) {
            b'u' => match (at + 1..at + 5).find(|&digit| !HEX[self.byte(digit) as usize]) {
                None => Ok(at + 5),
                Some(wrong) => Err((wrong, Expected::Escape)),
            },
            b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Ok(at + 1),
            _ => Err((at, Expected::Escape)),
        }
    }

    /// Skips one or more digits, without a branch for each digit.
    #[inline(always)]
    fn digits(&self, start: usize) -> ParseResult {
        let at = self.next(Stop::NotDigit, start);
        if at == start { Err((at, Expected::Digit)) } else { Ok(at) }
    }

    #[inline(always)]
    fn number(&self, mut at: usize) -> ParseResult {
        at = if self.byte(at) == b'0' { at + 1 } else { self.digits(at)? };
        if self.byte(at) == b'.' {
            at = self.digits(at + 1)?;
        }
        if self.byte(at) | 0x20 == b'e' {
            at = self.digits(at + 1 + usize::from(matches!(self.byte(at + 1), b'+' | b'-')))?;
        }
        Ok(at)
    }

    #[inline(always)]
    fn word(&self, at: usize, word: &[u8]) -> ParseResult {
        word.iter().try_fold(at, |at, &byte| self.expect(at, byte, Expected::Value))
    }

    /// Validates the value at `at` and returns its end. `depth` is the number of arrays and objects around it.
    #[inline(always)]
    pub fn value(&self, at: usize, depth: usize) -> ParseResult {
        let byte = self.byte(at);
        if byte == b'"' {
            return self.rest_of_string(at + 1);
        } else if byte.is_ascii_digit() {
            return self.number(at);
        }
        match byte {
            b'{' | b'[' => self.container(at, depth + 1),
            b'-' => self.number(at + 1),
            b't' => self.word(at, b"true"),
            b'f' => self.word(at, b"false"),
            b'n' => self.word(at, b"null"),
            _ => Err((at, Expected::Value)),
        }
    }

    /// Validates an array or an object. A recursive function cannot be inlined, so it must enable the SIMD features
    /// again with `vectorize`.
    #[inline(never)]
    fn container(&self, start: usize, depth: usize) -> ParseResult {
        self.simd.vectorize(
            #[inline(always)]
            || {
                if depth > MAX_DEPTH {
                    return Err((start, Expected::LessDepth));
                }
                let is_object = self.byte(start) == b'{';
                let (close, expected) =
                    if is_object { (b'}', Expected::CommaOrBrace) } else { (b']', Expected::CommaOrBracket) };
                let mut at = self.skip_space(start + 1);
                if self.byte(at) == close {
                    return Ok(at + 1);
                }
                loop {
                    if is_object {
                        at = self.colon(self.name(at)?)?;
                    }
                    at = self.skip_space(self.value(at, depth)?);
                    if self.byte(at) != b',' {
                        return self.expect(at, close, expected);
                    }
                    at = self.skip_space(at + 1);
                }
            },
        )
    }
}
