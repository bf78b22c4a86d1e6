//! Gathers a driver's cells into batches of rows, and sends them on.

use core::fmt::NumBuffer;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use tokio::sync::mpsc;
use trawl_engine::DeclaredType;
use trawl_engine::rows::{Cell, Rows, Shape};
use trawl_engine::tracking::column::{Key, Mark};
use trawl_model::config::DatabaseType;
use xxhash_rust::xxh3::xxh3_64;

use super::halt;
use super::select::Select;
use crate::Failure;

/// A batch ends between two values once it is this large or this old, and anywhere at twice the size.
const BATCH_BYTES: usize = if cfg!(test) { 4 << 10 } else { 1 << 20 };
const BATCH_AGE: Duration = Duration::from_secs(1);
/// So many bytes of column names count as one of a batch. Names of a usual length then make no batch smaller.
const NAME_BYTES_AS_ONE: usize = 4;

#[derive(Default)]
pub struct Batch {
    pub rows: Rows,
    /// Each row's value in the key column, if the select has one.
    pub keys: Vec<Option<Key>>,
    /// The key column holds times without a zone.
    pub has_local_key: bool,
    /// No later row has the last one's key, if the rows are in order.
    pub ends_value: bool,
}

impl Batch {
    pub fn last_key(&self) -> Option<Key> {
        self.keys.last().cloned().flatten()
    }

    /// What is remembered of each row that has a key, with the row's number.
    pub fn take_marks(&mut self, read_at: u32) -> impl Iterator<Item = (Mark, usize)> {
        let (rows, shape) = (&self.rows, self.rows.shape().hash());
        self.keys.drain(..).enumerate().filter_map(move |(row, key)| {
            Some((Mark { key: key?, fingerprint: xxh3_64(rows.line(row).as_bytes()), shape, read_at }, row))
        })
    }
}

pub struct Batcher {
    sender: mpsc::Sender<Result<Batch, Failure>>,
    count: Arc<AtomicU64>,
    key_column: Option<String>,
    /// MySQL takes no `Z` on a time. Its session is in UTC.
    keys_name_utc: bool,
    zone: Option<TimeZone>,
    key_index: Option<usize>,
    /// What a row counts as at least. Its JSON repeats the names, and SQLite names a column by its whole expression.
    least_row_bytes: usize,
    batch: Batch,
    begun: Instant,
    is_old: bool,
    /// The present row's key, or the text that is none.
    key: Option<Result<Key, String>>,
}

impl Batcher {
    /// `count` is raised with each row. Times without a zone are given the offset of `zone`.
    pub fn new(
        select: &Select,
        zone: Option<TimeZone>,
        sender: mpsc::Sender<Result<Batch, Failure>>,
        count: Arc<AtomicU64>,
    ) -> Batcher {
        Batcher {
            sender,
            count,
            key_column: select.key_column.clone(),
            keys_name_utc: select.statement.database != DatabaseType::Mysql,
            zone,
            key_index: None,
            least_row_bytes: 0,
            batch: Batch::default(),
            begun: Instant::now(),
            is_old: false,
            key: None,
        }
    }

    /// Starts a result.
    pub async fn begin(&mut self, columns: Vec<(&str, Option<DeclaredType>)>) -> Result<(), Failure> {
        self.flush().await;
        let names: Vec<_> = columns.iter().map(|(name, _)| *name).collect();
        self.key_index = self.key_column.as_ref().map(|name| find_column(&names, name)).transpose()?;
        self.least_row_bytes = names.iter().map(|name| name.len()).sum::<usize>() / NAME_BYTES_AS_ONE;
        let key_type = self.key_index.and_then(|index| columns[index].1);
        self.batch.has_local_key = matches!(key_type, Some(DeclaredType::Timestamp { zoned: false, .. }));
        self.batch.rows = Rows::new(Arc::new(Shape::new(&columns, self.zone.clone())));
        Ok(())
    }

    /// Takes a row's next cell, which is that of the column `index`.
    #[inline(always)]
    pub fn put(&mut self, index: usize, cell: Cell<'_>) {
        if self.key_index == Some(index) {
            self.key = key_of(cell, self.keys_name_utc);
        }
        self.batch.rows.push(cell);
    }

