//! The allocator, and a bound on the memory that it keeps for reuse.
//!
//! mimalloc holds freed memory for a second, which spares page faults but can triple what a busy run occupies. A
//! shorter delay slows every run, so freed memory is given back early only while the process is large.

use std::time::Duration;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const LARGE_BYTES: usize = 256 << 20;
const PACE: Duration = Duration::from_millis(50);

/// Starts the thread that keeps the bound.
pub fn keep_lean() {
    std::thread::spawn(|| {
        while let Some(usage) = memory_stats::memory_stats() {
            if usage.physical_mem > LARGE_BYTES {
                mimalloc::collect(true);
            }
            std::thread::sleep(PACE);
        }
    });
}
