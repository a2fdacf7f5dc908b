//! Decides which keys are equal: two keys are equal when they have the same canonical form.
//!
//! A cell reaches its canonical form in two steps. It is first *cleaned*: unquoted, trimmed and put in Unicode's
//! NFC. The options that relax the comparison, such as `--ignore-case`, are then applied to the cleaned text.

use icu_casemap::CaseMapperBorrowed;
use icu_normalizer::ComposingNormalizerBorrowed;

use super::TimeRules;
use super::number::{FloatWidth, Number};
use crate::cell::Value;
use crate::{Buffer, Problem, Span};

/// The canonical form of empty and null keys when they match each other. This byte never occurs in UTF-8.
pub const EMPTY_KEY: u8 = 0xfe;

/// How the values of one key column are brought to their canonical form.
#[derive(Clone, Debug, Default)]
pub struct KeyRules {
    /// Values are neither trimmed nor normalised.
    pub exact: bool,
    /// Values are case-folded, in Unicode's NFKC.
    pub ignore_case: bool,
    /// Numbers compare by value, so `007`, `7.0` and `7` are equal.
    pub numeric: bool,
    /// The column holds binary floating-point numbers of this width, and they are compared with exact numbers.
    pub float: Option<FloatWidth>,
    /// Dates and times compare by value, and are read by these rules.
    pub times: Option<TimeRules>,
    /// The values are compared with binary values, whose text has `\x5C` for each backslash.
    pub escapes_backslashes: bool,
    /// These texts count as null.
    pub nulls: Vec<String>,
    /// Empty and null keys match each other.
    pub match_empty: bool,
}

/// Whether a character is ignored at the ends of a key. Beside white space, these are the control characters, the
/// zero-width characters and the direction marks, which come along unseen when text is copied from a web page.
///
/// Variation selectors and tag characters are invisible too, but they tell one visible character from another.
pub fn is_ignored_at_ends(character: char) -> bool {
    character.is_whitespace()
        || character.is_control()
        || matches!(
            character,
            '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
                | '\u{2060}'..='\u{206f}' | '\u{feff}'
        )
}

impl KeyRules {
    /// Appends the cleaned text of a value. A null appends nothing.
    pub(super) fn clean(&self, value: Value, out: &mut Buffer) {
        let (Value::Text(bytes) | Value::Json(bytes)) = value else { return };
        match simdutf8::basic::from_utf8(&bytes) {
            Ok(text) if !self.exact => {
                let trimmed = text.trim_matches(is_ignored_at_ends);
                out.extend(ComposingNormalizerBorrowed::new_nfc().normalize(trimmed).as_bytes());
            }
            _ => bytes.append_to(out),
        }
    }

    /// Returns the canonical form of a cleaned key. It is empty if the key can match nothing.
    pub fn canonical(&self, key: &str) -> Buffer {
        let (key, mut canonical) = (Buffer::from(key.as_bytes()), Buffer::default());
        // A key that these rules refuse appends nothing.
        let _ = self.relax(key.padded(), Span::new(0, key.len()), &mut canonical);
        canonical
    }

    /// Whether a canonical form can differ from the cleaned text.
    pub(super) fn relaxes(&self) -> bool {
        let changes_text =
            self.ignore_case || self.numeric || self.times.is_some() || self.escapes_backslashes;
        changes_text || !self.nulls.is_empty() || self.match_empty
    }

    #[inline(always)]
    pub(super) fn is_null(&self, key: &[u8]) -> bool {
        key.is_empty() || self.nulls.iter().any(|null| null.as_bytes() == key)
    }

    /// Finds the canonical form of a cleaned key inside the key itself, which saves a copy. This works for the
    /// commonest keys, such as plain integers and dates. For all others it returns `None`.
    #[inline(always)]
    pub(super) fn relax_in_place(&self, padded: &[u8], key: Span) -> Option<Span> {
        let text = &padded[key.range()];
        match &self.times {
            _ if self.is_null(text) => None,
            Some(times) => {
                (!self.ignore_case && !self.numeric && times.is_canonical_date(text)).then_some(key)
            }
            None if self.numeric => {
                let zeros = Number::leading_zeros_of_integer(text)? as u32;
                Some(Span { start: key.start + zeros, len: key.len - zeros })
            }
            None if self.escapes_backslashes => (!text.contains(&b'\\')).then_some(key),
            None => (!self.ignore_case).then_some(key),
        }
    }

