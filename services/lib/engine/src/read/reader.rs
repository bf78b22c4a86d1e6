//! The reader of one stream.

use std::io;

use trawl_expr::Map;

use super::date_order::DateOrder;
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
    /// Those not yet taken.
    pub warnings: Vec<String>,
}

enum Format {
    Text(Box<TextReader>),
    Parquet(Box<ParquetReader>),
}

impl Format {
    fn next_chunk(&mut self, findings: &mut Findings) -> io::Result<Option<Chunk>> {
        match self {
            Format::Text(text) => text.next_chunk(findings),
            Format::Parquet(parquet) => parquet.next_chunk(),
        }
    }

    /// A second reader, at the start. A live stream has none.
    fn again(&self) -> io::Result<Option<Format>> {
        Ok(match self {
            Format::Text(text) => text.again()?.map(|text| Format::Text(text.into())),
            Format::Parquet(parquet) => Some(Format::Parquet(parquet.again().into())),
        })
    }
}

/// Turns one stream into chunks of records.
pub struct Reader {
    body: Cursor,
    /// `None` after the end or an error.
    format: Option<Format>,
    findings: Findings,
    dates: DateOrder,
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
            } else if let Some(name) = unread_format(&mut bytes)? {
                let advice = "only gzip and zstd are read: unpack it first, or with a custom command";
                return Err(io::Error::other(format!("it is {name} data, and {advice}")));
            } else {
                Format::Text(TextReader::open(rules, opener, bytes, scope, resume, may_grow, &mut findings)?.into())
            })
        });
        let format = Some(format.map_err(|error| body.blame(error))?);
        let dates = DateOrder::new(resume.filter(|_| !findings.restarted).and_then(|position| position.day_first));
        Ok(Reader { format, body, findings, dates })
    }

    /// Says when the stream was written, if that was not just now.
    pub(crate) fn written_near(mut self, reference_ms: Option<i64>) -> Reader {
        self.dates.reference_ms = reference_ms;
        self
    }

    /// The next records, or `None` at the end.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>, ReadError> {
        let Some(mut format) = self.format.take() else { return Ok(None) };
        let chunk = self.next_of(&mut format).map_err(|error| self.body.blame(error))?;
        if chunk.is_some() {
            self.format = Some(format);
        } else if self.findings.held_back {
            let warning = "its end may be half written, and is left for a later run";
            self.findings.warnings.push(warning.into());
        }
        Ok(chunk)
    }

    fn next_of(&mut self, format: &mut Format) -> io::Result<Option<Chunk>> {
        let Some(mut chunk) = format.next_chunk(&mut self.findings)? else { return Ok(None) };
        if let Some(date) = self.dates.open_question(&chunk) {
            let (mut again, mut unheeded) = (format.again()?, Findings::default());
            let chunks = std::iter::from_fn(|| again.as_mut()?.next_chunk(&mut unheeded).transpose());
            // Damage is reported when the first reader comes to it, after the whole events before it.
            let chunks = chunks.take_while(|chunk| chunk.is_ok() || self.body.has_failed());
            self.findings.warnings.extend(self.dates.survey(date, chunks)?);
        }
        self.dates.apply(&mut chunk);
        Ok(Some(chunk))
    }

    /// What a user should know of the stream, since this was last asked.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.findings.warnings)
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

/// The name of a packed form that would give only garbage if it were broken as text.
fn unread_format(bytes: &mut Window) -> io::Result<Option<&'static str>> {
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
    // This mark is not waited for, which would hold up a live stream. A file's first read brings it.
    if matches!(bytes.unused().get(257..265), Some(b"ustar\x0000" | b"ustar  \0")) {
        return Ok(Some("tar"));
    }
    // Its mark is three letters, so the first block's own is checked too.
    Ok((bytes.starts_with(b"BZh")? && bytes.peek(10)?.get(4..) == Some(b"1AY&SY")).then_some("bzip2"))
}
