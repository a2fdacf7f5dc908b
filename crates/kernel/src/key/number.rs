//! Parses and writes decimal numbers exactly, without the rounding of floating-point arithmetic.

use crate::Buffer;

/// A parsed number. Its value is the digits of `whole` and `fraction`, read as one integer, times ten to the power of
/// `exponent`. For example, `1.25` has the digits 125 and the exponent -2.
pub(super) struct Number<'a> {
    negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i128,
}

/// The canonical form writes out up to this many trailing zeros, and uses an exponent for more. So an ordinary integer,
/// such as `1000`, is its own canonical form.
const WRITTEN_ZEROS: i128 = 32;

/// How many decimal places [`Number::fixed`] keeps.
pub const FIXED_PLACES: u32 = 18;

/// The width of a binary floating-point number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatWidth {
    /// 32 bits.
    Single,
    /// 64 bits.
    Double,
}

impl FloatWidth {
    /// Appends the canonical form of a float's exact value. The float must be an integer, and `shortest` is its
    /// shortest spelling. For example, the single `1073741800` is exactly 1073741824.
    #[cold]
    pub(super) fn write_exact(self, shortest: &[u8], out: &mut Buffer) {
        let text = String::from_utf8_lossy(shortest);
        let value = if self == Self::Double { text.parse() } else { text.parse::<f32>().map(f64::from) };
        let digits = value.map_or_else(|_| text.to_string(), |value| format!("{value:.0}"));
        match Number::parse(digits.as_bytes()) {
            Some(number) => number.write(out),
            None => out.extend(shortest),
        }
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

fn without_zeros<'a>(mut digits: &'a [u8], strip: impl Fn(&'a [u8]) -> Option<&'a [u8]>) -> &'a [u8] {
    while let Some(rest) = strip(digits) {
        digits = rest;
    }
    digits
}

impl<'a> Number<'a> {
    /// Counts the leading zeros of a plain integer, whose other digits are its canonical form. Returns `None` for
    /// any other text.
    #[inline(always)]
    pub fn leading_zeros_of_integer(text: &[u8]) -> Option<usize> {
        let is_integer = text.len() as i128 <= WRITTEN_ZEROS && text.iter().all(u8::is_ascii_digit);
        let (_, before_last) = text.split_last().filter(|_| is_integer)?;
        Some(before_last.iter().take_while(|&&digit| digit == b'0').count())
    }

    /// Parses `7`, `-007.50`, `.5` or `1.2e+3`, and drops the zeros at both ends.
    #[inline]
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let (whole, rest) = split_digits(text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text));
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
        let exponent = match rest {
            _ if whole.is_empty() && fraction.is_empty() => return None,
            [] => 0,
            [b'e' | b'E', exponent @ ..] => std::str::from_utf8(exponent).ok()?.parse::<i128>().ok()?,
            _ => return None,
        };
        let leading = |digits: &'a [u8]| without_zeros(digits, |digits| digits.strip_prefix(b"0"));
        let trailing = |digits: &'a [u8]| without_zeros(digits, |digits| digits.strip_suffix(b"0"));
        let (whole, fraction) = (leading(whole), trailing(fraction));
        let kept = if fraction.is_empty() { trailing(whole) } else { whole };
        Some(Self {
            negative: text[0] == b'-',
            exponent: exponent.checked_add((whole.len() - kept.len()) as i128 - fraction.len() as i128)?,
            whole: kept,
            fraction: if whole.is_empty() { leading(fraction) } else { fraction },
        })
    }

    /// Appends the one spelling that all equal numbers share.
    #[inline]
    pub fn write(&self, out: &mut Buffer) {
        if self.whole.is_empty() && self.fraction.is_empty() {
            return out.push(b'0');
        } else if self.negative {
            out.push(b'-');
        }
        self.whole.iter().chain(self.fraction).for_each(|&digit| out.push(digit));
        if (0..=WRITTEN_ZEROS).contains(&self.exponent) {
            (0..self.exponent).for_each(|_| out.push(b'0'));
        } else {
            out.push(b'e');
            out.extend(itoa::Buffer::new().format(self.exponent).as_bytes());
        }
    }

    /// Whether this may be the shortest spelling of a float that is a different integer. From 2^53 on (2^24 for a
    /// single), the shortest spelling ends in zeros where the float's value has other digits.
    #[inline]
    pub fn may_be_rounded(&self, width: FloatWidth) -> bool {
        let whole_digits = (self.whole.len() + self.fraction.len()) as i128 + self.exponent;
        self.exponent >= 0 && whole_digits >= if width == FloatWidth::Double { 16 } else { 8 }
    }

    /// The value times ten to the power of [`FIXED_PLACES`], if that is an integer that fits in an `i128`.
    pub fn fixed(&self) -> Option<i128> {
        let mut digits = self.whole.iter().chain(self.fraction);
        let value = digits
            .try_fold(0_i128, |value, digit| value.checked_mul(10)?.checked_add(i128::from(digit - b'0')))?;
        let places = if value == 0 {
            0
        } else {
            u32::try_from(self.exponent.checked_add(FIXED_PLACES.into())?).ok()?
        };
        Some(value.checked_mul(10_i128.checked_pow(places)?)? * if self.negative { -1 } else { 1 })
    }
}

/// Rewrites a canonical number that has a fraction for use in a message: `125e-2` becomes `1.25`. Any other text is
/// returned unchanged.
pub(super) fn as_decimal(canonical: &str) -> String {
    let parts = canonical.split_once("e-").filter(|_| Number::parse(canonical.as_bytes()).is_some());
    match parts.and_then(|(digits, places)| Some((digits, places.parse::<usize>().ok()?))) {
        Some((digits, places @ 1..=32)) => {
            let (sign, digits) = digits.split_at(usize::from(digits.starts_with('-')));
            let digits = format!("{digits:0>width$}", width = places + 1);
            format!("{sign}{}.{}", &digits[..digits.len() - places], &digits[digits.len() - places..])
        }
        _ => canonical.to_owned(),
    }
}
