//! Where a stream was left. Positions are stored as JSON for good, so their form only ever gains optional members.

use serde::{Deserialize, Serialize};

/// A place just after a whole event, with what it takes to recognise the content and go on from there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Position {
    pub(super) records: u64,
    /// In decompressed, UTF-8 bytes. For Parquet, the size of the file.
    pub(super) offset: u64,
    /// A hash of the content before the offset.
    pub(super) probe: String,
    pub(super) rule: String,
    /// The length of the last event, if the stream ended without a line break after it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) unterminated: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) state: Option<State>,
    /// Whether the day comes first in `06/12/2024`, once the stream has shown it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) day_first: Option<bool>,
}

impl Position {
    /// How many records come before this place.
    pub fn records(&self) -> u64 {
        self.records
    }
}

pub(super) fn probe_text(hash: u64) -> String {
    format!("{hash:016x}")
}

/// What a breaker has learnt from the content before a position.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum State {
    Csv {
        delimiter: char,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_padded: bool,
        names: Vec<String>,
    },
    Header {
        names: Vec<String>,
    },
    /// The stream has proved to be JSON lines, so an array in it is one event.
    JsonLines,
    /// Between the elements of an array that lies `depth` objects deep in the document at offset `document`.
    InArray {
        document: u64,
        depth: u64,
    },
    /// In the rest of a document whose array has been read.
    AfterArray {
        depth: u64,
        in_string: bool,
        escaped: bool,
    },
}
