//! Numbers the member names of a run of objects, and predicts each name from the one before it.

use foldhash::HashMap;

use super::scan::{label_end, skip_space, value};
use super::{Field, build, text, write_label};

/// The number of a name in its [`Keys`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Key(u32);

impl Key {
    pub const fn nth(index: u32) -> Key {
        Key(index)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The names met so far, numbered from zero.
#[derive(Default)]
pub(crate) struct Keys {
    entries: Vec<Entry>,
    by_name: HashMap<Box<str>, Key>,
    first: Guesses,
}

/// The names that last stood in some place, the latest first. Two cover an optional member.
type Guesses = [Key; 2];

struct Entry {
    name: Box<str>,
    /// `"name":`
    label: Box<str>,
    /// The label's first 16 bytes, and the bits of them that it fills.
    head: u128,
    head_mask: u128,
    next: Guesses,
}

impl Keys {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn name(&self, key: Key) -> &str {
        &self.entries[key.index()].name
    }

    /// The name as JSON, with its colon.
    #[inline]
    pub fn label(&self, key: Key) -> &str {
        &self.entries[key.index()].label
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| &*entry.name)
    }

    #[inline]
    pub fn find(&self, name: &str) -> Option<Key> {
        self.by_name.get(name).copied()
    }

    /// The name's number, which is the next free one if the name is new.
    pub fn intern(&mut self, name: &str) -> Key {
        self.find(name).unwrap_or_else(|| {
            let key = Key(self.entries.len() as u32);
            let label = build(|out| write_label(name, out));
            let (mut head, filled) = ([0; 16], label.len().min(16));
            head[..filled].copy_from_slice(&label.as_bytes()[..filled]);
            self.entries.push(Entry {
                name: name.into(),
                label: label.into(),
                head: u128::from_le_bytes(head),
                head_mask: u128::MAX >> (128 - 8 * filled),
                next: Guesses::default(),
            });
            self.by_name.insert(name.into(), key);
            key
        })
    }

    /// Passes each member of the object in `text` to `each`, repeated names included.
    ///
    /// Answers false if `text` is anything but one valid object; what `each` was given is then void.
    #[inline]
    pub fn scan<'a>(&mut self, text: &'a str, each: impl FnMut(Key, Field<'a>)) -> bool {
        self.object_end(text, each).is_some_and(|end| skip_space(text.as_bytes(), end) == text.len())
    }

    #[inline(always)]
    fn object_end<'a>(&mut self, text: &'a str, mut each: impl FnMut(Key, Field<'a>)) -> Option<usize> {
        let bytes = text.as_bytes();
        let mut at = skip_space(bytes, 0);
        if *bytes.get(at)? != b'{' {
            return None;
        }
        at = skip_space(bytes, at + 1);
        if *bytes.get(at)? == b'}' {
            return Some(at + 1);
        }
        let (mut previous, mut guesses) = (None, self.first);
        loop {
            let rest = bytes.get(at..)?;
            let key;
            (key, at, guesses) = if let Some(entry) = self.confirm(guesses[0], rest) {
                (guesses[0], at + entry.label.len(), entry.next)
            } else if let Some(entry) = self.confirm(guesses[1], rest) {
                (guesses[1], at + entry.label.len(), entry.next)
            } else {
                let (key, end) = self.learn(text, at, previous)?;
                (key, end, self.entries[key.index()].next)
            };
            let (field, end) = value(text, skip_space(bytes, at))?;
            each(key, field);
            previous = Some(key);
            at = skip_space(bytes, end);
            match *bytes.get(at)? {
                b',' => at = skip_space(bytes, at + 1),
                b'}' => return Some(at + 1),
                _ => return None,
            }
        }
    }

    /// The entry of `guess`, if `rest` starts with its label.
    #[inline(always)]
    fn confirm(&self, guess: Key, rest: &[u8]) -> Option<&Entry> {
        let entry = self.entries.get(guess.index())?;
        let is_right = match rest.first_chunk() {
            Some(head) if u128::from_le_bytes(*head) & entry.head_mask != entry.head => false,
            Some(_) if entry.label.len() <= 16 => true,
            Some(_) if entry.label.len() <= 32 => {
                rest.get(..entry.label.len()).and_then(<[u8]>::last_chunk::<16>) == entry.label.as_bytes().last_chunk()
            }
            _ => rest.starts_with(entry.label.as_bytes()),
        };
        is_right.then_some(entry)
    }

    /// Reads a label that was not predicted, and expects it after `previous` the next time.
    #[inline(never)]
    fn learn(&mut self, text: &str, start: usize, previous: Option<Key>) -> Option<(Key, usize)> {
        let (name_end, end) = label_end(text.as_bytes(), start)?;
        let key = self.intern(&text::unescaped(&text[start + 1..name_end - 1]));
        let guesses = previous.map_or(&mut self.first, |previous| &mut self.entries[previous.index()].next);
        *guesses = [key, guesses[0]];
        Some((key, end))
    }
}
