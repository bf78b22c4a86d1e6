//! Reads a Parquet file as rows, a row group at a time, and hands each row over as a JSON object.

mod lake;
mod ranges;
mod rows;

use std::io::{self, BufRead, Seek, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::ConvertedType;
use parquet::errors::ParquetError;
use parquet::file::reader::Length;
use trawl_expr::Map;
use xxhash_rust::xxh3::xxh3_64;

use super::position::probe_text;
use super::reader::Findings;
use super::stream::{Cursor, Window};
use super::{Body, Chunk, EVENT_LIMIT, Layout, Position, Rule, Rules, Text, event_too_large};
use lake::LakeFile;
use ranges::Ranges;

/// A chunk is handed over once it has this much text.
const CHUNK_BYTES: usize = 256 << 10;
const MOST_BATCH_ROWS: i64 = 512;

/// The magic number is a word that text may start with, but in Parquet a control character follows it.
pub fn is_parquet(bytes: &mut Window) -> io::Result<bool> {
    Ok(bytes.starts_with(b"PAR1")?
        && bytes.peek(5)?.get(4).is_some_and(|next| next.is_ascii_control() && !next.is_ascii_whitespace()))
}

pub struct ParquetReader {
    file: Ranges,
    metadata: ArrowReaderMetadata,
    holds_json: Vec<bool>,
    pub lake: Option<LakeFile>,
    next_group: usize,
    /// How many rows from the start of `next_group` have been read before.
    skip: u64,
    batches: Option<ParquetRecordBatchReader>,
    rule: Arc<Rule>,
    position: Position,
}

impl ParquetReader {
    pub fn open(
        rules: &Rules,
        body: &Cursor,
        bytes: Window,
        scope: &Map,
        resume: Option<&Position>,
        findings: &mut Findings,
    ) -> io::Result<ParquetReader> {
        let file = Ranges::open(if bytes.is_plain() && !body.is_live() { body.clone() } else { spill(bytes, body)? })?;
        // The Arrow schema that some writers embed only adds types that JSON does not have.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let metadata = decode(|| ArrowReaderMetadata::load(&file, options))?;
        let leaves = metadata.parquet_schema().columns().iter();
        let holds_json = leaves.map(|leaf| leaf.converted_type() == ConvertedType::JSON).collect();

        let (offset, probe) = (file.len(), probe_text(xxh3_64(file.tail())));
        let resume = resume.filter(|position| position.offset == offset && position.probe == probe);
        findings.restarted &= resume.is_none();
        let stored = resume.and_then(|position| rules.named(&position.rule));
        let rule = stored.unwrap_or_else(|| rules.choose(scope, b"")).0.for_parquet();
        findings.rule_name.clone_from(&rule.name);
        let records = resume.map_or(0, |position| position.records);
        let position = Position { records, offset, probe, rule: rule.name.clone(), ..Position::default() };
        let lake = rules.lake.as_ref().and_then(|sieve| LakeFile::of(&metadata, sieve));
        Ok(ParquetReader {
            file,
            metadata,
            holds_json,
            lake,
            next_group: 0,
            skip: records,
            batches: None,
            rule,
            position,
        })
    }

    /// A second reader of the file, at its first row.
    pub fn again(&self) -> ParquetReader {
        ParquetReader {
            file: self.file.clone(),
            metadata: self.metadata.clone(),
            holds_json: self.holds_json.clone(),
            lake: None,
            next_group: 0,
            skip: 0,
            batches: None,
            rule: self.rule.clone(),
            position: Position::default(),
        }
    }

    pub fn next_chunk(&mut self) -> io::Result<Option<Chunk>> {
        let (mut text, mut records) = (Vec::new(), Vec::new());
        // Trawl's own structs have a member for every name that any event had.
        let writer = self.metadata.metadata().file_metadata().created_by();
        let null_members = !writer.is_some_and(|writer| writer.starts_with("trawl "));
        decode(|| {
            while text.len() < CHUNK_BYTES {
                match self.batches.as_mut().and_then(Iterator::next) {
                    Some(batch) => {
                        let batch = batch?;
                        self.position.records += batch.num_rows() as u64;
                        match &mut self.lake {
                            Some(lake) => lake.write(&batch, &mut text, &mut records)?,
                            None => rows::write(&batch, &self.holds_json, null_members, &mut text, &mut records)?,
                        }
                    }
                    // The rows at hand go first, since the next group may be damaged.
                    None if !records.is_empty() || !self.start_next_group()? => break,
                    None => {}
                }
            }
            Ok(())
        })?;
        if records.iter().any(|record| record.len() > EVENT_LIMIT) {
            return Err(event_too_large());
        }
        let first_record = self.position.records - records.len() as u64;
        let range = 0..text.len();
        Ok((!records.is_empty()).then(|| Chunk {
            text: Text::checked(text.into(), range, &mut records),
            records,
            first_record,
            rule: self.rule.clone(),
            layout: Layout::Json,
            parent: None,
            end: self.position.clone(),
            idle: false,
        }))
    }

    /// False if there is none.
    fn start_next_group(&mut self) -> Result<bool, ParquetError> {
        self.batches = None;
        while let Some(group) = self.metadata.metadata().row_groups().get(self.next_group) {
            let index = self.next_group;
            self.next_group += 1;
            let rows = group.num_rows().max(0);
            if self.skip >= rows as u64 {
                self.skip -= rows as u64;
                continue;
            }
            if self.lake.as_ref().is_some_and(|lake| !lake.may_keep(group)) {
                self.position.records += rows as u64 - std::mem::take(&mut self.skip);
                continue;
            }
            let columns = group.columns().iter().map(|column| column.byte_range());
            let file = self.file.for_columns(columns.map(|(start, length)| start..start + length).collect());
            let row_bytes = (group.total_byte_size() / rows).max(1);
            let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone())
                .with_row_groups(vec![index])
                .with_offset(std::mem::take(&mut self.skip) as usize)
                .with_batch_size((CHUNK_BYTES as i64 / row_bytes).clamp(1, MOST_BATCH_ROWS) as usize);
            self.batches = Some(batches.build()?);
            return Ok(true);
        }
        Ok(false)
    }
}

/// Runs the Parquet library, which panics on some damaged files.
fn decode<T>(work: impl FnOnce() -> Result<T, ParquetError>) -> io::Result<T> {
    let outcome =
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(ParquetError::General("bad data".into())));
    outcome.map_err(|error| io::Error::other(format!("the Parquet file is truncated or damaged ({error})")))
}

/// Parquet is read from its end, so a file that is compressed as a whole or arrives live goes to disk first.
fn spill(mut bytes: Window, body: &Cursor) -> io::Result<Cursor> {
    let disk = |error| body.not_the_content(error);
    let mut file = tempfile::tempfile().map_err(disk)?;
    while !bytes.peek(1)?.is_empty() {
        file.write_all(bytes.unused()).map_err(disk)?;
        bytes.consume(bytes.unused().len());
    }
    file.rewind().map_err(disk)?;
    Ok(Cursor::new(Body::Seekable(Box::new(file))))
}
