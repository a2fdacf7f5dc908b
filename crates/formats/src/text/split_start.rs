//! Finds the first record of a byte range that starts in the middle of a file.

use keyjoin_kernel::Batch;
use keyjoin_kernel::scan::Scanner;
use keyjoin_storage::read::Ranged;

/// How many bytes before the range are examined, in the order of the attempts. The short lengths help in files with
/// many malformed rows, and the long one in files with long records.
const LOOK_BEHIND: [usize; 4] = [64 << 10, 4 << 10, 512, 2 << 20];

/// Guesses the start of the record that continues past the offset `end`. The file's first record starts at `first`.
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
