//! Tests of the real binary, one module a topic.

mod api;
mod chaos;
mod cluster;
mod crashes;
mod destinations;
mod job_control;
mod lake;
mod rest;
mod run;
mod scripts;

use trawl_integration_tests::Trawl;

fn trawl() -> Trawl {
    Trawl::new(env!("CARGO_BIN_EXE_trawl"))
}
