//! Settings of the whole process, which a library must leave alone: signals, panics and the allocator.
#![allow(unsafe_code)]

use std::sync::{Arc, OnceLock};

use keyjoin_runtime::progress::Progress;

/// The signal that has cancelled the run.
static SIGNAL: OnceLock<i32> = OnceLock::new();

/// Prepares for a run. The first signal only cancels a `cluster_run`, which has a job to stop and its tasks' files
/// to remove.
pub fn prepare(cluster_run: Option<Arc<Progress>>) {
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !keyjoin_columnar::guard::panic_is_handled() {
            print_panic(panic);
        }
    }));
    #[cfg(unix)]
    handle_signals(cluster_run);
}

/// Sets glibc's allocator up for a memory limit, if that is known (mallopt(3)). No other thread may have started.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn tune_allocator(memory: Option<u64>) {
    let under_ulimit = keyjoin_runtime::machine::memory_under_ulimit();
    let memory = memory.unwrap_or(0).min(under_ulimit.unwrap_or(u64::MAX));
    // By default, glibc raises this threshold whenever a large block is freed, and then keeps such blocks instead of
    // returning them to the system. A large limit can afford to keep more, which saves page faults.
    let threshold = if memory < 2 << 30 { 256 << 10 } else { 32 << 20 };
    // SAFETY: these calls only set the allocator's parameters, and no other thread exists.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, threshold);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * threshold);
        // Every thread would get an arena, even one that only waits for signals, and each arena maps 64 MiB.
        if let Some(allowed) = under_ulimit {
            libc::mallopt(libc::M_ARENA_MAX, 1 + (allowed >> 28).min(1024) as i32);
        }
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn tune_allocator(_memory: Option<u64>) {}

/// Ends the process as the signal that cancelled its run would have.
pub fn end_if_signalled() {
    #[cfg(unix)]
    SIGNAL.get().inspect(|&&signal| _ = signal_hook::low_level::emulate_default_handler(signal));
}

/// Ends the process as the signal would, but never halfway through a commit, and leaving no staged file.
#[cfg(unix)]
fn handle_signals(cluster_run: Option<Arc<Progress>>) {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

    // SAFETY: `sigaction` with no new action only fills in the zeroed struct, which is plain data.
    let is_ignored = |signal: &i32| unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(*signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    };
    // One that is ignored, as under `nohup`, stays so.
    let fatal = [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|signal| !is_ignored(signal));
    let Ok(mut signals) = signal_hook::iterator::Signals::new(fatal.chain([SIGXFSZ])) else { return };
    std::thread::spawn(move || {
        // Past `ulimit -f`, the write fails and says so.
        for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
            if let Some(run) = cluster_run.as_ref().filter(|_| SIGNAL.set(signal).is_ok()) {
                run.cancel();
                continue;
            }
            keyjoin_storage::write::abandon_outputs();
            super::terminal::restore();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
}
