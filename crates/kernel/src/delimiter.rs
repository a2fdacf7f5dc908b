//! The character between the cells of delimited text.

/// An ASCII character other than a quote or a line end.
///
/// Scanners check that a text is UTF-8 and then cut it at its delimiters. Only an ASCII delimiter leaves cells that
/// are UTF-8 too, and code that builds strings from cells relies on that. So no other delimiter can be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "u8")]
pub struct Delimiter(u8);

impl Delimiter {
    /// The delimiter of CSV.
    pub const COMMA: Self = Self(b',');
    /// The delimiter of TSV.
    pub const TAB: Self = Self(b'\t');
    /// The delimiter of Hive's text format.
    pub const CONTROL_A: Self = Self(1);
    /// The delimiter of CSV in countries that write a decimal comma.
    pub const SEMICOLON: Self = Self(b';');
    /// The delimiter of many database exports.
    pub const PIPE: Self = Self(b'|');

    /// The character's code.
    #[inline(always)]
    pub const fn byte(self) -> u8 {
        self.0
    }
}

impl TryFrom<u8> for Delimiter {
    type Error = &'static str;

    fn try_from(byte: u8) -> Result<Self, Self::Error> {
        match byte {
            b'"' | b'\n' | b'\r' | 0x80.. => {
                Err("a delimiter must be an ASCII character other than a quote or a line end")
            }
            _ => Ok(Self(byte)),
        }
    }
}
