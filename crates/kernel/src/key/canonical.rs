//! Which keys are equal: those with the same canonical form.

use icu_normalizer::ComposingNormalizerBorrowed;

use crate::Buffer;
use crate::cell::Value;

/// How keys compare.
#[derive(Clone, Debug, Default)]
pub struct KeyRules {
    /// No trimming and no Unicode normalisation.
    pub exact: bool,
}

impl KeyRules {
    /// Appends the canonical form of a key, or of one part of it: nothing if it is empty or null.
    pub(super) fn canonicalize(&self, value: Value, out: &mut Buffer) {
        let (Value::Text(bytes) | Value::Json(bytes)) = value else { return };
        match simdutf8::basic::from_utf8(bytes) {
            Ok(text) if !self.exact => {
                out.extend(ComposingNormalizerBorrowed::new_nfc().normalize(text.trim()).as_bytes());
            }
            _ => out.extend(bytes),
        }
    }
}

/// Whether UTF-8 text surely holds no white space beyond ASCII's and is in NFC, by its lead bytes alone.
/// That settles most Latin, Cyrillic, Chinese and Korean text.
#[inline(always)]
pub(super) fn is_settled(text: &[u8]) -> bool {
    const UNSETTLED: [bool; 256] = {
        let mut unsettled = [true; 256];
        let mut byte = 0;
        while byte < 256 {
            // ASCII and continuation bytes; U+00C0–02FF; U+0400–047F; U+4000–9FFF; U+B000–CFFF.
            unsettled[byte] =
                !matches!(byte, 0..=0xbf | 0xc3..=0xcb | 0xd0 | 0xd1 | 0xe4..=0xe9 | 0xeb | 0xec);
            byte += 1;
        }
        unsettled
    };
    !text.iter().fold(false, |unsettled, &byte| unsettled | UNSETTLED[byte as usize])
}

#[cfg(test)]
mod tests {
    use icu_normalizer::properties::{CanonicalCombiningClassMapBorrowed, CanonicalCompositionBorrowed};

    use super::*;

    #[test]
    fn settled_text_is_trimmed_and_normalised_already() {
        let settled = |character: &char| is_settled(character.encode_utf8(&mut [0; 4]).as_bytes());
        let nfc = ComposingNormalizerBorrowed::new_nfc();
        for character in ('\u{80}'..=char::MAX).filter(settled) {
            assert!(!character.is_whitespace(), "{character:?}");
            assert!(nfc.is_normalized(&character.to_string()), "{character:?}");
            assert_eq!(CanonicalCombiningClassMapBorrowed::new().get_u8(character), 0, "{character:?}");
            for base in ['a', 'е', '가', '\u{1100}'] {
                assert_eq!(CanonicalCompositionBorrowed::new().compose(base, character), None);
            }
        }
    }
}
