//! Trawl's gRPC API, generated from the `.proto` files beside this crate, with a few conveniences on its messages.

mod counters;
mod job;
mod time;

pub use time::{millis, now_ms, timestamp};

/// The messages, clients and servers of package `trawl.v1`.
#[allow(clippy::large_enum_variant)]
pub mod v1 {
    tonic::include_proto!("trawl.v1");
}

/// The encoded descriptors of every file, comments included, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
