//! Definition and repetition levels: how Parquet says where in the nesting each value or null stands.

use std::io;

use super::column::Column;
use super::compression::Compression;

/// Neighbouring entries with the same levels.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub definition: u8,
    pub repetition: u8,
    pub count: u32,
}

/// The entries of one node of the schema, in one row group.
#[derive(Clone, Default)]
pub(super) struct Levels {
    pub runs: Vec<Run>,
    /// The definition level of an entry that has a value.
    pub max_definition: u8,
    pub max_repetition: u8,
}

impl Levels {
    pub fn of_rows(count: u32) -> Levels {
        Levels { runs: vec![Run { definition: 0, repetition: 0, count }], ..Levels::default() }
    }

    fn without_entries(&self) -> Levels {
        Levels { runs: Vec::new(), ..*self }
    }

    fn push(&mut self, run: Run) {
        match self.runs.last_mut() {
            _ if run.count == 0 => {}
            Some(last) if (last.definition, last.repetition) == (run.definition, run.repetition) => {
                last.count += run.count;
            }
            _ => self.runs.push(run),
        }
    }

    pub fn entries(&self) -> usize {
        self.runs.iter().map(|run| run.count as usize).sum()
    }

    pub fn values(&self) -> usize {
        self.runs.iter().filter(|run| run.definition == self.max_definition).map(|run| run.count as usize).sum()
    }

    /// The levels of `column`, which has a slot for each value of this node.
    pub fn of_optional(&self, column: &Column) -> Levels {
        let mut levels = Levels { max_definition: self.max_definition + 1, ..self.without_entries() };
        let (mut filled, mut slot) = (column.filled().peekable(), 0);
        for &run in &self.runs {
            if run.definition < self.max_definition {
                levels.push(run);
                continue;
            }
            let end = slot + run.count;
            while slot < end {
                while filled.next_if(|range| range.end <= slot).is_some() {}
                let (definition, until) = match filled.peek() {
                    Some(range) if range.start <= slot => (levels.max_definition, range.end.min(end)),
                    Some(range) => (run.definition, range.start.min(end)),
                    None => (run.definition, end),
                };
                levels.push(Run { definition, count: until - slot, ..run });
                slot = until;
            }
        }
        levels
    }

    /// The levels of the elements' slots, where this node's values are lists of these lengths.
    pub fn of_repeated(&self, lengths: &[u32]) -> Levels {
        let (max_definition, max_repetition) = (self.max_definition + 1, self.max_repetition + 1);
        let mut levels = Levels { runs: Vec::new(), max_definition, max_repetition };
        let mut lengths = lengths.iter();
        for &run in &self.runs {
            if run.definition < self.max_definition {
                levels.push(run);
                continue;
            }
            for &length in lengths.by_ref().take(run.count as usize) {
                levels.push(Run { definition: run.definition + u8::from(length > 0), count: 1, ..run });
                levels.push(Run { definition: max_definition, repetition: max_repetition, count: length.max(1) - 1 });
            }
        }
        levels
    }

    /// Cuts it into pages of about `entries` entries, each starting with a row.
    pub fn split(&self, entries: u32) -> Vec<Levels> {
        let (mut pages, mut page, mut room) = (Vec::new(), self.without_entries(), entries);
        for mut run in self.runs.iter().copied() {
            while run.repetition == 0 && run.count > room {
                page.push(Run { count: room, ..run });
                pages.push(std::mem::replace(&mut page, self.without_entries()));
                (run.count, room) = (run.count - room, entries);
            }
            page.push(run);
            room = room.saturating_sub(run.count);
        }
        pages.push(page);
        pages
    }

    /// The runs, small enough to keep until the file ends.
    pub fn pack(&self) -> io::Result<Vec<u8>> {
        let bytes = self.runs.iter().flat_map(|run| {
            let [a, b, c, d] = run.count.to_le_bytes();
            [run.definition, run.repetition, a, b, c, d]
        });
        Compression::Usual.compress(&bytes.collect::<Vec<u8>>())
    }

    /// Reads packed runs as those of this node or of one below it that has no values.
    pub fn unpack(packed: &[u8], max_definition: u8, max_repetition: u8) -> io::Result<Levels> {
        let run = |&[definition, repetition, a, b, c, d]: &[u8; 6]| Run {
            definition,
            repetition,
            count: u32::from_le_bytes([a, b, c, d]),
        };
        let runs = zstd::decode_all(packed)?.as_chunks().0.iter().map(run).collect();
        Ok(Levels { runs, max_definition, max_repetition })
    }
}
