//! How much memory the system allows this process.

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// What the machine has free, or the container if that is less.
pub fn free_memory() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let pid = sysinfo::get_current_pid().ok()?;
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
    // A container's own free figure counts the page cache as used, though that gives way.
    let container = system.process(pid).and_then(sysinfo::Process::cgroup_limits);
    let container = container.map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    Some(system.available_memory().min(container))
}

/// The room that `ulimit -v` or `ulimit -d` leaves. These count memory that is mapped, even if it is never used.
///
/// Half of the room is the memory limit. A quarter is for the unused ends of growing buffers, and a quarter is for
/// what threads map.
#[derive(Clone, Copy, Debug)]
pub struct AddressSpace {
    /// The option of `ulimit` that sets the tighter limit.
    option: &'static str,
    /// How much of that limit the process has used, and how much is left.
    used: u64,
    pub free: u64,
}

impl AddressSpace {
    /// None if neither limit is set. Only Linux is asked.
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

    /// The largest memory limit that fits.
    pub fn memory(self) -> u64 {
        self.free / 2
    }

    /// The most threads that fit. Each maps a stack of 2 MiB, and glibc maps an arena of 64 MiB for it.
    pub fn threads(self) -> usize {
        1 + (self.free / 4 / (66 << 20)) as usize
    }

    /// Tells the user how to make room for a memory limit. The margin is for a process that starts a little larger.
    pub fn advice(self, memory: u64) -> String {
        const MARGIN: u64 = 8 << 20;
        format!(
            "raise ulimit {} to {}",
            self.option,
            memory.saturating_mul(2).saturating_add(self.used + MARGIN) >> 10
        )
    }
}

/// The largest memory limit that `ulimit -v` and `ulimit -d` allow, if either is set.
pub fn memory_under_ulimit() -> Option<u64> {
    AddressSpace::of_this_process().map(AddressSpace::memory)
}
