//! Where events come from and where they go: one folder for each type of source and destination.
//!
//! A source finds [`Item`]s and hands their bytes to a [`Feed`]. A destination stages files out of
//! readers' sight and publishes them when told. Neither knows of jobs, checkpoints or gRPC.

mod destination;
mod destinations;
mod failure;
mod http;
mod location;
mod source;
mod sources;

pub use destination::{Outlet, StagedFile, Staging};
pub use destinations::{open_outlet, output_root};
pub use failure::{Failure, Fault};
pub use source::{Credential, Feed, Found, Host, Item, Log, ObjectVersion, Part, Policy, Source, SourceContext};
pub use sources::open_source;
