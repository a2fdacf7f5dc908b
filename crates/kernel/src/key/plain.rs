//! Recognises cells that are already trimmed and in NFC, without decoding them. Most cells are, and need no cleaning.

use fearless_simd::{mask8x32, prelude::*, u8x32};

use crate::Span;
use crate::buffer::block;
use crate::cell::Syntax;

/// The one control character of ASCII that comes after the space.
const DELETE: u8 = 0x7f;

#[derive(Clone, Copy)]
pub(super) struct PlainCells {
    /// The byte that opens a quoted cell. If the syntax has no quotes, it is 0xff, which never occurs in UTF-8.
    quote: u8,
    /// The byte that makes a cell's value differ from its text.
    escape: u8,
    /// The first byte of an unquoted null, or 0xff if the syntax has no such null.
    null: u8,
}

impl PlainCells {
    pub fn of(syntax: Syntax) -> Self {
        let or_none = |exists: bool, byte: u8| if exists { byte } else { 0xff };
        match syntax {
            Syntax::Json => Self { quote: b'"', escape: b'\\', null: b'n' },
            Syntax::Raw | Syntax::Native | Syntax::Packed => Self { quote: 0xff, escape: 0xff, null: 0xff },
            Syntax::Delimited(dialect) => Self {
                quote: or_none(dialect.quoting, b'"'),
                escape: b'"',
                null: or_none(dialect.nulls, b'\\'),
            },
        }
    }

    /// Counts the cells at the start of `cells` that one SIMD comparison shows to be clean and unquoted.
    #[inline(always)]
    pub fn count_clean_prefix<S: Simd>(self, simd: S, text: &[u8], cells: &[Span]) -> usize {
        for (index, cell) in cells.iter().enumerate() {
            let bytes = u8x32::from_slice(simd, block::<32>(text, cell.start as usize));
            let unusual = is_not_graphic(bytes) | bytes.simd_eq(self.quote) | bytes.simd_eq(self.null);
            if (unusual.to_bitmask() as u32).trailing_zeros() < cell.len {
                return index;
            }
        }
        cells.len()
    }

    /// Returns the span of a cell's cleaned value within the padded `text`. Returns `None` if the cell may need
    /// cleaning.
    #[inline(always)]
    pub fn as_clean<S: Simd>(self, simd: S, text: &[u8], cell: Span) -> Option<Span> {
        let first = text[cell.start as usize];
        if cell.len == 0 || first == self.null {
            return None;
        }
        let key = if first == self.quote { Span { start: cell.start + 1, len: cell.len - 2 } } else { cell };
        let bytes = u8x32::from_slice(simd, block::<32>(text, key.start as usize));
        // ASCII without spaces is the commonest case, and one block is enough to recognise it.
        let unusual = (is_not_graphic(bytes) | bytes.simd_eq(self.escape)).to_bitmask();
        if (unusual as u32).trailing_zeros() >= key.len {
            return Some(key);
        }
        let (mut at, end) = (key.start as usize, key.range().end);
        let mut in_doubt = [text[at], text[end - 1]].iter().any(|&byte| byte <= b' ' || byte == DELETE);
        while at < end {
            let bytes = u8x32::from_slice(simd, block::<32>(text, at));
            let next = u8x32::from_slice(simd, block::<32>(text, at + 1));
            let doubts = (bytes.simd_eq(self.escape) | !needs_no_normalising(bytes, next)).to_bitmask();
            in_doubt |= doubts & ((1 << (end - at).min(32)) - 1) != 0;
            at += 32;
        }
        (!in_doubt).then_some(key)
    }
}

/// Selects white space, control characters, and all bytes that are not ASCII.
#[inline(always)]
fn is_not_graphic<S: Simd>(bytes: u8x32<S>) -> mask8x32<S> {
    (bytes - b'!').simd_ge(DELETE - b'!')
}

/// Selects the bytes of UTF-8 text that give no reason to clean it. `next` holds the byte that follows each byte.
///
/// A selected byte does not start white space outside ASCII, or a character that NFC changes or combines with the
/// previous one. This covers nearly all characters of most scripts.
#[inline(always)]
fn needs_no_normalising<S: Simd>(bytes: u8x32<S>, next: u8x32<S>) -> mask8x32<S> {
    #[inline(always)]
    fn within<S: Simd>(bytes: u8x32<S>, low: u8, high: u8) -> mask8x32<S> {
        (bytes - low).simd_le(high - low)
    }
    bytes.simd_lt(0xc0) // ASCII, and what follows a character's first byte
        | within(bytes, 0xc3, 0xcb) // U+00C0–02FF: Latin
        | within(bytes, 0xd0, 0xd1) // U+0400–047F: Cyrillic
        | within(bytes, 0xe4, 0xe9) // U+4000–9FFF: Chinese
        | within(bytes, 0xeb, 0xed) // U+B000–D7FF: Korean
        | (bytes.simd_eq(0xef) & next.simd_ge(0xbc)) // U+FF00–FFFF: full-width forms
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use icu_normalizer::ComposingNormalizerBorrowed;
    use icu_normalizer::properties::{CanonicalCombiningClassMapBorrowed, CanonicalCompositionBorrowed};

    use super::*;
    use crate::Buffer;
    use crate::cell::{Delimiter, Dialect};
    use crate::key::rules::is_ignored_at_ends;

    #[test]
    fn plain_cells_are_trimmed_and_normalised_already() {
        let cells = PlainCells::of(Syntax::Delimited(Dialect::csv(Delimiter::COMMA)));
        let is_plain = |character: &char| {
            let text = Buffer::from(character.to_string().as_bytes());
            let cell = Span::new(0, text.len());
            dispatch!(Level::new(), simd => cells.as_clean(simd, text.padded(), cell)).is_some()
        };
        let plain: Vec<char> = ('#'..=char::MAX).filter(is_plain).collect();
        assert!(['a', 'é', 'я', '商', '한', '（'].iter().all(|character| plain.contains(character)));
        for character in plain {
            assert!(!is_ignored_at_ends(character), "{character:?}");
            assert!(
                ComposingNormalizerBorrowed::new_nfc().is_normalized(&character.to_string()),
                "{character:?}"
            );
            assert_eq!(CanonicalCombiningClassMapBorrowed::new().get_u8(character), 0, "{character:?}");
            for base in ['a', 'е', '가', '\u{1100}', 'ｶ'] {
                assert_eq!(CanonicalCompositionBorrowed::new().compose(base, character), None);
            }
        }
    }
}
