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