    /// Returns whether to [`send`](Self::send) before the next row. A future for each row would cost a third as much
    /// as reading it.
    #[inline(always)]
    pub fn end_row(&mut self) -> Result<bool, Failure> {
        let Batch { rows, keys, ends_value, .. } = &mut self.batch;
        rows.end_row();
        let count = self.count.load(Ordering::Relaxed);
        self.count.store(count + 1, Ordering::Relaxed);
        self.is_old |= count.is_multiple_of(64) && self.begun.elapsed() >= BATCH_AGE;
        let bytes = rows.bytes().max(rows.count() * self.least_row_bytes);
        let mut is_full = self.is_old || bytes >= BATCH_BYTES;
        if let Some(column) = &self.key_column {
            let neither = |text| halt(format!("column `{column}` must hold numbers or times, but has {text}"));
            let key = self.key.take().transpose().map_err(neither)?;
            *ends_value = is_full && keys.last().is_some_and(|before| *before != key);
            keys.push(key);
            is_full = *ends_value || bytes >= 2 * BATCH_BYTES;
        }
        Ok(is_full)
    }

    /// Waits for the reader to have room.
    pub async fn send(&mut self) {
        // The row that showed a value to have ended belongs to the next one.
        let Batch { rows, keys, has_local_key, ends_value } = &mut self.batch;
        let next = Batch {
            rows: rows.next_batch(*ends_value),
            keys: keys.pop_if(|_| *ends_value).into_iter().collect(),
            has_local_key: *has_local_key,
            ends_value: false,
        };
        // An outsize batch waits for as many places as it would fill, so that few of its kind are ever queued.
        let places = (self.batch.rows.bytes() / BATCH_BYTES).clamp(1, self.sender.max_capacity());
        drop(self.sender.reserve_many(places).await);
        // A reader that has gone is cancelling the query.
        let _ = self.sender.send(Ok(mem::replace(&mut self.batch, next))).await;
        (self.begun, self.is_old) = (Instant::now(), false);
    }

    /// Sends what is left of a result.
    pub async fn flush(&mut self) {
        if self.batch.rows.count() > 0 {
            let _ = self.sender.send(Ok(mem::take(&mut self.batch))).await;
        }
    }
}

/// The column of that name, or else of that name in another letter case.
pub fn find_column(names: &[&str], wanted: &str) -> Result<usize, Failure> {
    let exact = names.iter().position(|name| *name == wanted);
    let found = exact.or_else(|| names.iter().position(|name| name.eq_ignore_ascii_case(wanted)));
    found.ok_or_else(|| halt(format!("column \"{wanted}\" does not exist; the query gives {}", names.join(", "))))
}

fn key_of(cell: Cell<'_>, name_utc: bool) -> Option<Result<Key, String>> {
    let key = |text: &str| Key::new(text).ok_or_else(|| format!("`{}`", text.chars().take(40).collect::<String>()));
    Some(match cell {
        Cell::Null => return None,
        Cell::Int(number) => key(number.format_into(&mut NumBuffer::new())),
        // The database compares it as a double.
        Cell::Real(number) => key(&f64::from(number).to_string()),
        Cell::Double(number) => key(&number.to_string()),
        Cell::Digits(text) => key(text),
        // Text is ordered as text, and so 10 before 9.
        Cell::Text(text) => key(text).and_then(|key| key.time().map(|_| key).ok_or(format!("the text `{text}`"))),
        Cell::Time(time) => key(&format!("{}{}", time.civil(), if time.is_utc && name_utc { "Z" } else { "" })),
        Cell::Bool(_) | Cell::Json(_) | Cell::Bytes(_) => Err("another type".into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::database::statement::Statement;

    #[tokio::test]
    async fn long_column_names_do_not_swell_a_batch() {
        let select = Select::of(Statement::new("SELECT 1".into(), DatabaseType::Sqlite, true).unwrap());
        let (sender, mut batches) = mpsc::channel(1000);
        let mut batcher = Batcher::new(&select, None, sender, Arc::default());
        batcher.begin(vec![(&"x".repeat(1000), None)]).await.unwrap();
        for number in 0..1000 {
            batcher.put(0, Cell::Int(number));
            if batcher.end_row().unwrap() {
                batcher.send().await;
            }
        }
        let json = batches.try_recv().unwrap().unwrap().rows.into_lines();
        assert!(json.len() < 8 * BATCH_BYTES, "{}", json.len());
    }

    #[tokio::test]
    async fn an_outsize_batch_waits_for_an_empty_queue() {
        let select = Select::of(Statement::new("SELECT 1".into(), DatabaseType::Sqlite, true).unwrap());
        let (sender, _batches) = mpsc::channel(8);
        let mut batcher = Batcher::new(&select, None, sender, Arc::default());
        batcher.begin(vec![("text", None)]).await.unwrap();
        let sent = [(); 2].map(|()| {
            batcher.put(0, Cell::Text(&"x".repeat(8 * BATCH_BYTES)));
            assert!(batcher.end_row().unwrap());
            futures::FutureExt::now_or_never(batcher.send()).is_some()
        });
        assert_eq!(sent, [true, false]);
    }
}
