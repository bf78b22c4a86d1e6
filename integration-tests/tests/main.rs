//! Tests of the real binary, one module a topic.

mod api;
mod backup;
mod chaos;
mod clouds;
mod cluster;
mod crashes;
mod database;
mod deployment;
mod destinations;
mod docs;
mod import;
mod inspector;
mod installation;
mod job_control;
mod lake;
mod limits;
mod mesh;
mod pipelines;
mod rest;
mod rolling_restart;
mod rotation;
mod run;
mod scripts;
mod telemetry;
mod tls;
mod tls_and_proxies;
mod upgrade;
mod usage;

use trawl_integration_tests::Trawl;

/// A file of this repository.
fn checkout(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn trawl() -> Trawl {
    Trawl::new(env!("CARGO_BIN_EXE_trawl"))
}
