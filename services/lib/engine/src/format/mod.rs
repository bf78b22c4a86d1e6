//! The output formats. Each has a half that encodes one chunk's events into a [`Batch`], on any thread,
//! and a [`Writer`] that joins batches into files, in order.

mod gzip;
mod lines;
mod parquet;

use std::io;
use std::sync::Arc;

use sirocco::deflate::Level;
use trawl_model::config::{self, Compression, CompressionLevel};

use self::lines::{LineFormat, LineWriter, Lines};
pub use self::parquet::{DeclaredType, decimal_text};
use self::parquet::{ParquetWriter, PinnedFiller, Schema, Table, TableFiller};
use crate::event::Event;
use crate::files::Target;
use crate::lake::Pins;
use crate::wire::Frames;

/// A destination's format.
pub(crate) enum Format {
    Lines {
        format: LineFormat,
        gzip: Option<Level>,
    },
    Parquet(Arc<Schema>),
    /// Parquet in a dataset's columns.
    Pinned(Arc<Schema>, Box<Pins>),
}

impl Format {
    pub fn of(destination: &config::Destination) -> Format {
        let gzip = (destination.compress == Compression::Gzip).then_some(match destination.compression_level {
            CompressionLevel::BestSpeed => Level::FASTEST,
            CompressionLevel::Normal => Level::DEFAULT,
            CompressionLevel::BestCompression => Level::BEST,
        });
        let gzip = gzip.filter(|_| destination.target != config::Target::Stdout);
        match destination.format {
            config::Format::Json => Format::Lines { format: LineFormat::Json, gzip },
            config::Format::Raw => Format::Lines { format: LineFormat::Raw, gzip },
            config::Format::Parquet if matches!(destination.target, config::Target::Lake(_)) => {
                Format::Pinned(Arc::default(), Box::default())
            }
            config::Format::Parquet => Format::Parquet(Arc::default()),
        }
    }

    /// Only a plain Parquet file takes note: a dataset has its own columns.
    pub fn declare(&self, fields: &[(String, DeclaredType)]) {
        if let Format::Parquet(schema) = self {
            schema.declare(fields);
        }
    }

    pub fn extension(&self) -> &'static str {
        match self {
            Format::Lines { format: LineFormat::Json, gzip: Some(_) } => "json.gz",
            Format::Lines { format: LineFormat::Json, gzip: None } => "json",
            Format::Lines { format: LineFormat::Raw, gzip: Some(_) } => "log.gz",
            Format::Lines { format: LineFormat::Raw, gzip: None } => "log",
            Format::Parquet(_) | Format::Pinned(..) => "parquet",
        }
    }

    /// Whether it writes more of an event than `_raw`.
    pub fn writes_fields(&self) -> bool {
        !matches!(self, Format::Lines { format: LineFormat::Raw, .. })
    }

    pub fn encoder(&self, records: usize) -> Encoder<'_> {
        match self {
            &Format::Lines { format, gzip } => Encoder::Lines { format, gzip, batches: Vec::new() },
            Format::Pinned(schema, pins) => {
                Encoder::Pinned { filler: PinnedFiller::new(schema, pins), tables: Vec::new() }
            }
            Format::Parquet(schema) => {
                Encoder::Parquet { filler: TableFiller::new(schema, records), tables: Vec::new() }
            }
        }
    }

    /// With `prompt`, lines are written as soon as they are added.
    pub fn writer(&self, prompt: bool) -> Writer {
        match self {
            &Format::Lines { gzip, .. } => Writer::Lines(LineWriter::new(gzip, prompt)),
            Format::Parquet(schema) | Format::Pinned(schema, _) => {
                Writer::Parquet(Box::new(ParquetWriter::new(schema.clone())))
            }
        }
    }
}

