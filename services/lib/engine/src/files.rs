//! Where a session's bytes go. The executor implements the two traits.

use std::io::{self, Write};

use trawl_expr::Bounds;

/// Makes a session's files.
pub trait Files: Send {
    /// Starts a file for the destination with this id. `partition` is a safe relative path, or empty, and
    /// `extension` is like `json.gz`.
    fn create(&mut self, destination: &str, partition: &str, extension: &str) -> io::Result<Box<dyn File>>;
}

/// A file being written. Dropping it unfinished discards it. On stdout each write holds whole lines.
pub trait File: Write + Send {
    /// Ends a file that holds this many events, at least one. A dataset's file has `bounds`.
    fn finish(self: Box<Self>, events: u64, bounds: Option<&Bounds>) -> io::Result<()>;
}

/// A file that has been written to.
pub(crate) struct OpenFile {
    file: Box<dyn File>,
    pub length: u64,
}

/// One partition's current file, which the first write creates.
pub(crate) struct Target<'a> {
    pub files: &'a mut dyn Files,
    pub destination: &'a str,
    pub partition: &'a str,
    pub extension: &'a str,
    pub open: &'a mut Option<OpenFile>,
    pub bounds: Option<&'a Bounds>,
    pub bytes_written: &'a mut u64,
}

impl Target<'_> {
    pub fn position(&self) -> u64 {
        self.open.as_ref().map_or(0, |open| open.length)
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let open = match self.open {
            Some(open) => open,
            None => {
                let file = self.files.create(self.destination, self.partition, self.extension)?;
                self.open.insert(OpenFile { file, length: 0 })
            }
        };
        open.file.write_all(bytes)?;
        open.length += bytes.len() as u64;
        *self.bytes_written += bytes.len() as u64;
        Ok(())
    }

    /// Ends the file, if there is one.
    pub fn finish(&mut self, events: u64) -> io::Result<()> {
        self.open.take().map_or(Ok(()), |open| open.file.finish(events, self.bounds))
    }
}
