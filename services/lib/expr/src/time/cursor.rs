//! Reads the pieces of a timestamp from text. Each reader that fails leaves the position where it was.

use super::zone::WrittenZone;

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    bytes: &'a [u8],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, at: usize) -> Cursor<'a> {
        Cursor { bytes: text.as_bytes(), at }
    }

    pub fn peek(&self) -> Option<u8> {
        self.bytes.get(self.at).copied()
    }

    pub fn next_is(&self, test: impl Fn(&u8) -> bool) -> bool {
        self.bytes.get(self.at).is_some_and(test)
    }

    /// Runs `read`, and goes back if it fails.
    #[inline]
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let start = self.at;
        let found = read(self);
        if found.is_none() {
            self.at = start;
        }
        found
    }

    #[inline]
    pub fn one_of(&mut self, choices: &[u8]) -> Option<u8> {
        let byte = self.peek().filter(|byte| choices.iter().any(|choice| choice == byte))?;
        self.at += 1;
        Some(byte)
    }

    /// Reads `word` in any ASCII letter case.
    pub fn word(&mut self, word: &str) -> Option<()> {
        let end = self.at + word.len();
        self.bytes.get(self.at..end)?.eq_ignore_ascii_case(word.as_bytes()).then(|| self.at = end)
    }

    /// Skips the few spaces that align columns, and says whether there were any.
    pub fn spaces(&mut self) -> bool {
        (0..4).take_while(|_| self.one_of(b" \t").is_some()).count() > 0
    }

    /// Reads `min` to `max` digits (at most 19), whether or not more follow.
    #[inline]
    pub fn digits(&mut self, min: usize, max: usize) -> Option<u64> {
        let (mut value, mut count) = (0, 0);
        while count < max
            && let Some(digit @ b'0'..=b'9') = self.bytes.get(self.at + count)
        {
            value = value * 10 + u64::from(digit - b'0');
            count += 1;
        }
        (count >= min).then(|| {
            self.at += count;
            value
        })
    }

    /// Reads a whole number of `min` to `max` digits (at most 9).
    #[inline]
    pub fn number(&mut self, min: usize, max: usize) -> Option<i32> {
        self.attempt(|c| c.digits(min, max).filter(|_| !c.next_is(u8::is_ascii_digit)).map(|n| n as i32))
    }

    /// Reads the digits after a decimal mark, as milliseconds.
    #[inline]
    pub fn fraction(&mut self) -> Option<i32> {
        let start = self.at;
        let leading = self.digits(1, 3)? as i32;
        let millis = leading * [100, 10, 1][self.at - start - 1];
        self.digits(0, 12);
        Some(millis)
    }

    /// Reads a decimal mark and its digits, as milliseconds.
    #[inline]
    pub fn marked_fraction(&mut self, marks: &[u8]) -> Option<i32> {
        self.attempt(|c| c.one_of(marks).and_then(|_| c.fraction()))
    }

    /// Reads one of `names`, in full or by its first three letters, and gives its index.
    ///
    /// A search tries this on every word. Inlined, the names become a few constants to compare with.
    #[inline(always)]
    pub fn name<const N: usize>(&mut self, names: &[&str; N]) -> Option<usize> {
        // The bit that tells a letter's case makes a letter of nothing else.
        let folded = |text: &[u8]| text.first_chunk().map(|&[a, b, c]| u32::from_le_bytes([a, b, c, 0]) | 0x20_20_20);
        let short = folded(self.bytes.get(self.at..)?)?;
        let index = (0..N).find(|&index| folded(names[index].as_bytes()) == Some(short))?;
        self.at += 3;
        if self.word(&names[index][3..]).is_none() && names[index] == "September" {
            self.one_of(b"tT");
        }
        Some(index)
    }

    /// Reads `AM` or `PM`, and says whether it is `PM`.
    pub fn meridiem(&mut self) -> Option<bool> {
        self.word("am").map(|()| false).or_else(|| self.word("pm").map(|()| true))
    }

    /// Reads `Z`, `+02`, `+0200`, `+02:00`, `GMT+2` or an abbreviation.
    #[inline]
    pub fn zone(&mut self) -> Option<WrittenZone> {
        self.offset().or_else(|| {
            self.attempt(|c| {
                let rest = &c.bytes[c.at..];
                let length = rest.iter().take(5).take_while(|byte| byte.is_ascii_alphabetic()).count();
                let named = WrittenZone::from_abbreviation(&rest[..length])?;
                c.at += length;
                let takes_offset = length > 1 && named.offset.is_zero();
                Some(if takes_offset { c.offset().unwrap_or(named) } else { named })
            })
        })
    }

    #[inline]
    fn offset(&mut self) -> Option<WrittenZone> {
        self.attempt(|c| {
            let sign = if c.one_of(b"+-")? == b'-' { -1 } else { 1 };
            let hours = c.digits(1, 2)? as i32;
            let minutes = c.attempt(|c| {
                c.one_of(b":");
                c.digits(2, 2)
            });
            let minutes = minutes.unwrap_or(0) as i32;
            if hours > 14 || minutes > 59 || c.next_is(u8::is_ascii_digit) {
                return None;
            }
            WrittenZone::from_minutes(sign * (hours * 60 + minutes))
        })
    }
}
