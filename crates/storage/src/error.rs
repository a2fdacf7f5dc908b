//! What can go wrong with a file, in words for the user.

use std::io;
use std::path::Path;

/// The result of a storage operation.
pub type Result<T> = std::result::Result<T, StorageError>;

/// A failed or refused storage operation.
#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    /// The system reported a failure.
    #[error("{name}: cannot {action}: {source}")]
    Io {
        /// The file, fit to print.
        name: String,
        /// What was being done.
        action: &'static str,
        /// The failure.
        source: io::Error,
    },
    /// An input is not usable as it is.
    #[error("{0}")]
    Input(String),
    /// What was asked for is unsafe or makes no sense.
    #[error("{0}")]
    Refused(String),
}

impl StorageError {
    pub(crate) fn is_permission_denied(&self) -> bool {
        matches!(self, Self::Io { source, .. } if source.kind() == io::ErrorKind::PermissionDenied)
    }
}

/// Adds the file's name and the failed action to an I/O error.
pub(crate) trait IoContext<T> {
    fn context(self, action: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn context(self, action: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|source| StorageError::Io { name: shown(path.as_ref()), action, source })
    }
}

pub(crate) fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// Escapes the characters in `text` that could control a terminal, reorder a line or pass unseen.
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for character in text.chars() {
        let is_invisible = matches!(
            character,
            '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
                | '\u{2060}'..='\u{206f}' | '\u{feff}'
        );
        if character.is_control() || is_invisible {
            printable.extend(character.escape_default());
        } else {
            printable.push(character);
        }
    }
    printable
}