    /// Appends the canonical form of the cleaned key at `key` in a padded slice.
    #[inline(always)]
    pub fn relax(&self, padded: &[u8], key: Span, out: &mut Buffer) -> Result<(), Problem> {
        let text = &padded[key.range()];
        if self.is_null(text) {
            out.extend(if self.match_empty { &[EMPTY_KEY] } else { &[] });
            return Ok(());
        }
        if let Some(times) = &self.times
            && times.write_canonical(text, out)?
        {
            return Ok(());
        }
        if self.numeric
            && let Some(number) = Number::parse(text)
        {
            match self.float.filter(|&width| number.may_be_rounded(width)) {
                Some(width) => width.write_exact(text, out),
                None => number.write(out),
            }
            return Ok(());
        }
        if self.escapes_backslashes {
            escape_backslashes(text, out);
            return Ok(());
        }
        let start = out.len();
        out.extend_from(padded, key);
        if self.ignore_case && !lower_ascii(&mut out.padded_mut()[start..], text.len()) {
            out.set_len(start);
            self.fold_case(text, out);
        }
        Ok(())
    }

    #[cold]
    fn fold_case(&self, text: &[u8], out: &mut Buffer) {
        let Ok(text) = std::str::from_utf8(text) else { return out.extend(text) };
        // Normalising can produce a capital, and folding can undo a normal form, so the text is normalised twice.
        let nfkc = ComposingNormalizerBorrowed::new_nfkc();
        let folded =
            nfkc.normalize(&CaseMapperBorrowed::new().fold_string(&nfkc.normalize(text))).into_owned();
        match Number::parse(folded.as_bytes()).filter(|_| self.numeric) {
            Some(number) => number.write(out),
            None => out.extend(folded.as_bytes()),
        }
    }
}

/// Appends a text in the form that the same bytes have as a binary value. An escape such as `\xFF` is left alone,
/// so that a binary key still matches itself after it has been written as text.
#[cold]
fn escape_backslashes(text: &[u8], out: &mut Buffer) {
    for (at, &byte) in text.iter().enumerate() {
        let is_escape = matches!(
            text[at + 1..],
            [b'x', b'5', b'C', ..] | [b'x', b'8'..=b'9' | b'A'..=b'F', b'0'..=b'9' | b'A'..=b'F', ..]
        );
        if byte == b'\\' && !is_escape { out.extend(b"\\x5C") } else { out.push(byte) }
    }
}

/// Lowercases the first `len` bytes of a padded slice, a block at a time. Returns whether they are all ASCII.
#[inline(always)]
fn lower_ascii(padded: &mut [u8], len: usize) -> bool {
    let mut is_ascii = true;
    for (done, block) in (0..len).step_by(32).zip(padded.as_chunks_mut::<32>().0) {
        let within = (len - done).min(32) as u8;
        is_ascii &= (0..)
            .zip(block.iter())
            .fold(0, |bits, (at, byte): (u8, _)| bits | if at < within { *byte } else { 0 })
            < 0x80;
        *block = block.map(|byte| byte.to_ascii_lowercase());
    }
    is_ascii
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cleaned(rules: &KeyRules, text: &str) -> String {
        let mut out = Buffer::default();
        rules.clean(Value::Text(text.into()), &mut out);
        String::from_utf8(out.to_vec()).unwrap()
    }

    #[test]
    fn invisible_characters_are_ignored_at_the_ends_only() {
        let rules = KeyRules::default();
        assert_eq!(cleaned(&rules, "\u{feff}\u{202a} Oslo\u{200b}\0\u{7f}"), "Oslo");
        assert_eq!(cleaned(&rules, "a\u{200c}b"), "a\u{200c}b");
        let scottish_flag = "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}";
        assert_eq!(cleaned(&rules, scottish_flag), scottish_flag);
        assert_eq!(cleaned(&KeyRules { exact: true, ..rules }, "\u{200b}a\t"), "\u{200b}a\t");
    }

    #[test]
    fn a_key_that_is_relaxed_in_place_has_its_canonical_form() {
        let numeric = KeyRules { numeric: true, nulls: vec!["0".to_owned()], ..KeyRules::default() };
        let dates = KeyRules { times: Some(TimeRules::default()), ..KeyRules::default() };
        let mut in_place = 0;
        for rules in [numeric, dates] {
            for text in ["", "0", "00", "007", "700", "-7", "7.0", "2026-01-02", "2026-13-40", "abcd-ef-gh"] {
                let padded = Buffer::from(text.as_bytes());
                if let Some(span) = rules.relax_in_place(padded.padded(), Span::new(0, text.len())) {
                    assert_eq!(padded[span.range()], rules.canonical(text)[..], "{text}");
                    in_place += 1;
                }
            }
        }
        assert_eq!(in_place, 6);
    }

    #[test]
    fn a_large_float_equals_the_integer_that_it_is() {
        let exact = KeyRules { numeric: true, ..KeyRules::default() };
        let double = KeyRules { float: Some(FloatWidth::Double), ..exact.clone() };
        let single = KeyRules { float: Some(FloatWidth::Single), ..exact.clone() };
        assert_eq!(double.canonical("1.152921504606847e18")[..], exact.canonical("1152921504606846976")[..]);
        assert_eq!(single.canonical("1073741800.0")[..], exact.canonical("1073741824")[..]);
        assert_eq!(double.canonical("0.1")[..], exact.canonical("0.10")[..]);
    }
}
