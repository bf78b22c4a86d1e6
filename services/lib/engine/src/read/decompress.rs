//! A body's bytes without their compression, for a program outside the engine.

use std::io::{BufRead, ErrorKind};

use super::stream::{Cursor, Opener};
use super::{Body, ReadError};

/// Gives `take` the decompressed content piece by piece, for as long as it returns true. A piece is empty when a
/// live body has nothing to say.
pub fn decompress(body: Body, mut take: impl FnMut(&[u8]) -> bool) -> Result<(), ReadError> {
    let body = Cursor::new(body);
    let opener = Opener { body: body.clone(), encoding: encoding_rs::UTF_8 };
    let mut bytes = opener.bytes().map_err(|error| body.blame(error))?;
    loop {
        let piece = match bytes.fill_buf() {
            Ok([]) => return Ok(()),
            Ok(piece) => piece,
            Err(error) if error.kind() == ErrorKind::WouldBlock => &[],
            Err(error) => return Err(body.blame(error)),
        };
        let length = piece.len();
        if !take(piece) {
            return Ok(());
        }
        bytes.consume(length);
    }
}
