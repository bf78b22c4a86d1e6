//! Read buffers. Full-size ones are recycled, so that a long stream neither zeroes memory nor faults pages in.

use std::ops::{Deref, DerefMut};

use parking_lot::Mutex;

const MOST_SPARE: usize = 16;

static SPARE: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// Bytes whose first content is arbitrary.
#[derive(Default)]
pub struct Buffer(Vec<u8>);

impl Buffer {
    /// The size that streams settle on.
    pub const FULL_SIZE: usize = 1 << 20;

    pub fn new(size: usize) -> Buffer {
        let spare = if size == Self::FULL_SIZE { SPARE.lock().pop() } else { None };
        Buffer(spare.unwrap_or_else(|| vec![0; size]))
    }
}

impl From<Vec<u8>> for Buffer {
    fn from(bytes: Vec<u8>) -> Buffer {
        Buffer(bytes)
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.0.len() == Self::FULL_SIZE {
            let mut spare = SPARE.lock();
            if spare.len() < MOST_SPARE {
                spare.push(std::mem::take(&mut self.0));
            }
        }
    }
}
