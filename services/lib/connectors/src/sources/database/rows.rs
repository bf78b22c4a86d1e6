//! Writes a driver's cells as JSON lines, and sends them on in batches.

use std::collections::HashSet;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone};
use tokio::sync::mpsc;
use trawl_engine::DeclaredType;
use trawl_engine::tracking::column::Key;
use trawl_model::config::DatabaseType;
use xxhash_rust::xxh3::xxh3_64;

use super::halt;
use super::select::Select;
use crate::Failure;

/// A batch ends between two values once it is this large or this old, and anywhere at twice the size.
const BATCH_BYTES: usize = if cfg!(test) { 4 << 10 } else { 2 << 20 };
const BATCH_AGE: Duration = Duration::from_secs(1);

/// One value, whichever database it came from.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Real(f32),
    Double(f64),
    /// A number in the database's own digits.
    Digits(&'a str),
    Text(&'a str),
    /// Valid JSON.
    Json(&'a str),
    Bytes(&'a [u8]),
    Utc(DateTime),
    /// A time without a zone.
    Local(DateTime),
}

/// What the rows of one result have in common.
#[derive(Default)]
pub struct Layout {
    pub types: Vec<(String, DeclaredType)>,
    /// A hash of the columns' names.
    pub shape: u32,
    /// The key column holds times without a zone.
    pub has_local_key: bool,
}

#[derive(Default)]
pub struct Batch {
    pub lines: Vec<u8>,
    /// For each row, if the select has a key column: its value there, and the end of its line.
    pub keys: Vec<(Option<Key>, usize)>,
    pub layout: Arc<Layout>,
    /// No later row has the last one's key, if the rows are in order.
    pub ends_value: bool,
}

impl Batch {
    /// Each row that has a key, with its line.
    pub fn take_rows(&mut self) -> impl Iterator<Item = (Key, &[u8])> {
        let (lines, mut start) = (&self.lines, 0);
        self.keys.drain(..).filter_map(move |(key, end)| {
            let line = &lines[mem::replace(&mut start, end)..end];
            Some((key?, line))
        })
    }
}

pub struct Rows {
    sender: mpsc::Sender<Result<Batch, Failure>>,
    count: Arc<AtomicU64>,
    key_column: Option<String>,
    /// MySQL takes no `Z` on a time. Its session is in UTC.
    keys_name_utc: bool,
    zone: Option<TimeZone>,
    /// What goes before each column's value: `{"a":`, `,"b":`.
    labels: Vec<Vec<u8>>,
    key_index: Option<usize>,
    batch: Batch,
    begun: Instant,
    is_old: bool,
    row_start: usize,
    /// The present row's key, or the text that is none.
    key: Option<Result<Key, String>>,
}

impl Rows {
    /// `count` is raised with each row. Times without a zone are given the offset of `zone`.
    pub fn new(
        select: &Select,
        zone: Option<TimeZone>,
        sender: mpsc::Sender<Result<Batch, Failure>>,
        count: Arc<AtomicU64>,
    ) -> Rows {
        Rows {
            sender,
            count,
            key_column: select.key_column.clone(),
            keys_name_utc: select.statement.database != DatabaseType::Mysql,
            zone,
            labels: Vec::new(),
            key_index: None,
            batch: Batch::default(),
            begun: Instant::now(),
            is_old: false,
            row_start: 0,
            key: None,
        }
    }

    /// Starts a result. A name that is used again gets a number, so that no column is lost.
    pub async fn begin(&mut self, columns: Vec<(&str, Option<DeclaredType>)>) -> Result<(), Failure> {
        self.flush().await;
        let names: Vec<_> = columns.iter().map(|(name, _)| *name).collect();
        self.key_index = self.key_column.as_ref().map(|name| find_column(&names, name)).transpose()?;
        let (mut layout, mut taken) = (Layout::default(), HashSet::new());
        self.labels.clear();
        for (index, &(name, mut declared)) in columns.iter().enumerate() {
            let numbered = (2..).map(|n| format!("{name}_{n}")).filter(|free| !names.contains(&free.as_str()));
            let name = [name.to_owned()].into_iter().chain(numbered).find(|name| taken.insert(name.clone()));
            let (name, mut label) = (name.unwrap_or_default(), vec![if index == 0 { b'{' } else { b',' }]);
            write_text(&name, &mut label);
            label.push(b':');
            self.labels.push(label);
            if let Some(DeclaredType::Timestamp { zoned, .. }) = &mut declared {
                layout.has_local_key |= !*zoned && self.key_index == Some(index);
                *zoned |= self.zone.is_some();
            }
            layout.types.extend(declared.map(|declared| (name, declared)));
        }
        layout.shape = xxh3_64(&self.labels.concat()) as u32;
        self.batch.layout = Arc::new(layout);
        Ok(())
    }

    /// Writes a row's next cell, which is that of the column `index`.
    #[inline(always)]
    pub fn put(&mut self, index: usize, cell: Cell<'_>) {
        if self.key_index == Some(index) {
            self.key = key_of(cell, self.keys_name_utc);
        }
        self.batch.lines.extend_from_slice(&self.labels[index]);
        write(cell, self.zone.as_ref(), &mut self.batch.lines);
    }

    /// Returns whether to [`send`](Self::send) before the next row.
    #[inline]
    pub fn end_row(&mut self) -> Result<bool, Failure> {
        let Batch { lines, keys, ends_value, .. } = &mut self.batch;
        lines.extend_from_slice(if self.labels.is_empty() { b"{}\n" } else { b"}\n" });
        let count = self.count.load(Ordering::Relaxed);
        self.count.store(count + 1, Ordering::Relaxed);
        self.is_old |= count.is_multiple_of(64) && self.begun.elapsed() >= BATCH_AGE;
        let is_ripe = self.is_old || lines.len() >= BATCH_BYTES;
        let Some(column) = &self.key_column else { return Ok(is_ripe) };
        let key = self.key.take().transpose();
        let key = key.map_err(|text| halt(format!("column `{column}` must hold numbers or times, but has {text}")))?;
        self.row_start = keys.last().map_or(0, |(_, end)| *end);
        *ends_value = is_ripe && keys.last().is_some_and(|(before, _)| *before != key);
        keys.push((key, lines.len()));
        Ok(*ends_value || lines.len() >= 2 * BATCH_BYTES)
    }

    /// Waits for the reader to have room.
    pub async fn send(&mut self) {
        let lines = Vec::with_capacity(self.batch.lines.len().min(BATCH_BYTES) + BATCH_BYTES / 16);
        let mut next = Batch { lines, layout: self.batch.layout.clone(), ..Batch::default() };
        // The row that showed a value to have ended belongs to the next one.
        if self.batch.ends_value {
            next.lines.extend(self.batch.lines.drain(self.row_start..));
            next.keys.extend(self.batch.keys.pop().map(|(key, _)| (key, next.lines.len())));
        }
        // A reader that has gone is cancelling the query.
        let _ = self.sender.send(Ok(mem::replace(&mut self.batch, next))).await;
        (self.begun, self.is_old) = (Instant::now(), false);
    }

    /// Sends what is left of a result.
    pub async fn flush(&mut self) {
        if !self.batch.lines.is_empty() {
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
        Cell::Int(number) => key(itoa::Buffer::new().format(number)),
        // The database compares it as a double.
        Cell::Real(number) => key(&f64::from(number).to_string()),
        Cell::Double(number) => key(&number.to_string()),
        Cell::Digits(text) => key(text),
        // Text is ordered as text, and so 10 before 9.
        Cell::Text(text) => key(text).and_then(|key| key.time().map(|_| key).ok_or(format!("the text `{text}`"))),
        Cell::Utc(time) if name_utc => key(&format!("{time}Z")),
        Cell::Utc(time) | Cell::Local(time) => key(&time.to_string()),
        Cell::Bool(_) | Cell::Json(_) | Cell::Bytes(_) => Err("another type".into()),
    })
}

/// Appends a cell as JSON.
#[inline(always)]
pub fn write(cell: Cell<'_>, zone: Option<&TimeZone>, out: &mut Vec<u8>) {
    match cell {
        Cell::Null => out.extend_from_slice(b"null"),
        Cell::Bool(truth) => out.extend_from_slice(if truth { b"true" } else { b"false" }),
        Cell::Int(number) => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
        Cell::Real(number) if number.is_finite() => serde_json::to_writer(out, &number).expect("it is memory"),
        Cell::Double(number) if number.is_finite() => serde_json::to_writer(out, &number).expect("it is memory"),
        Cell::Real(number) => write_text(&number.to_string().replace("inf", "Infinity"), out),
        Cell::Double(number) => write_text(&number.to_string().replace("inf", "Infinity"), out),
        Cell::Digits(text) if text.ends_with(|c: char| c.is_ascii_digit()) => out.extend_from_slice(text.as_bytes()),
        Cell::Digits(text) | Cell::Text(text) => write_text(text, out),
        // A line end in JSON can only be white space.
        Cell::Json(json) => out.extend(json.bytes().map(|byte| if byte < b' ' { b' ' } else { byte })),
        Cell::Bytes(bytes) => out.extend_from_slice(format!(r#""\\x{}""#, hex::encode(bytes)).as_bytes()),
        Cell::Utc(time) => write_time(time, "Z", out),
        Cell::Local(time) => write_time(time, &zone.map(|zone| offset_of(time, zone)).unwrap_or_default(), out),
    }
}

#[inline]
fn write_text(text: &str, out: &mut Vec<u8>) {
    // Without an early exit, the compiler checks many bytes at once.
    if text.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
        return serde_json::to_writer(out, text).expect("it is memory");
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

fn write_time(time: DateTime, offset: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    jiff::fmt::temporal::DateTimePrinter::new().print_datetime(&time, &mut *out).expect("it is memory");
    out.extend_from_slice(offset.as_bytes());
    out.push(b'"');
}

/// A time that a clock change skips or repeats gets the offset from before the change.
fn offset_of(time: DateTime, zone: &TimeZone) -> String {
    let (AmbiguousOffset::Unambiguous { offset }
    | AmbiguousOffset::Gap { before: offset, .. }
    | AmbiguousOffset::Fold { before: offset, .. }) = zone.to_ambiguous_timestamp(time).offset();
    let text = offset.to_string();
    if text.contains(':') { text } else { text + ":00" }
}
