//! Turns packed strings into Arrow's string views. A view has 16 bytes. It holds the length, and then either a
//! whole short string, or the first four bytes, the buffer and the offset of a long one.
#![allow(unsafe_code)]

use std::hint::select_unpredictable;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, StringViewArray};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use keyjoin_kernel::cell::PACKED_LENGTH;
use keyjoin_kernel::{PADDING, Span, copy_padded};

use super::slabs::SlabAllocator;

const INLINE: usize = 12;

/// For each length of a string, a mask of the bits in a view that hold its bytes. The last mask is for all long
/// strings.
static TEXT_BITS: [[u8; 16]; INLINE + 2] = {
    let (mut bits, mut len) = ([(0xffff_ffff_u128 << 32).to_le_bytes(); INLINE + 2], 0);
    while len <= INLINE {
        bits[len] = (((1_u128 << (8 * len)) - 1) << 32).to_le_bytes();
        len += 1;
    }
    bits
};

/// Builds the array of the strings at `cells` in the padded `rows`, where each string follows its packed length.
/// Returns `None` if a string is not UTF-8.
pub(super) fn array(rows: &[u8], cells: &[Span], slabs: &mut SlabAllocator) -> Option<ArrayRef> {
    let long_len = |cell: &Span| if cell.len as usize > INLINE { cell.len as usize } else { 0 };
    let long_bytes: usize = cells.iter().map(long_len).sum();
    let has_nulls = cells.iter().fold(false, |any, cell| any | (*cell == Span::NULL));
    let mut memory = slabs.take(16 * cells.len() + long_bytes + PADDING);
    let (views, long) = memory.split_at_mut(16 * cells.len());
    let (mut offset, mut text_bits) = (0, 0);
    for (view, cell) in views.as_chunks_mut::<16>().0.iter_mut().zip(cells) {
        let (start, len) = ((cell.start as usize).saturating_sub(PACKED_LENGTH), cell.len as usize);
        let packed = rows[start..start + 16].as_array::<16>().expect("the range is that long");
        let kept = &TEXT_BITS[len.min(INLINE + 1)];
        *view = std::array::from_fn(|byte| packed[byte] & kept[byte]);
        text_bits |= u128::from_le_bytes(*view);
        view[..4].copy_from_slice(&cell.len.to_le_bytes());
        // The processor cannot predict which strings are long. So every string is copied, and the next string
        // overwrites a short one.
        if long_bytes > 0 {
            let place =
                select_unpredictable(len > INLINE, offset as u32, u32::from_le_bytes(view.as_chunks().0[3]));
            view[12..].copy_from_slice(&place.to_le_bytes());
            offset = select_unpredictable(len > INLINE, copy_padded(long, offset, rows, *cell), offset);
        }
    }
    let is_ascii = text_bits.to_le_bytes().is_ascii() && long[..long_bytes].is_ascii();
    if !is_ascii && !all_are_utf8(rows, cells) {
        return None;
    }
    let nulls = has_nulls
        .then(|| NullBuffer::new(BooleanBuffer::collect_bool(cells.len(), |row| cells[row] != Span::NULL)));
    let memory = Buffer::from(memory.freeze());
    let buffers: Vec<_> = (long_bytes > 0)
        .then(|| memory.slice_with_length(16 * cells.len(), long_bytes))
        .into_iter()
        .collect();
    let views = memory.slice_with_length(0, 16 * cells.len()).into();
    // SAFETY: each view is of one whole cell, which lies inline or at its offset in buffer 0: every cell but a
    // null starts after its length. All cells have been checked above to be UTF-8.
    let array = unsafe { StringViewArray::new_unchecked(views, buffers.into(), nulls) };
    debug_assert!(array.to_data().validate_full().is_ok());
    Some(Arc::new(array))
}

/// Checks all cells in one call. A zero byte follows each cell, so that two halves of a character in neighbouring
/// cells do not pass as one character.
fn all_are_utf8(rows: &[u8], cells: &[Span]) -> bool {
    let mut joined = vec![0; cells.iter().map(|cell| cell.len as usize + 1).sum::<usize>() + PADDING];
    let mut end = 0;
    for cell in cells {
        end = copy_padded(&mut joined, end, rows, *cell);
        joined[end] = 0;
        end += 1;
    }
    simdutf8::basic::from_utf8(&joined[..end]).is_ok()
}
