//! Cuts Splunk's export into whole rows, and keeps those that are results.

use bytes::Bytes;
use serde::Deserialize;
use serde::de::IgnoredAny;
use trawl_model::config::OutputMode;

use crate::http::say;
use crate::{Failure, Log};

/// The engine's own limit for an event.
const MAX_ROW_BYTES: usize = 128 << 20;

/// A line of JSON output.
#[derive(Deserialize)]
struct Row {
    #[serde(default)]
    preview: bool,
    #[serde(alias = "results")]
    result: Option<IgnoredAny>,
    #[serde(default)]
    messages: Vec<Message>,
}

#[derive(Deserialize)]
struct Message {
    #[serde(rename = "type")]
    severity: String,
    text: String,
}

pub(super) struct Rows {
    mode: OutputMode,
    /// A real-time search marks every result as a preview. In any other, the final results repeat the previews.
    keeps_previews: bool,
    unfinished: Vec<u8>,
    in_quotes: bool,
}

impl Rows {
    pub fn new(mode: OutputMode, keeps_previews: bool) -> Self {
        Self { mode, keeps_previews, unfinished: Vec::new(), in_quotes: false }
    }

    /// The results that this piece completes.
    pub fn push(&mut self, piece: &[u8], log: &dyn Log) -> Result<Bytes, Failure> {
        let mut kept = Vec::new();
        for line in piece.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend_from_slice(line);
            self.in_quotes ^= self.mode == OutputMode::Csv && memchr::memchr_iter(b'"', line).count() % 2 == 1;
            if line.ends_with(b"\n") && !self.in_quotes {
                if self.is_result(log)? {
                    kept.extend_from_slice(&self.unfinished);
                }
                self.unfinished.clear();
            }
        }
        if self.unfinished.len() > MAX_ROW_BYTES {
            return Err(Failure::permanent(format!("a result is larger than {} MiB", MAX_ROW_BYTES >> 20)));
        }
        Ok(kept.into())
    }

    /// The last result, if no line end followed it.
    pub fn finish(&mut self, log: &dyn Log) -> Result<Bytes, Failure> {
        if self.unfinished.is_empty() { Ok(Bytes::new()) } else { self.push(b"\n", log) }
    }

    fn is_result(&self, log: &dyn Log) -> Result<bool, Failure> {
        if self.mode == OutputMode::Csv {
            return Ok(true);
        }
        let line = String::from_utf8_lossy(self.unfinished.trim_ascii());
        if line.is_empty() {
            return Ok(false);
        }
        let row: Row = serde_json::from_str(&line).map_err(|_| {
            Failure::transient("the answer is cut short, or is not the JSON of Splunk's export endpoint")
        })?;
        for Message { severity, text } in &row.messages {
            match severity.as_str() {
                "FATAL" => return Err(Failure::permanent(format!("the search failed: {text}"))),
                "ERROR" => return Err(Failure::transient(format!("the search failed: {text}"))),
                "WARN" => say!(log, Warn, "Splunk warns: {text}"),
                _ => say!(log, Debug, "Splunk says: {text}"),
            }
        }
        Ok(row.result.is_some() && (self.keeps_previews || !row.preview))
    }
}
