//! For tests: a server on a loopback port, and what an executor would lend a source.

mod job;
mod server;

use std::time::Duration;

pub use job::{Group, Job};
pub use server::{Reply, Seen, Server, Then};

/// Waits for something that another task brings about.
pub async fn until(holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect("it never happened");
}
