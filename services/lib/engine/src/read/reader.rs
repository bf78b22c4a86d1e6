//! The reader of one stream.

use std::io;

use trawl_expr::Map;

use super::parquet::{ParquetReader, is_parquet};
use super::stream::{Cursor, Opener, Window};
use super::text_reader::TextReader;
use super::{Body, Chunk, Position, Rules};

/// A stream to read.
pub struct Open<'a> {
    /// Its content.
    pub body: Body,
    /// What rule conditions see beside `_raw`.
    pub scope: &'a Map,
    /// Where to go on, if the content before that place is unchanged. A live body always starts over.
    pub resume: Option<&'a Position>,
    /// The stream is a file that will be read again if it grows, so a half-written tail can be left.
    pub may_grow: bool,
}

/// Why a stream cannot be read further. The whole events before the fault have been handed over.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The body's own error, untouched.
    #[error(transparent)]
    Io(io::Error),
    /// The content is truncated, damaged or past a limit.
    #[error("{0}")]
    Corrupt(String),
}

/// What a reader has noticed about its stream.
#[derive(Default)]
pub(super) struct Findings {
    pub rule_name: String,
    pub restarted: bool,
    pub held_back: bool,
    pub array_was_absent: bool,
}

enum Format {
    Text(Box<TextReader>),
    Parquet(Box<ParquetReader>),
}

/// Turns one stream into chunks of records.
pub struct Reader {
    body: Cursor,
    /// `None` after the end or an error.
    format: Option<Format>,
    findings: Findings,
}

impl Reader {
    /// Reads the start of the stream to choose a rule, and goes to the resume position. Waits for a live body to speak.
    pub fn open(rules: &Rules, open: Open) -> Result<Reader, ReadError> {
        let Open { body, scope, resume, may_grow } = open;
        let body = Cursor::new(body);
        let opener = Opener { body: body.clone(), encoding: rules.encoding };
        let resume = resume.filter(|position| position.offset > 0);
        let mut findings = Findings { restarted: resume.is_some(), ..Findings::default() };
        let resume = resume.filter(|_| !body.is_live());
        let format = opener.bytes().and_then(|mut bytes| {
            Ok(if is_parquet(&mut bytes)? {
                Format::Parquet(ParquetReader::open(rules, &body, bytes, scope, resume, &mut findings)?.into())
            } else if let Some(name) = unread_compression(&mut bytes)? {
                let advice = "only gzip and zstd are read: unpack it first, or with a custom command";
                return Err(io::Error::other(format!("it is {name} data, and {advice}")));
            } else {
                Format::Text(TextReader::open(rules, opener, bytes, scope, resume, may_grow, &mut findings)?.into())
            })
        });
        Ok(Reader { format: Some(format.map_err(|error| body.blame(error))?), body, findings })
    }

    /// The next records, or `None` at the end.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>, ReadError> {
        let chunk = match &mut self.format {
            Some(Format::Text(text)) => text.next_chunk(&mut self.findings),
            Some(Format::Parquet(parquet)) => parquet.next_chunk(),
            None => Ok(None),
        };
        if !matches!(chunk, Ok(Some(_))) {
            self.format = None;
        }
        chunk.map_err(|error| self.body.blame(error))
    }

    /// The columns of a Parquet file that was written for a dataset.
    pub(crate) fn lake_columns(&self) -> Vec<crate::lake::Column> {
        match &self.format {
            Some(Format::Parquet(parquet)) if let Some(lake) = &parquet.lake => lake.columns.clone(),
            _ => Vec::new(),
        }
    }

    /// The rule that breaks this stream.
    pub fn rule_name(&self) -> &str {
        &self.findings.rule_name
    }

    /// The resume position did not match the content, so it is read from the start.
    pub fn restarted(&self) -> bool {
        self.findings.restarted
    }

    /// A half-written tail was left unread.
    pub fn held_back(&self) -> bool {
        self.findings.held_back
    }

    /// Some content lacked the array that the rule names, and was handed over whole.
    pub fn array_was_absent(&self) -> bool {
        self.findings.array_was_absent
    }

    /// How many bytes were taken from the body.
    pub fn bytes_read(&self) -> u64 {
        self.body.bytes_read()
    }
}

/// The name of a compressed form that would give only garbage if it were broken as text.
fn unread_compression(bytes: &mut Window) -> io::Result<Option<&'static str>> {
    let marks: [(&[u8], _); 4] = [
        (b"PK\x03\x04", "zip (or Excel)"),
        (b"\xFD7zXZ\0", "xz"),
        (b"7z\xBC\xAF\x27\x1C", "7z"),
        (b"\x04\x22\x4D\x18", "LZ4"),
    ];
    for (mark, name) in marks {
        if bytes.starts_with(mark)? {
            return Ok(Some(name));
        }
    }
    // Its mark is three letters, so the first block's own is checked too.
    Ok((bytes.starts_with(b"BZh")? && bytes.peek(10)?.get(4..) == Some(b"1AY&SY")).then_some("bzip2"))
}
