//! The memory that a table lives in.

use std::io;

use memmap2::{MmapMut, MmapOptions};

use super::bucket::OFFSET_MASK;

/// A reservation of address space. Only the pages that are written become resident.
pub struct TableMemory {
    map: MmapMut,
}

impl TableMemory {
    /// Reserves `bytes`, but no more than a table's offsets can address.
    pub fn new(bytes: usize) -> io::Result<Self> {
        let map =
            MmapOptions::new().len(bytes.clamp(1, OFFSET_MASK as usize)).no_reserve_swap().map_anon()?;
        #[cfg(target_os = "linux")]
        {
            // With small pages, random probes of a large table would miss the TLB. The first MiB keeps small pages, so
            // that a small table does not pay for zeroing a whole huge page. An operating system without huge pages
            // refuses the advice, which is harmless.
            const SMALL: usize = 1 << 20;
            if map.len() > SMALL {
                let _ = map.advise_range(memmap2::Advice::HugePage, SMALL, map.len() - SMALL);
            }
        }
        Ok(Self { map })
    }

    /// The number of bytes that are reserved.
    pub fn size(&self) -> usize {
        self.map.len()
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.map
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.map
    }
}
