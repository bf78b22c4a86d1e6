//! The allocator, and how it uses memory at each size of the process.
//!
//! Huge pages spare a busy run most of its page faults, but would double an idle process, so only a busy one has them.
//!
//! mimalloc holds freed memory for a second, which also spares page faults but can triple what a busy run occupies. A
//! shorter delay slows every run, so freed memory is given back early only while the process is large.

use std::time::Duration;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BUSY_BYTES: usize = 64 << 20;
const LARGE_BYTES: usize = 256 << 20;
const PACE: Duration = Duration::from_millis(50);

/// Starts the thread that watches the size.
pub fn keep_lean() {
    allow_huge_pages(false);
    std::thread::spawn(|| {
        // A short run must not be half over before it is noticed.
        let mut pace = Duration::from_millis(5);
        while let Some(usage) = memory_stats::memory_stats() {
            allow_huge_pages(usage.physical_mem > BUSY_BYTES);
            if usage.physical_mem > LARGE_BYTES {
                // SAFETY: it takes no pointer, and any thread may call it at any time.
                unsafe { libmimalloc_sys::mi_collect(true) };
            }
            std::thread::sleep(pace);
            pace = PACE.min(pace + pace / 8);
        }
    });
}

fn allow_huge_pages(_allowed: bool) {
    // Only speed and size depend on it.
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_thp_disable(!_allowed).ok();
}
