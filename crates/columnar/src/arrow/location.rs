//! The position of a row in a typed input.

use keyjoin_kernel::cell::PACKED_NATIVE;

/// Where a row of a typed input is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowLocation {
    /// The file, counted in its input.
    pub part: u32,
    /// The row group.
    pub group: u32,
    /// The row in that group.
    pub row: u32,
}

impl RowLocation {
    /// The packed cell in which a row carries its location.
    pub(crate) fn to_packed(self) -> [u8; 16] {
        let words = [12 | PACKED_NATIVE, self.part, self.group, self.row];
        words.iter().rev().fold(0, |packed, &word| packed << 32 | u128::from(word)).to_le_bytes()
    }

    #[inline]
    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        let [part, group, row] = std::array::from_fn(|word| u32::from_le_bytes(bytes.as_chunks().0[word]));
        Self { part, group, row }
    }
}
