//! The minimum and the maximum of a column's strings. Readers use them to skip row groups.

use keyjoin_kernel::Span;
use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};

/// A bound is cut to this length, as the library does with its own bounds.
const LONGEST: usize = 64;

#[derive(Default)]
pub(super) struct Bounds {
    pub nulls: u64,
    /// The first bytes of the minimum and of the maximum. Each keeps one byte more than a bound may have.
    ends: Option<[Vec<u8>; 2]>,
    /// The first eight bytes of each. A value whose first eight bytes lie between these needs no further
    /// comparison.
    heads: [u64; 2],
}

impl Bounds {
    /// Adds a value in a padded slice.
    #[inline(always)]
    pub fn add(&mut self, padded: &[u8], value: Span) {
        let head = u64::from_be_bytes(*padded[value.start as usize..].first_chunk().expect("it is padded"));
        let head = head & !u64::MAX.unbounded_shr(8 * value.len.min(8));
        if head <= self.heads[0] || head >= self.heads[1] {
            self.compare(head, &padded[value.start as usize..][..(value.len as usize).min(LONGEST + 1)]);
        }
    }

    fn compare(&mut self, head: u64, value: &[u8]) {
        let Some([least, greatest]) = &mut self.ends else {
            (self.ends, self.heads) = (Some([value.to_vec(), value.to_vec()]), [head; 2]);
            return;
        };
        if value < &least[..] {
            value.clone_into(least);
            self.heads[0] = head;
        } else if value > &greatest[..] {
            value.clone_into(greatest);
            self.heads[1] = head;
        }
    }

    pub fn statistics(self) -> Statistics {
        let [least, greatest] = self.ends.as_ref().map_or([None; 2], |ends| ends.each_ref().map(Some));
        let is_whole = |end: Option<&Vec<u8>>| end.is_some_and(|end| end.len() <= LONGEST);
        let upper =
            greatest.and_then(|end| if is_whole(greatest) { Some(end.clone()) } else { above(cut(end)) });
        // Readers take both bounds or neither.
        let (lower, upper) =
            least.map(|end| ByteArray::from(cut(end))).zip(upper.map(ByteArray::from)).unzip();
        let statistics = ValueStatistics::new(lower, upper, None, Some(self.nulls), false);
        statistics.with_min_is_exact(is_whole(least)).with_max_is_exact(is_whole(greatest)).into()
    }
}

/// Returns as many whole characters as fit in a bound.
fn cut(text: &[u8]) -> &str {
    text[..text.len().min(LONGEST)].utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

/// Returns a text that is greater than every text that begins with `start`.
fn above(start: &str) -> Option<Vec<u8>> {
    start.char_indices().rev().find_map(|(at, last)| {
        let next = char::from_u32(u32::from(last) + 1)?;
        Some(format!("{}{next}", &start[..at]).into_bytes())
    })
}
