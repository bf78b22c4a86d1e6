//! Strings in Parquet's plain encoding: each after its length.

use std::iter;

#[derive(Clone, Default)]
pub(super) struct Strings {
    pub bytes: Vec<u8>,
    pub count: usize,
}

impl Strings {
    #[inline(always)]
    pub fn push(&mut self, string: &[u8]) {
        let added = 4 + string.len();
        self.bytes.reserve(added);
        let end = self.bytes.len() + added;
        let (length, content) = self.bytes.spare_capacity_mut()[..added].split_at_mut(4);
        length.write_copy_of_slice(&(string.len() as u32).to_le_bytes());
        content.write_copy_of_slice(string);
        // SAFETY: all the added bytes have just been written.
        unsafe { self.bytes.set_len(end) };
        self.count += 1;
    }

    #[inline]
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.bytes.extend_from_slice(&[0; 4]);
        let start = self.bytes.len();
        write(&mut self.bytes);
        let length = (self.bytes.len() - start) as u32;
        self.bytes[start - 4..start].copy_from_slice(&length.to_le_bytes());
        self.count += 1;
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.bytes[..];
        iter::from_fn(move || {
            let (length, after) = rest.split_first_chunk()?;
            let string;
            (string, rest) = after.split_at(u32::from_le_bytes(*length) as usize);
            Some(string)
        })
    }
}
