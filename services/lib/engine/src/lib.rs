//! The data path: bytes become events, pass pipelines and routes, and leave as encoded files. Synchronous, no network.
//!
//! A job compiles one [`Plan`]. Each task attempt has a [`Session`], which opens a [`Stream`] for each file or
//! response. An event's way, module by module: [`read`] cuts the stream into chunks; `process` takes one chunk
//! through `record`, `window`, `filter`, [`tracking`], `pipeline` and `routes` to a `destination`, whose `format`
//! (or `wire`, for the network) encodes it; `output` joins the results into files.

mod answers;
mod bookmark;
mod check;
mod cores;
mod counters;
mod destination;
mod error;
mod event;
mod files;
mod filter;
mod format;
mod formula;
mod internal;
mod json;
pub mod lake;
mod output;
mod partition;
mod pipeline;
mod plan;
mod process;
pub mod read;
mod record;
mod routes;
pub mod rows;
mod session;
mod stream;
#[cfg(test)]
mod tests;
mod time;
pub mod tracking;
mod window;
mod wire;

pub use bookmark::Bookmark;
pub use check::check;
pub use counters::Counters;
pub use error::Error;
pub use files::{File, Files};
pub use format::{DeclaredType, decimal_text};
pub use plan::{Plan, Settings};
pub use read::{Body, ReadError, Seekable, decompress};
pub use session::{Pump, Sealed, Session};
pub use stream::{Input, Stream};
pub use wire::{Frame, Identity};
