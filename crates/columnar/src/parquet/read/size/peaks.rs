//! The largest batch that a row group would give, for each batch size.

/// Batches of 1, 2, 4, … 65,536 rows are tracked.
const SIZES: usize = 17;

/// Adds up the bytes of rows, which must come in order.
#[derive(Default)]
pub(super) struct Peaks {
    row: u64,
    /// At index `n`: the bytes so far in the present batch of 2ⁿ rows, and the most in any batch of that size.
    present: [u64; SIZES],
    most: [u64; SIZES],
    pub total: u64,
}

impl Peaks {
    pub fn add(&mut self, row: u64, bytes: u64) {
        let ended = u64::BITS - (row ^ self.row).leading_zeros();
        self.present[..SIZES.min(ended as usize)].fill(0);
        for (present, most) in self.present.iter_mut().zip(&mut self.most) {
            *present += bytes;
            *most = (*most).max(*present);
        }
        (self.row, self.total) = (row, self.total + bytes);
    }

    /// Adds another column's peaks, as if they fell in the same batches as these.
    pub fn include(&mut self, other: &Self) {
        self.most.iter_mut().zip(other.most).for_each(|(most, other)| *most += other);
    }

    pub fn largest_row(&self) -> u64 {
        self.most[0]
    }

    /// The most rows that a batch may have, if it may take `bytes` more than the largest row does.
    pub fn rows_within(&self, bytes: u64) -> usize {
        1 << (self.most.partition_point(|&most| most - self.most[0] <= bytes) - 1)
    }
}
