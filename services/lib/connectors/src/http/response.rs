//! An answer, with the request that got it.

use std::io::{self, BufRead, BufReader, Read};
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;
use sirocco::{Format, inflate};
use trawl_expr::Map;
use url::Url;

use super::json_walk::Walk;
use super::request::Request;
use super::spool::{Spool, SpoolReader};
use super::{attributes, xml};

/// The most that is parsed in memory, where a format cannot be streamed.
pub(crate) const MAX_PARSED_BYTES: usize = 16 << 20;

/// The last response of a chain of redirects.
pub(crate) struct Response {
    /// The first request of the chain.
    pub request: Request,
    /// Where the chain ended.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Spool,
    /// The connection, if the caller asked to read the body itself.
    pub stream: Option<reqwest::Response>,
    pub elapsed: Duration,
}

impl Response {
    /// All values of a header, whose name is in any case.
    pub fn header(&self, name: &str) -> Option<String> {
        let values: Vec<_> =
            self.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        (!values.is_empty()).then(|| values.join(", "))
    }

    /// The attributes of these names that a JSON or XML body holds; `None` if the body is other text.
    pub async fn attributes(&self, names: Vec<String>) -> Result<Option<Map>, String> {
        if names.is_empty() {
            return Ok(Some(Map::new()));
        }
        let search = move |body: &Spool| {
            let mut text = body.text().map_err(|error| error.to_string())?;
            let found = match Walk::new(&mut text).peek().map_err(|error| error.to_string())? {
                Some(b'<') => {
                    let document = Value::Object(xml::to_json(&read_whole(text, "XML")?)?);
                    attributes::find(document.to_string().as_bytes(), &names)
                }
                Some(b'{' | b'[') | None => attributes::find(text, &names),
                Some(_) => return Ok(None),
            };
            found.map(Some).map_err(|error| error.to_string())
        };
        self.body.examine(search).await
    }
}

impl Spool {
    /// The body as UTF-8 with no byte-order mark, unpacked if it is a gzip file.
    pub fn text(&self) -> io::Result<Box<dyn BufRead + Send>> {
        let raw = self.reader();
        let mut magic = Vec::new();
        self.reader().take(3).read_to_end(&mut magic)?;
        let decoded = |bytes: Box<dyn Read + Send>| -> Box<dyn BufRead + Send> {
            let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
            Box::new(BufReader::with_capacity(64 << 10, decoder.strip_bom(true).build(bytes)))
        };
        Ok(match magic[..] {
            [0x1f, 0x8b, ..] => decoded(Box::new(Gunzip(Some(inflate::Reader::new(Format::Gzip, raw))))),
            _ if encoding_rs::Encoding::for_bom(&magic).is_some() => decoded(Box::new(raw)),
            _ => Box::new(raw),
        })
    }
}

/// Reads one gzip member after another.
struct Gunzip(Option<inflate::Reader<SpoolReader>>);

impl Read for Gunzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() || member.get_mut().fill_buf()?.is_empty() {
                return Ok(count);
            }
            self.0 = self.0.take().map(|member| inflate::Reader::new(Format::Gzip, member.into_inner()));
        }
        Ok(0)
    }
}

/// All of a text that is to be parsed in memory. `what` names the need, for the refusal of a long one.
pub(crate) fn read_whole(text: impl Read, what: &str) -> Result<String, String> {
    let mut bytes = Vec::new();
    text.take(MAX_PARSED_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() > MAX_PARSED_BYTES {
        return Err(format!("it is larger than the {} MiB allowed for {what}", MAX_PARSED_BYTES >> 20));
    }
    Ok(String::from_utf8_lossy_owned(bytes))
}
