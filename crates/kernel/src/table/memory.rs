//! The memory that a table lives in.

use std::io;

use memmap2::{MmapMut, MmapOptions};

use super::bucket::OFFSET_MASK;

/// A reservation of address space. Only the pages that are written become resident.
pub struct TableMemory {
    map: MmapMut,
}

impl TableMemory {
    /// Reserves `bytes`, or as much as a table can address.
    pub fn new(bytes: usize) -> io::Result<Self> {
        let map =
            MmapOptions::new().len(bytes.clamp(1, OFFSET_MASK as usize)).no_reserve_swap().map_anon()?;
        #[cfg(target_os = "linux")]
        {
            // Random probes of a large table would miss the TLB on small pages. A small table is spared
            // clearing a whole huge one. A kernel without them refuses, which is harmless.
            const SMALL: usize = 1 << 20;
            if map.len() > SMALL {
                let _ = map.advise_range(memmap2::Advice::HugePage, SMALL, map.len() - SMALL);
            }
        }
        Ok(Self { map })
    }

    /// Its size.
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
