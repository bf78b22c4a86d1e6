//! Where events come from and where they go: one folder for each type of source and destination.
//!
//! A source finds [`Item`]s and hands their bytes to a [`Feed`]. A destination stages files out of
//! readers' sight and publishes them when told. Neither knows of jobs, checkpoints or gRPC.

mod dataset;
mod destination;
mod destinations;
mod failure;
mod http;
mod location;
mod process;
mod source;
mod sources;

pub use dataset::{Catalogue, Entry, dataset_root};
pub use destination::{Outlet, StagedFile, Staging};
pub use destinations::{Delivered, Sender, Shipment, dead_letter_place, open_outlet, open_sender, output_root};
pub use failure::{Failure, Fault};
pub use process::{CustomCommand, Output, Passage};
pub use source::{Credential, Feed, Found, Host, Item, Log, ObjectVersion, Part, Policy, Source, SourceContext};
pub use sources::{open_source, open_upkeep, test_connection};
