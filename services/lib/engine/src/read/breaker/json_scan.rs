//! Finds where JSON values end by their brackets and quotes alone, 64 bytes at a time. Nothing is validated.

use wide::u8x16;

const BLOCK: usize = 64;

/// How deep in a value a scan stands. It can go on in the next piece of text.
#[derive(Clone, Copy, Default)]
pub struct Nesting {
    pub depth: u64,
    pub in_string: bool,
    pub escaped: bool,
}

/// The end of a value.
pub struct Closed {
    pub length: usize,
    /// There is white space outside its strings.
    pub spaced: bool,
}

/// A bit for each byte of a block. Only `string_ends` has bits inside strings.
struct Marks {
    opening: u64,
    closing: u64,
    blank: u64,
    string_ends: u64,
}

impl Nesting {
    /// Scans to the end of the object, array or string that `bytes` starts with or is inside of.
    pub fn close(&mut self, bytes: &[u8]) -> Option<Closed> {
        let is_string = self.depth == 0 && (self.in_string || bytes.first() == Some(&b'"'));
        let mut spaced = false;
        for (index, block) in bytes.chunks(BLOCK).enumerate() {
            let marks = self.mark(block);
            let mut ends = if is_string { marks.string_ends } else { marks.opening | marks.closing };
            while ends != 0 {
                let bit = ends.isolate_lowest_one();
                ends ^= bit;
                self.depth = if marks.opening & bit != 0 { self.depth + 1 } else { self.depth.saturating_sub(1) };
                if self.depth == 0 {
                    let length = index * BLOCK + bit.trailing_zeros() as usize + 1;
                    return Some(Closed { length, spaced: spaced || marks.blank & (bit - 1) != 0 });
                }
            }
            spaced |= marks.blank != 0;
        }
        None
    }

    #[inline(always)]
    fn mark(&mut self, block: &[u8]) -> Marks {
        let mut padded = [b'_'; BLOCK];
        let whole: &[u8; BLOCK] = block.try_into().unwrap_or_else(|_| {
            padded[..block.len()].copy_from_slice(block);
            &padded
        });
        let lanes = whole.as_chunks::<16>().0;
        let lanes = [lanes[0], lanes[1], lanes[2], lanes[3]].map(u8x16::from_array);
        // Bit 5 is all that tells square brackets from braces.
        let folded = lanes.map(|lane| lane | u8x16::splat(0x20));

        let mut escaped = u64::from(std::mem::take(&mut self.escaped));
        let mut backslashes = equal(lanes, b'\\') & !escaped;
        while backslashes != 0 {
            let bit = backslashes.isolate_lowest_one();
            escaped |= bit << 1;
            backslashes &= !(bit | bit << 1);
            self.escaped = bit == 1 << (block.len() - 1);
        }
        let quotes = equal(lanes, b'"') & !escaped;
        // Each bit becomes the parity of the quotes up to it.
        let parity = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, shift| bits ^ bits << shift);
        let outside = if self.in_string { parity } else { !parity };
        self.in_string = outside >> 63 == 0;
        Marks {
            opening: equal(folded, b'{') & outside,
            closing: equal(folded, b'}') & outside,
            blank: equal(lanes.map(|lane| lane.max(u8x16::splat(b' '))), b' ') & outside,
            string_ends: quotes & outside,
        }
    }
}

#[inline(always)]
fn equal(lanes: [u8x16; 4], byte: u8) -> u64 {
    let [a, b, c, d] = lanes.map(|lane| u64::from(lane.simd_eq(u8x16::splat(byte)).to_bitmask()));
    a | b << 16 | c << 32 | d << 48
}

/// Whether the object or array that `json` starts with goes on past its end.
pub fn is_unclosed(json: &[u8]) -> bool {
    Nesting::default().close(json).is_none()
}

/// Copies `json` without the white space outside its strings.
pub fn write_compact(json: &[u8], out: &mut Vec<u8>) {
    let mut nesting = Nesting::default();
    for block in json.chunks(BLOCK) {
        let mut blank = nesting.mark(block).blank;
        let mut from = 0;
        while blank != 0 {
            let start = blank.trailing_zeros() as usize;
            out.extend_from_slice(&block[from..start]);
            from = start + (blank >> start).trailing_ones() as usize;
            blank = blank.checked_shr(from as u32).map_or(0, |rest| rest << from);
        }
        out.extend_from_slice(&block[from..]);
    }
}
