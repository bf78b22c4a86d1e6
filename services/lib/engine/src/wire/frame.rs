//! How events travel from the engine to a network destination's sender. Each write holds whole frames.
//!
//! A frame is three pieces, each after its length (id, event, wire form), and a byte that is 0 if the last
//! piece is no wire form but the reason why there is none.

use std::io;

use bytes::{Buf, Bytes};

use crate::files::Target;

const LENGTH_BYTES: usize = size_of::<u64>();

/// One event for a network destination.
#[derive(Clone, Debug)]
pub struct Frame {
    /// The event's id: text.
    pub id: Bytes,
    /// The event as a JSON object, in case it is rejected.
    pub event: Bytes,
    /// The event as its protocol has it, or why it cannot be put that way.
    pub wire: Result<Bytes, String>,
}

impl Frame {
    /// Takes the first frame off what the engine wrote. `None` at the end.
    pub fn take(written: &mut Bytes) -> Option<Frame> {
        let mut piece = || {
            let length = usize::try_from(written.try_get_u64_le().ok()?).ok()?;
            (length <= written.len()).then(|| written.split_to(length))
        };
        let (id, event, wire) = (piece()?, piece()?, piece()?);
        let is_fit = written.try_get_u8().ok()? != 0;
        Some(Frame { id, event, wire: if is_fit { Ok(wire) } else { Err(String::from_utf8_lossy(&wire).into()) } })
    }
}

/// Some events' frames.
#[derive(Default)]
pub(crate) struct Frames {
    bytes: Vec<u8>,
    wire_bytes: u64,
    events: u64,
}

impl Frames {
    pub(super) fn begin(&mut self, id: &str) -> OpenFrame<'_> {
        let start = self.bytes.len();
        let mut frame = OpenFrame { frames: self, start, piece: start };
        frame.begin_piece().extend_from_slice(id.as_bytes());
        frame.end_piece();
        frame
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Answers how many events it held. Only their wire forms count as bytes written.
    pub fn write(self, target: &mut Target<'_>) -> io::Result<u64> {
        target.write(&self.bytes)?;
        *target.bytes_written -= self.bytes.len() as u64 - self.wire_bytes;
        Ok(self.events)
    }
}

/// A frame that is being written: its event first, and then its wire form.
pub(super) struct OpenFrame<'a> {
    frames: &'a mut Frames,
    start: usize,
    /// Where the content of the last piece starts.
    piece: usize,
}

impl OpenFrame<'_> {
    fn begin_piece(&mut self) -> &mut Vec<u8> {
        self.frames.bytes.extend([0; LENGTH_BYTES]);
        self.piece = self.frames.bytes.len();
        &mut self.frames.bytes
    }

    fn end_piece(&mut self) -> u64 {
        let length = (self.frames.bytes.len() - self.piece) as u64;
        self.frames.bytes[self.piece - LENGTH_BYTES..self.piece].copy_from_slice(&length.to_le_bytes());
        length
    }

    pub fn event(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(self.begin_piece());
        self.end_piece();
    }

    pub fn wire(&mut self) -> &mut Vec<u8> {
        self.begin_piece()
    }

    pub fn finish(mut self) {
        self.frames.wire_bytes += self.end_piece();
        self.end(true);
    }

    pub fn unfit(mut self, why: &str) {
        self.frames.bytes.truncate(self.piece);
        self.frames.bytes.extend_from_slice(why.as_bytes());
        self.end_piece();
        self.end(false);
    }

    fn end(self, is_fit: bool) {
        self.frames.bytes.push(is_fit.into());
        self.frames.events += 1;
    }

    pub fn cancel(self) {
        self.frames.bytes.truncate(self.start);
    }
}