/// Encodes one chunk's events for one destination, into numbered batches.
pub(crate) enum Encoder<'a> {
    Lines { format: LineFormat, gzip: Option<Level>, batches: Vec<Lines> },
    Parquet { filler: TableFiller<'a>, tables: Vec<Table> },
    Pinned { filler: PinnedFiller<'a>, tables: Vec<Table> },
}

impl Encoder<'_> {
    /// Adds `event` to an earlier batch, or to the next.
    #[inline]
    pub fn push(&mut self, event: &Event<'_>, batch: usize) {
        match self {
            Encoder::Lines { format, gzip, batches } => nth(batches, batch).push(event, *format, *gzip),
            Encoder::Pinned { filler, tables } => filler.push(event, nth(tables, batch), batch),
            Encoder::Parquet { filler, tables } => filler.push(event, nth(tables, batch), batch),
        }
    }

    pub fn finish(self) -> Vec<Batch> {
        match self {
            Encoder::Lines { gzip, batches, .. } => {
                batches.into_iter().map(|lines| Batch::Lines(lines.finish(gzip))).collect()
            }
            Encoder::Pinned { filler: PinnedFiller { failure: Some(error), .. }, .. } => vec![Batch::Failed(error)],
            Encoder::Parquet { tables, .. } | Encoder::Pinned { tables, .. } => {
                tables.into_iter().map(Batch::Table).collect()
            }
        }
    }
}

#[inline]
fn nth<T: Default>(batches: &mut Vec<T>, index: usize) -> &mut T {
    if index == batches.len() {
        batches.push(T::default());
    }
    &mut batches[index]
}

/// One or more events, encoded as far as they can be on their own.
pub(crate) enum Batch {
    Lines(Lines),
    Table(Table),
    /// Events that could not be encoded, which fails the session.
    Failed(io::Error),
    Frames(Frames),
}

impl Batch {
    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        let content = match self {
            Batch::Lines(lines) => lines.bytes(),
            Batch::Table(table) => table.bytes(),
            Batch::Failed(_) => 0,
            Batch::Frames(frames) => frames.bytes(),
        };
        size_of::<Batch>() + content
    }
}

/// Writes one partition's batches.
pub(crate) enum Writer {
    Lines(LineWriter),
    Parquet(Box<ParquetWriter>),
    /// Passes a network destination's frames straight on.
    Frames {
        events: u64,
    },
}

impl Writer {
    pub fn add(&mut self, batch: Batch, target: &mut Target<'_>) -> io::Result<()> {
        match (self, batch) {
            (Writer::Lines(writer), Batch::Lines(lines)) => writer.add(lines, target),
            (Writer::Parquet(writer), Batch::Table(table)) => writer.add(table, target),
            (Writer::Frames { events }, Batch::Frames(frames)) => frames.write(target).map(|more| *events += more),
            (_, Batch::Failed(error)) => Err(error),
            _ => unreachable!("a destination's encoder and writer come from one format"),
        }
    }

    /// The size of the open file as `maxFileSizeMB` means it: text before compression, Parquet as it is stored.
    pub fn file_size(&self, target: &Target<'_>) -> u64 {
        match self {
            Writer::Lines(writer) => writer.length,
            Writer::Parquet(_) => target.position(),
            Writer::Frames { .. } => 0,
        }
    }

    /// The memory that [`flush`](Self::flush) would free.
    pub fn buffered(&self) -> usize {
        match self {
            Writer::Lines(writer) => writer.buffered(),
            Writer::Parquet(writer) => writer.buffered(),
            Writer::Frames { .. } => 0,
        }
    }

    pub fn flush(&mut self, target: &mut Target<'_>) -> io::Result<()> {
        match self {
            Writer::Lines(writer) => writer.flush(target),
            Writer::Parquet(writer) => writer.flush(target),
            Writer::Frames { .. } => Ok(()),
        }
    }

    /// Writes all that it holds and ends the file. Later batches start another.
    pub fn finish(&mut self, target: &mut Target<'_>) -> io::Result<()> {
        self.flush(target)?;
        match self {
            Writer::Lines(writer) => writer.end_file(target),
            Writer::Parquet(writer) => writer.end_file(target),
            Writer::Frames { events } => target.finish(std::mem::take(events)),
        }
    }
}
