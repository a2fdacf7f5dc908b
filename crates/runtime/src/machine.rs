//! How much memory the system allows this process.

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// Returns the free memory of the machine in bytes, or that of the container if it has less.
pub(crate) fn free_memory() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let pid = sysinfo::get_current_pid().ok()?;
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
    // A container's own figure for free memory counts the page cache as used, although the kernel frees that cache
    // on demand. So subtract only the resident memory from the container's limit.
    let container = system.process(pid).and_then(sysinfo::Process::cgroup_limits);
    let container = container.map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    Some(system.available_memory().min(container))
}

/// The address space that `ulimit -v` or `ulimit -d` leaves free. These limits count all memory that is mapped,
/// even if it is never used.
///
/// The memory limit may be half of the free space. A quarter is for the unused capacity of growing buffers, and a
/// quarter is for the stacks and allocator arenas of threads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AddressSpace {
    /// The option of `ulimit` that sets the tighter limit.
    option: &'static str,
    /// The bytes of that limit that the process has used.
    used: u64,
    /// The bytes of that limit that are left.
    pub free: u64,
}

impl AddressSpace {
    /// Reads the limits from `/proc`. Returns `None` if neither is set, or if the system is not Linux.
    pub fn of_this_process() -> Option<Self> {
        let number_after = |file: &str, label: &str| {
            let text = std::fs::read_to_string(file).ok()?;
            text.lines()
                .find_map(|line| line.strip_prefix(label))?
                .split_whitespace()
                .next()?
                .parse::<u64>()
                .ok()
        };
        // proc_pid_limits(5) gives bytes or "unlimited", and proc_pid_status(5) gives KiB.
        let limits = [("-v", "Max address space", "VmSize:"), ("-d", "Max data size", "VmData:")];
        let spaces = limits.into_iter().filter_map(|(option, limit, used)| {
            let limit = number_after("/proc/self/limits", limit)?;
            let used = number_after("/proc/self/status", used)? << 10;
            Some(Self { option, used, free: limit.saturating_sub(used) })
        });
        spaces.min_by_key(|space| space.free)
    }

    /// Returns the largest memory limit that fits.
    pub fn memory(self) -> u64 {
        self.free / 2
    }

    /// Returns the largest number of threads that fit. Each thread maps a stack of 2 MiB, and glibc maps an arena
    /// of 64 MiB for it.
    pub fn threads(self) -> usize {
        1 + (self.free / 4 / (66 << 20)) as usize
    }

    /// Returns advice on how far to raise `ulimit` so that a limit of `memory` fits. The advice includes a margin,
    /// because the next process may be a little larger when it starts.
    pub fn advice(self, memory: u64) -> String {
        const MARGIN: u64 = 8 << 20;
        format!(
            "raise ulimit {} to {}",
            self.option,
            memory.saturating_mul(2).saturating_add(self.used + MARGIN) >> 10
        )
    }
}

/// Returns the largest memory limit that `ulimit -v` and `ulimit -d` allow, if either is set.
pub fn memory_under_ulimit() -> Option<u64> {
    AddressSpace::of_this_process().map(AddressSpace::memory)
}
