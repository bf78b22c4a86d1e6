//! Tests of the real binary, one module a topic.

mod api;
mod chaos;
mod clouds;
mod cluster;
mod crashes;
mod database;
mod destinations;
mod import;
mod inspector;
mod job_control;
mod lake;
mod pipelines;
mod rest;
mod run;
mod scripts;
mod tls_and_proxies;

use trawl_integration_tests::Trawl;

fn trawl() -> Trawl {
    Trawl::new(env!("CARGO_BIN_EXE_trawl"))
}
