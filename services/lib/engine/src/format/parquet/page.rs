//! Encodes one column of one row group as compressed pages.

use std::io;
use std::ops::Range;

use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::column::Values;
use super::compression::Compression;
use super::dictionary::Dictionary;
use super::hybrid;
use super::kind::Kind;
use super::levels::{Levels, Run};
use super::statistics::statistics;
use crate::cores;

const PAGE_BYTES: usize = 1 << 20;

/// A column chunk that is ready to be written.
pub(super) struct Pages {
    /// Each with its header, the dictionary first.
    pub pages: Vec<Vec<u8>>,
    pub summary: Summary,
}

/// What the footer says of a column chunk, apart from its place.
pub(super) struct Summary {
    pub entries: usize,
    pub compressed_bytes: usize,
    pub uncompressed_bytes: usize,
    /// Zero without a dictionary.
    pub dictionary_bytes: usize,
    pub statistics: Statistics,
}

pub(super) fn encode(kind: &Kind, values: &Values, levels: &Levels) -> io::Result<Pages> {
    let dictionary = Dictionary::of(values);
    let (entries, count) = (levels.entries(), levels.values());
    let (bytes, compression) = match (&dictionary, values) {
        (Some(_), _) => (2 * count, Compression::Usual),
        (None, Values::Text(strings) | Values::Json(strings)) => {
            (strings.bytes.len(), Compression::for_strings(&strings.bytes)?)
        }
        (None, _) => (8 * count, Compression::Usual),
    };
    let spans = spans(levels.split(entries.div_ceil(bytes / PAGE_BYTES + 1) as u32), values, dictionary.is_none());
    let data_pages =
        cores::map(spans, bytes, |(levels, span)| data_page(&levels, span, values, dictionary.as_ref(), compression));
    let pages = dictionary.iter().map(dictionary_page).chain(data_pages).collect::<io::Result<Vec<_>>>()?;

    let summary = Summary {
        entries,
        compressed_bytes: pages.iter().map(|(page, _)| page.len()).sum(),
        uncompressed_bytes: pages.iter().map(|(_, uncompressed)| uncompressed).sum(),
        dictionary_bytes: if dictionary.is_some() { pages[0].0.len() } else { 0 },
        statistics: statistics(kind, dictionary.as_ref().map_or(values, |known| &known.distinct), entries - count),
    };
    Ok(Pages { pages: pages.into_iter().map(|(page, _)| page).collect(), summary })
}

/// Pairs each page with its part of the values: a range of bytes for plain strings, and otherwise of values.
fn spans(pages: Vec<Levels>, values: &Values, plain: bool) -> Vec<(Levels, Range<usize>)> {
    let mut strings = match values {
        Values::Text(strings) | Values::Json(strings) if plain => Some((strings.iter(), strings.bytes.len())),
        _ => None,
    };
    let (mut end, last) = (0, pages.len().saturating_sub(1));
    let with_span = |(number, page): (usize, Levels)| {
        let start = end;
        end += match &mut strings {
            Some((_, length)) if number == last => *length - start,
            Some((strings, _)) => strings.take(page.values()).map(|string| 4 + string.len()).sum(),
            None => page.values(),
        };
        (page, start..end)
    };
    pages.into_iter().enumerate().map(with_span).collect()
}

fn data_page(
    levels: &Levels,
    span: Range<usize>,
    values: &Values,
    dictionary: Option<&Dictionary>,
    compression: Compression,
) -> io::Result<(Vec<u8>, usize)> {
    let mut body = Vec::new();
    write_levels(levels, levels.max_repetition, |run| run.repetition, &mut body);
    write_levels(levels, levels.max_definition, |run| run.definition, &mut body);
    match dictionary {
        Some(dictionary) => {
            body.push(dictionary.index_width() as u8);
            hybrid::write_packed(&dictionary.indices[span], dictionary.index_width(), &mut body);
        }
        None => write_plain(values, span, &mut body),
    }
    let page = Page::DataPage {
        buf: compression.compress(&body)?.into(),
        num_values: levels.entries() as u32,
        encoding: if dictionary.is_some() { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN },
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    with_header(page, body.len())
}

fn dictionary_page(dictionary: &Dictionary) -> io::Result<(Vec<u8>, usize)> {
    let end = match &dictionary.distinct {
        Values::Text(strings) => strings.bytes.len(),
        _ => dictionary.count,
    };
    let mut body = Vec::new();
    write_plain(&dictionary.distinct, 0..end, &mut body);
    let (buf, num_values) = (Compression::Usual.compress(&body)?.into(), dictionary.count as u32);
    with_header(Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false }, body.len())
}

fn write_levels(levels: &Levels, max: u8, level: impl Fn(&Run) -> u8, out: &mut Vec<u8>) {
    if max > 0 {
        let mut encoded = Vec::new();
        hybrid::write_runs(levels.runs.iter().map(|run| (level(run), run.count)), max.ilog2() + 1, &mut encoded);
        out.extend((encoded.len() as u32).to_le_bytes());
        out.extend(encoded);
    }
}

fn write_plain(values: &Values, span: Range<usize>, out: &mut Vec<u8>) {
    match values {
        Values::Bool(values) => {
            let byte = |bits: &[bool]| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit));
            out.extend(values[span].chunks(8).map(byte));
        }
        Values::Int(values) | Values::Time(values) => out.extend(values[span].iter().flat_map(|n| n.to_le_bytes())),
        Values::Float(values) => out.extend(values[span].iter().flat_map(|float| float.to_le_bytes())),
        Values::Text(strings) | Values::Json(strings) => out.extend_from_slice(&strings.bytes[span]),
        Values::Typed(typed) => typed.write_plain(span, out),
        Values::Null | Values::Labels(_) | Values::Object(_) | Values::List(_) => {}
    }
}

/// The page as it stands in the file, and how long that would be uncompressed.
fn with_header(page: Page, uncompressed: usize) -> io::Result<(Vec<u8>, usize)> {
    let mut out = TrackedWrite::new(Vec::new());
    let written = SerializedPageWriter::new(&mut out).write_page(CompressedPage::new(page, uncompressed))?;
    Ok((out.into_inner()?, written.uncompressed_size))
}
