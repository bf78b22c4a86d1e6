//! The `trawl` binary: the command line, and the wiring of the services into a process.
//!
//! Every command but `check` is a client of the public API, whether the services are in this process or behind
//! `--server`.

mod allocator;
mod captain;
mod cli;
mod connection;
mod data_dir;
mod duties;
mod executor_args;
mod exit;
mod listener;
mod logging;
mod node;
mod otlp;
mod port;
mod probes;
mod roles;
mod server;
mod signal;
mod status;
mod telemetry;
mod tls;
mod workers;

use clap::Parser;

fn main() {
    let cli = cli::Cli::parse();
    let _crash_points = cfg!(debug_assertions).then(fail::FailScenario::setup);
    raise_open_file_limit();
    allocator::keep_lean();
    let runtime = tokio::runtime::Runtime::new().expect("the system lets a process start threads");
    // Exiting here, with the runtime alive, does not wait for a thread that is stuck in a read.
    std::process::exit(exit::status(runtime.block_on(cli.run())));
}

/// Each task may hold a socket and a file for each open partition, and the usual soft limit is 1,024.
fn raise_open_file_limit() {
    use nix::sys::resource::{Resource, getrlimit, setrlimit};
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
}
