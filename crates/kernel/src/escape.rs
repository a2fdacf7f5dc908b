//! Reads and writes the quotes of delimited text and the escapes of JSON.

use fearless_simd::{Level, dispatch, prelude::*};

use crate::text::BLOCK;
use crate::{Buffer, Text};

/// Decodes the text between a cell's quotes, in which `""` stands for `"`.
#[inline(always)]
pub(crate) fn undouble_quotes<'a>(inner: Text<'a>, scratch: &'a mut Buffer) -> Text<'a> {
    if !inner.has_any(*b"\"") {
        return inner;
    }
    scratch.clear();
    dispatch!(Level::baseline(), simd => inner.rewrite(simd, scratch, |bytes| bytes.simd_eq(b'"'), |_, _| (2, 1)));
    (&*scratch).into()
}

/// Appends `text` as a quoted cell.
#[inline(always)]
pub(crate) fn extend_quoted(out: &mut Buffer, text: Text) {
    let double = |_: &[u8], room: &mut [u8; BLOCK]| {
        room[..2].copy_from_slice(b"\"\"");
        (1, 2)
    };
    out.push(b'"');
    dispatch!(Level::baseline(), simd => text.rewrite(simd, out, |bytes| bytes.simd_eq(b'"'), double));
    out.push(b'"');
}

/// Decodes the text between the quotes of a valid JSON string. Half of a surrogate pair is encoded as if it were a
/// character. The result is then not valid UTF-8, so it cannot equal any valid text.
#[inline(always)]
pub(crate) fn unescape<'a>(inner: Text<'a>, scratch: &'a mut Buffer) -> Text<'a> {
    if !inner.has_any(*b"\\") {
        return inner;
    }
    scratch.clear();
    dispatch!(Level::baseline(), simd => inner.rewrite(simd, scratch, |bytes| bytes.simd_eq(b'\\'), read_escapes));
    (&*scratch).into()
}

/// Decodes the escape at the start of `text` into `room`. Returns how many bytes it has read and written. `\uXXXX`
/// escapes often follow each other, so it decodes as many of those as fit.
#[inline(always)]
fn read_escapes(text: &[u8], room: &mut [u8; BLOCK]) -> (usize, usize) {
    if text[1] != b'u' {
        room[0] = UNESCAPED[usize::from(text[1])];
        return (2, 1);
    }
    let (mut rest, mut written) = (text, 0);
    while let ([b'\\', b'u', a, b, c, d, after @ ..], Some(room)) = (rest, room.get_mut(written..written + 4))
    {
        let (point, read) = code_point(code_unit([*a, *b, *c, *d]), after);
        written += write_utf8(point, room);
        rest = &rest[read..];
    }
    (text.len() - rest.len(), written)
}

/// What each byte stands for after a backslash.
static UNESCAPED: [u8; 256] = {
    let (mut meanings, mut byte) = ([0; 256], 0);
    while byte < 256 {
        meanings[byte] = match byte as u8 {
            b'b' => 0x08,
            b'f' => 0x0c,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            same => same,
        };
        byte += 1;
    }
    meanings
};

/// The value of four valid hexadecimal digits.
#[inline(always)]
fn code_unit(digits: [u8; 4]) -> u32 {
    // A letter has bit 6 set, and its low four bits are 1 for `a`, 2 for `b` and so on. Adding 9 gives its value.
    digits.iter().fold(0, |unit, &digit| unit << 4 | u32::from((digit & 0xf) + 9 * (digit >> 6)))
}

/// Returns the code point of a `\uXXXX` escape whose value is `unit`, and the escape's length. If the text `after` it
/// completes a surrogate pair, the result covers both escapes.
#[inline(always)]
fn code_point(unit: u32, after: &[u8]) -> (u32, usize) {
    if (0xd800..0xdc00).contains(&unit)
        && let [b'\\', b'u', a, b, c, d, ..] = *after
        && let low @ 0xdc00..0xe000 = code_unit([a, b, c, d])
    {
        return (0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00), 12);
    }
    (unit, 6)
}

/// Writes a code point in UTF-8 and returns its length. Half of a surrogate pair is encoded like a character.
#[inline(always)]
fn write_utf8(point: u32, out: &mut [u8]) -> usize {
    match char::from_u32(point) {
        Some(character) => character.encode_utf8(out).len(),
        None => {
            out[..3].copy_from_slice(&[0xed, 0x80 | (point >> 6) as u8 & 0x3f, 0x80 | point as u8 & 0x3f]);
            3
        }
    }
}

/// Whether a value from [`unescape`] holds half a surrogate pair.
#[inline(always)]
pub(crate) fn has_half_pair(text: Text) -> bool {
    text.has_any([0xed]) && simdutf8::basic::from_utf8(&text).is_err()
}

/// Appends `text` as a JSON string.
pub fn extend_string<'a>(out: &mut Buffer, text: impl Into<Text<'a>>) {
    let escape = |text: &[u8], room: &mut [u8; BLOCK]| {
        let letter = match text[0] {
            b'\n' => b'n',
            b'\r' => b'r',
            b'\t' => b't',
            same @ (b'"' | b'\\') => same,
            control => {
                room[..6].copy_from_slice(format!("\\u{control:04x}").as_bytes());
                return (1, 6);
            }
        };
        room[..2].copy_from_slice(&[b'\\', letter]);
        (1, 2)
    };
    out.push(b'"');
    let text = text.into();
    dispatch!(Level::baseline(), simd => {
        text.rewrite(simd, out, |bytes| bytes.simd_lt(b' ') | bytes.simd_eq(b'"') | bytes.simd_eq(b'\\'), escape)
    });
    out.push(b'"');
}

/// Appends valid JSON without its line breaks and indentation. This cannot change a string, because line breaks in JSON
/// strings are always escaped.
pub(crate) fn extend_on_one_line(out: &mut Buffer, mut json: &[u8]) {
    while let Some(end) = memchr::memchr2(b'\n', b'\r', json) {
        out.extend(&json[..end]);
        json = json[end..].trim_ascii_start();
    }
    out.extend(json);
}
