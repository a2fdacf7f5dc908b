//! Memory for one column's arrays. Filling a data frame is mostly page faults, so once a column has grown large,
//! its arrays are cut from slabs that huge pages can back.
#![allow(unsafe_code)]

use bytes::{Buf, BytesMut};

/// The alignment that Arrow recommends for every buffer.
const ALIGNMENT: usize = 64;
const LARGEST_SLAB: usize = 32 << 20;

pub(super) struct SlabAllocator {
    rest: BytesMut,
    taken: usize,
    largest: usize,
}

impl SlabAllocator {
    pub fn new(largest: usize) -> Self {
        Self { rest: BytesMut::new(), taken: 0, largest: largest.min(LARGEST_SLAB) }
    }

    /// Returns `len` aligned bytes. A slab is freed once all pieces that were cut from it have been dropped.
    pub fn take(&mut self, len: usize) -> BytesMut {
        if self.rest.len() < len + ALIGNMENT {
            self.rest = BytesMut::zeroed(self.taken.min(self.largest).max(len + ALIGNMENT));
            #[cfg(target_os = "linux")]
            prefer_huge_pages(&mut self.rest);
        }
        self.taken += len;
        self.rest.advance(self.rest.as_ptr().addr().wrapping_neg() % ALIGNMENT);
        self.rest.split_to(len)
    }
}

#[cfg(target_os = "linux")]
fn prefer_huge_pages(slab: &mut [u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let aligned = slab.get_mut(slab.as_ptr().addr().wrapping_neg() % HUGE_PAGE..).unwrap_or_default();
    if aligned.len() >= HUGE_PAGE {
        let len = aligned.len() - aligned.len() % HUGE_PAGE;
        // SAFETY: the range lies in the slab, and this advice changes none of its bytes.
        unsafe { libc::madvise(aligned.as_mut_ptr().cast(), len, libc::MADV_HUGEPAGE) };
    }
}
