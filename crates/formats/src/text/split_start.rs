//! Finds where the records of a byte_range of a file start.

use keyjoin_kernel::Batch;
use keyjoin_kernel::scan::Scanner;
use keyjoin_storage::read::Ranged;

/// How much text before a byte_range is looked at. The short looks serve files with many malformed rows, and the long
/// one those with long records.
const LOOK_BEHIND: [usize; 4] = [64 << 10, 4 << 10, 512, 2 << 20];

/// Guesses the start of the record that is unfinished at `end`, in a text of records that starts at `first`.
pub(crate) fn guess_start(
    text: &Ranged,
    scanner: &dyn Scanner,
    (first, end): (u64, u64),
    longest_look: usize,
) -> std::io::Result<Option<u64>> {
    if end <= first {
        return Ok(Some(first));
    }
    let mut batch = Batch::default();
    for look in LOOK_BEHIND {
        let from = end.saturating_sub(look.min(longest_look) as u64).max(first);
        let len = (end - from) as usize;
        batch.text.clear();
        text.uncounted().slice(from..end).read_at(0, batch.text.append(len))?;
        if let Some(start) = scanner.guess_start(&mut batch, len) {
            return Ok(Some(from + start as u64));
        }
    }
    Ok(None)
}
