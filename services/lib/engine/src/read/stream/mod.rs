//! From a body to UTF-8 text: compression and encoding are told from the leading bytes and undone.

mod body;
mod buffer;
mod gunzip;
mod window;

use std::io::{self, ErrorKind, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

pub use body::{Body, Cursor, Seekable};
pub use buffer::Buffer;
use gunzip::Gunzip;
pub use window::{Filled, Window};

pub const UTF8_BOM: &[u8] = b"\xEF\xBB\xBF";
/// A shipper may compress what was compressed already. But there is also gzip that unpacks to itself for ever.
const MOST_LAYERS: usize = 4;

/// Where a [`Window`] gets its bytes.
enum Source {
    Plain(Cursor),
    Gzip(Box<Gunzip>),
    Zstd(Box<zstd::Decoder<'static, Window>>),
    Transcoded(Box<DecodeReaderBytes<Window, Vec<u8>>>),
}

impl Source {
    /// Adds to `buffer[..*filled]`, which ends with the previous output. Adding nothing means the end.
    fn fill(&mut self, buffer: &mut [u8], filled: &mut usize) -> io::Result<()> {
        let free = &mut buffer[*filled..];
        *filled += match self {
            Source::Plain(cursor) => cursor.read(free)?,
            Source::Gzip(gunzip) => return gunzip.fill(buffer, filled),
            Source::Zstd(decoder) => decoder.read(free).map_err(|error| match error.kind() {
                ErrorKind::WouldBlock => error,
                _ => io::Error::other(format!("the zstd data is truncated or damaged: {error}")),
            })?,
            Source::Transcoded(decoder) => decoder.read(free)?,
        };
        Ok(())
    }
}

/// Opens one body's content, as often as needed if the body can seek.
#[derive(Clone)]
pub struct Opener {
    pub body: Cursor,
    pub encoding: &'static Encoding,
}

impl Opener {
    /// The decompressed bytes, from their start.
    pub fn bytes(&self) -> io::Result<Window> {
        let mut bytes = Window::new(Source::Plain(self.body.at(0)));
        for _ in 0..=MOST_LAYERS {
            bytes = Window::new(if bytes.starts_with(b"\x1F\x8B")? {
                Source::Gzip(Box::new(Gunzip::new(bytes)))
            // The second is the skippable frame that pzstd puts first.
            } else if bytes.starts_with(b"\x28\xB5\x2F\xFD")? || bytes.starts_with(b"\x50\x2A\x4D\x18")? {
                Source::Zstd(Box::new(zstd::Decoder::with_buffer(bytes)?))
            } else {
                return Ok(bytes);
            });
        }
        Err(io::Error::other(format!("it is compressed more than {MOST_LAYERS} times over")))
    }

    /// The text, from its start.
    pub fn text(&self) -> io::Result<Window> {
        self.decode(self.bytes()?)
    }

    /// Turns [`Self::bytes`] into text. UTF-8 passes through unchecked; chunks check it.
    pub fn decode(&self, mut bytes: Window) -> io::Result<Window> {
        let mut encoding = self.encoding;
        for (mark, marked) in [(UTF8_BOM, UTF_8), (b"\xFF\xFE", UTF_16LE), (b"\xFE\xFF", UTF_16BE)] {
            if bytes.starts_with(mark)? {
                bytes.advance(mark.len());
                encoding = marked;
                break;
            }
        }
        if encoding == UTF_8 {
            return Ok(bytes);
        }
        let decoder = DecodeReaderBytesBuilder::new().encoding(Some(encoding)).bom_sniffing(false).build(bytes);
        Ok(Window::new(Source::Transcoded(Box::new(decoder))))
    }
}
