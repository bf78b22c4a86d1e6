//! Compresses pages with zstd, without searching for repeats in a column that has too few.

use std::cell::RefCell;
use std::io;

use zstd::bulk::Compressor;
use zstd::zstd_safe::{CParameter, ParamSwitch};

const LEVEL: i32 = 1;
/// How much of a column is tried both ways, if that is a small part of it.
const SAMPLE_BYTES: usize = 32 << 10;
const LEAST_SAMPLED_BYTES: usize = 16 * SAMPLE_BYTES;
/// The search steps over this many bytes at a time, and so finds nothing.
const LONG_STRIDE: u32 = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Compression {
    Usual,
    /// Common bytes get short codes, and no more. That is all there is to gain in hashes and random ids, and it
    /// takes a third of the time.
    CodesOnly,
}

impl Compression {
    /// `CodesOnly` if that makes a sample less than a seventh larger. Whole pages differ by less.
    pub fn for_strings(bytes: &[u8]) -> io::Result<Compression> {
        if bytes.len() < LEAST_SAMPLED_BYTES {
            return Ok(Compression::Usual);
        }
        let sample = &bytes[bytes.len() / 2..][..SAMPLE_BYTES];
        let (usual, coded) = (Compression::Usual.compress(sample)?, Compression::CodesOnly.compress(sample)?);
        Ok(if coded.len() * 7 < usual.len() * 8 { Compression::CodesOnly } else { Compression::Usual })
    }

    pub fn compress(self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        thread_local!(static CONTEXT: RefCell<Compressor<'static>> = RefCell::default());
        CONTEXT.with_borrow_mut(|context| {
            context.set_compression_level(LEVEL)?;
            context.set_parameter(CParameter::LiteralCompressionMode(ParamSwitch::Enable))?;
            context.set_parameter(CParameter::TargetLength(if self == Compression::Usual {
                0
            } else {
                LONG_STRIDE
            }))?;
            let mut compressed = context.compress(bytes)?;
            compressed.shrink_to_fit();
            Ok(compressed)
        })
    }
}
