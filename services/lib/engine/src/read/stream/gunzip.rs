//! Gzip of any number of members, decompressed straight into a window's buffer.

use std::io::{self, BufRead, ErrorKind};

use sirocco::inflate::{Decoder, Error};

use super::Window;

/// How far back DEFLATE refers.
const HISTORY: usize = 32 << 10;

pub struct Gunzip {
    input: Window,
    decoder: Decoder,
    /// How much of the latest output the decoder expects at the front of its buffer. `None` between members.
    history: Option<usize>,
}

impl Gunzip {
    pub fn new(input: Window) -> Gunzip {
        Gunzip { input, decoder: Decoder::new(sirocco::Format::Gzip), history: None }
    }

    /// Adds to `buffer[..*filled]`, which must end with the last [`HISTORY`] bytes of output.
    pub fn fill(&mut self, buffer: &mut [u8], filled: &mut usize) -> io::Result<()> {
        let before = *filled;
        // A longer history is left only inside a trailer, which is finished before the buffer can move.
        while *filled == before || self.history > Some(HISTORY) {
            let input = match self.input.fill_buf() {
                Err(error) if error.kind() == ErrorKind::WouldBlock && *filled > before => continue,
                other => other?,
            };
            if self.history.is_none() {
                if input.is_empty() {
                    break;
                }
                let padding = input.iter().take_while(|&&byte| byte == 0).count();
                if padding > 0 {
                    self.input.consume(padding);
                    continue;
                }
            }
            let history = self.history.unwrap_or(0);
            let output = &mut buffer[*filled - history..];
            let progress = self.decoder.decompress(input, output, input.is_empty()).map_err(describe)?;
            let (produced, done) = (progress.output.len(), progress.done);
            self.input.consume(progress.consumed);
            *filled += produced;
            self.history = (!done).then(|| self.shorten_history(output, history + produced));
        }
        Ok(())
    }

    /// The decoder forgets output only by moving the last of it to the front of its buffer. That output is still
    /// wanted, so the move is undone, and the next call is given a buffer that starts where the history already lies.
    fn shorten_history(&mut self, output: &mut [u8], length: usize) -> usize {
        if length <= HISTORY {
            return length;
        }
        let front = output[..HISTORY].to_vec();
        let dropped = self.decoder.make_room(output);
        output[..HISTORY].copy_from_slice(&front);
        length - dropped
    }
}

fn describe(error: Error) -> io::Error {
    io::Error::other(match error {
        Error::Truncated => "the gzip data is truncated",
        Error::ChecksumMismatch => "the gzip data does not match its checksum",
        _ => "the gzip data is damaged",
    })
}
