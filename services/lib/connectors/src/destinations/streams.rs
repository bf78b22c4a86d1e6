//! Standard output and `devnull`: what is written is delivered at once, and there is nothing to publish.

use std::io::{self, Write};

use async_trait::async_trait;

use crate::{Failure, Outlet, StagedFile, Staging};

#[derive(Clone, Copy)]
pub(super) enum Stream {
    Stdout,
    DevNull,
}

#[async_trait]
impl Outlet for Stream {
    fn stage(&self, _partition: &str, _tag: &str, _serial: &str, _extension: &str) -> io::Result<Box<dyn Staging>> {
        Ok(Box::new(*self))
    }

    async fn publish(&self, _files: &[StagedFile]) -> Result<(), Failure> {
        Ok(())
    }

    async fn discard(&self, _files: &[StagedFile]) -> Result<(), Failure> {
        Ok(())
    }

    async fn sweep(&self, _tag: &str, _attempt: u32) -> Result<(), Failure> {
        Ok(())
    }
}

impl Write for Stream {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        if let Self::Stdout = self {
            // All of it under one lock, so that the lines of two tasks never mix.
            let mut stdout = io::stdout().lock();
            let written = stdout.write_all(lines).and_then(|()| stdout.flush());
            written
                .map_err(|cause| io::Error::new(cause.kind(), format!("cannot write to standard output: {cause}")))?;
        }
        Ok(lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Staging for Stream {
    fn finish(self: Box<Self>) -> io::Result<Option<StagedFile>> {
        Ok(None)
    }
}
