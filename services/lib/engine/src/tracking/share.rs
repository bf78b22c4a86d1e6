//! One task's part in the next state. Shares are stored for good: a line of JSON, then the fingerprints.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fingerprints::{Fingerprints, LIMIT};

/// All that a task has learnt so far.
#[derive(Clone, Debug, Default)]
pub struct Share {
    pub(super) summary: Summary,
    /// The dated events that were new.
    pub(super) delivered: Fingerprints,
    /// Those that were dropped as repeats, each of which used up one of the frozen memory's count.
    pub(super) repeated: Fingerprints,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Summary {
    /// `None` until an event changes the frozen state.
    pub state: Option<Value>,
    /// The greatest capped time of a dated event.
    pub newest_ms: Option<i64>,
    /// The time of the newest fingerprint that there was no room for.
    pub forgotten_ms: Option<i64>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    summary: Summary,
    delivered: usize,
    repeated: usize,
}

impl Share {
    /// Its stored form.
    pub fn to_bytes(&self) -> Vec<u8> {
        let header =
            Header { summary: self.summary.clone(), delivered: self.delivered.len(), repeated: self.repeated.len() };
        let mut bytes = serde_json::to_vec(&header).expect("it is plain JSON");
        bytes.push(b'\n');
        self.delivered.write(&mut bytes);
        self.repeated.write(&mut bytes);
        bytes
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Share, String> {
        let read = || {
            let (header, rest) = bytes.split_at(memchr::memchr(b'\n', bytes)? + 1);
            let (header, mut rest): (Header, _) = (serde_json::from_slice(header).ok()?, rest);
            let delivered = Fingerprints::read(&mut rest, header.delivered)?;
            let repeated = Fingerprints::read(&mut rest, header.repeated)?;
            rest.is_empty().then_some(Share { summary: header.summary, delivered, repeated })
        };
        read().ok_or_else(|| "a task's saved share of the state is damaged".into())
    }

    pub(super) fn trim(&mut self) {
        self.summary.forgotten_ms = self.summary.forgotten_ms.max(self.delivered.trim());
    }

    /// Trims seldom enough to cost a constant time an event.
    pub(super) fn trim_if_large(&mut self) {
        if self.delivered.len() > 2 * LIMIT {
            self.trim();
        }
    }
}
