//! Settings of the whole process, which a library must leave alone: signals, panics and the allocator.
#![allow(unsafe_code)]

use std::sync::{Arc, OnceLock};

use keyjoin_runtime::progress::Progress;

/// The signal that has cancelled the run.
static SIGNAL: OnceLock<i32> = OnceLock::new();

/// Installs the panic hook and the signal handlers. If `cluster_run` is given, the first signal only cancels the
/// run, because it has to stop the cluster's job and remove the tasks' files.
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

/// Tunes glibc's allocator for a memory limit, if that is known (see mallopt(3)). Call this before any other thread
/// starts.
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
        // Limit the arenas. Each maps 64 MiB, and by default every thread gets one, even the thread for signals.
        if let Some(allowed) = under_ulimit {
            libc::mallopt(libc::M_ARENA_MAX, 1 + (allowed >> 28).min(1024) as i32);
        }
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn tune_allocator(_memory: Option<u64>) {}

/// If a signal has cancelled the run, ends the process in the way that the signal does by default.
pub fn end_if_signalled() {
    #[cfg(unix)]
    SIGNAL.get().inspect(|&&signal| _ = signal_hook::low_level::emulate_default_handler(signal));
}

/// Starts a thread that ends the process on a fatal signal. It first waits for any commit that is under way, and
/// removes the files that have not been committed.
#[cfg(unix)]
fn handle_signals(cluster_run: Option<Arc<Progress>>) {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

    // SAFETY: `sigaction` with no new action only fills in the zeroed struct, which is plain data.
    let is_ignored = |signal: &i32| unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(*signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    };
    // A signal that is already ignored, as under `nohup`, stays ignored.
    let fatal = [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|signal| !is_ignored(signal));
    let Ok(mut signals) = signal_hook::iterator::Signals::new(fatal.chain([SIGXFSZ])) else { return };
    std::thread::spawn(move || {
        // SIGXFSZ is caught and then ignored, so that a write beyond `ulimit -f` fails with an error message.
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
