//! Where events come from and where they go: one folder for each type of source and destination.
//!
//! A source finds [`Item`]s and hands their bytes to a [`Feed`]. A destination stages files out of
//! readers' sight and publishes them when told. Neither knows of jobs, checkpoints or gRPC.

mod destination;
mod failure;
mod source;

pub use destination::{Outlet, StagedFile, Staging};
pub use failure::{Failure, Fault};
pub use source::{Credential, Feed, Found, Host, Item, Log, ObjectVersion, Part, Policy, Source, SourceContext};
