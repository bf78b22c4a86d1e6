//! Tests of the real binary, one module a topic.

mod api;
mod crashes;
mod job_control;
mod rest;
mod run;

use trawl_integration_tests::Trawl;

fn trawl() -> Trawl {
    Trawl::new(env!("CARGO_BIN_EXE_trawl"))
}
