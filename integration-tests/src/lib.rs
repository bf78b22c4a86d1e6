//! Drives the real `trawl` binary, and plays the vendors that it collects from. The tests in `tests/` belong to the
//! binary's own package, so that Cargo builds it for them.

mod browser;
pub mod cluster;
pub mod config;
mod duckdb;
mod http;
mod output;
mod pages;
mod process;
mod vendor;

use std::time::{Duration, Instant};

pub use browser::Browser;
pub use duckdb::duckdb;
pub use http::get;
pub use output::{all_files, gunzip_events, ids, read_events, visible_files};
pub use pages::{Page, Pages};
pub use process::{Outcome, Running, Trawl};
pub use vendor::{Reply, Request, Vendor};

/// Waits for a condition, for much longer than it could take on a busy machine.
#[track_caller]
pub fn wait_for(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
