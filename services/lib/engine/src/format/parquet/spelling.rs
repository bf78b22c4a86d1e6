//! A column's strings in the form in which a dictionary looks them up.

use std::hash::{Hash, Hasher};

use super::strings::Strings;

/// A string with its length in front. Most fit in `head`, and are hashed and compared with no branch on their length,
/// which could not be predicted.
#[derive(Clone, Copy)]
pub(super) struct Spelling<'a> {
    /// Padded with zeroes.
    head: [u64; 4],
    pub whole: &'a [u8],
}

const HEAD_BYTES: usize = 32;

impl<'a> Spelling<'a> {
    #[inline(always)]
    pub fn each(strings: &'a Strings) -> impl Iterator<Item = Spelling<'a>> {
        const MASKS: &[u8] = [[u8::MAX; HEAD_BYTES], [0; HEAD_BYTES]].as_flattened();
        let mut rest = &strings.bytes[..];
        std::iter::from_fn(move || {
            let length = 4 + u32::from_le_bytes(*rest.first_chunk()?) as usize;
            let mut padded;
            let ahead = match rest.first_chunk::<HEAD_BYTES>() {
                Some(ahead) => ahead,
                None => {
                    padded = [0; HEAD_BYTES];
                    padded[..rest.len()].copy_from_slice(rest);
                    &padded
                }
            };
            let mask = &MASKS[HEAD_BYTES - length.min(HEAD_BYTES)..][..HEAD_BYTES];
            let word = |at: usize| {
                let of = |bytes: &[u8]| u64::from_le_bytes(bytes[at..at + 8].try_into().expect("it is 8 bytes"));
                of(ahead) & of(mask)
            };
            let head = [word(0), word(8), word(16), word(24)];
            Some(Spelling { head, whole: rest.split_off(..length)? })
        })
    }
}

impl PartialEq for Spelling<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let differences = self.head.iter().zip(other.head).fold(0, |bits, (own, other)| bits | own ^ other);
        differences == 0 && (self.whole.len() <= HEAD_BYTES || self.whole == other.whole)
    }
}

impl Eq for Spelling<'_> {}

impl Hash for Spelling<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.head.iter().for_each(|&word| hasher.write_u64(word));
        if self.whole.len() > HEAD_BYTES {
            hasher.write(&self.whole[HEAD_BYTES..]);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::tests::seeded(500))]

        #[test]
        fn spellings_are_equal_when_their_bytes_are(shared in 0..40_usize, ends: [[Option<bool>; 3]; 2]) {
            let end = |bits: [Option<bool>; 3]| bits.into_iter().flatten().map(|bit| if bit { 0xff } else { 0 });
            let [a, b] = ends.map(|bits| vec![b'x'; shared].into_iter().chain(end(bits)).collect::<Vec<u8>>());
            let mut strings = Strings::default();
            [&a, &b].iter().for_each(|bytes| strings.push(bytes));
            let [first, second] = Spelling::each(&strings).collect::<Vec<_>>()[..] else { panic!("there are two") };
            prop_assert_eq!(first == second, a == b);
        }
    }
}
