//! What a destination type implements: files are staged unseen, then published or discarded.

use std::io::{self, Write};

use async_trait::async_trait;
use serde_json::Value;

use crate::Failure;

/// What an [`Outlet`] needs in order to publish or discard a finished file. It is stored in a checkpoint.
pub type StagedFile = Value;

/// An open destination.
#[async_trait]
pub trait Outlet: Send + Sync {
    /// Starts the file `partition/…tag-serial.extension`, unseen by readers. `tag` names the installation,
    /// job and task, and `serial` the attempt and the file. Blocks, as does the writer.
    fn stage(&self, partition: &str, tag: &str, serial: &str, extension: &str) -> io::Result<Box<dyn Staging>>;

    /// Makes finished files visible, durably. Safe to repeat; a file neither staged nor published is an error.
    async fn publish(&self, files: &[StagedFile]) -> Result<(), Failure>;

    /// Removes finished files whose checkpoint was refused.
    async fn discard(&self, files: &[StagedFile]) -> Result<(), Failure>;

    /// Removes whatever attempts before `attempt` left staged under `tag`. A serial starts with `<attempt>-`.
    async fn sweep(&self, tag: &str, attempt: u32) -> Result<(), Failure>;
}

/// A file being written. Dropping it unfinished removes it.
pub trait Staging: Write + Send {
    /// Makes the content durable, still unseen. `None` if there is nothing to publish, as on stdout.
    fn finish(self: Box<Self>) -> io::Result<Option<StagedFile>>;
}
