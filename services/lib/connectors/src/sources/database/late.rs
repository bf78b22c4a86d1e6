//! Tells late rows from those that were delivered, as the stretch below the saved value is read again.

use std::collections::HashMap;

use trawl_engine::rows::Rows;
use trawl_engine::tracking::column::{Mark, Stretch};

use super::batches::Batch;

/// A number this near the time at which it was read is a time, not an id.
const NEAR_MS: u64 = 30 * 86_400_000;

/// Takes rows in the order of their values.
pub struct Sieve<'a> {
    known: &'a Stretch,
    /// The column looks like an id, so a row that differs from the one remembered for its value is that row, updated.
    has_ids: bool,
    group: Option<Group>,
    /// The late rows found so far.
    pub late: Vec<Mark>,
    pub rows: Rows,
}

/// The rows of one value.
struct Group {
    first: Mark,
    /// How many remembered rows of each fingerprint have not come yet.
    awaited: HashMap<u64, u32>,
    /// How many more rows can come before there are more than were delivered. `None` if an unknown fingerprint
    /// settles the matter.
    room: Option<usize>,
    /// Unknown rows, which are late ones only if the room runs out.
    doubtful: Vec<(Mark, Rows)>,
}

impl<'a> Sieve<'a> {
    pub fn new(known: &'a Stretch) -> Sieve<'a> {
        let marks = known.marks();
        let is_time = |mark: &Mark| {
            let ms = mark.key.as_str().parse().ok().and_then(trawl_expr::time::from_epoch_number);
            ms.is_some_and(|ms| ms.abs_diff(i64::from(mark.read_at) * 1000) < NEAR_MS)
        };
        let has_ids = marks.back().is_some_and(|last| last.key.is_integer() && !is_time(last))
            && marks.iter().zip(marks.iter().skip(1)).all(|(a, b)| a.key != b.key);
        Sieve { known, has_ids, group: None, late: Vec::new(), rows: Rows::default() }
    }

    pub fn sift(&mut self, batch: &mut Batch, read_at: u32) {
        self.rows = Rows::new(batch.rows.shape().clone());
        for (mark, row) in batch.take_marks(read_at).collect::<Vec<_>>() {
            self.offer(mark, &batch.rows, row);
        }
    }

    fn offer(&mut self, mark: Mark, rows: &Rows, row: usize) {
        let same = self.group.take().filter(|group| group.first.key == mark.key);
        let mut group = same.unwrap_or_else(|| self.group_of(&mark));
        group.room = group.room.and_then(|room| room.checked_sub(1));
        match group.awaited.get_mut(&mark.fingerprint) {
            Some(count @ 1..) => *count -= 1,
            _ => {
                let mut alone = Rows::new(rows.shape().clone());
                alone.copy_row(rows, row);
                group.doubtful.push((mark, alone));
            }
        }
        if group.room.is_none() {
            for (mark, alone) in group.doubtful.drain(..) {
                self.late.push(mark);
                self.rows.copy_row(&alone, 0);
            }
        }
        self.group = Some(group);
    }

    fn group_of(&self, first: &Mark) -> Group {
        let marks = self.known.marks();
        let start = marks.partition_point(|known| known.key < first.key);
        let (mut awaited, mut count, mut may_have_changed) = (HashMap::new(), 0, self.has_ids);
        for known in marks.range(start..).take_while(|known| known.key == first.key) {
            *awaited.entry(known.fingerprint).or_default() += 1;
            count += 1;
            may_have_changed |= known.shape != first.shape;
        }
        Group { first: first.clone(), awaited, room: may_have_changed.then_some(count), doubtful: Vec::new() }
    }
}
