//! Where a stream's kept output ends. Bookmarks are stored as JSON for good, so their form only gains optional members.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use crate::read::Position;
use crate::window::Window;

/// Where a stream's kept output ends, and what it has left for a later run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Bookmark {
    /// The furthest that any run has read.
    pub(crate) end: Position,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) revisit: Option<Revisit>,
    #[serde(skip_serializing_if = "<&bool>::not")]
    left_out: bool,
    #[serde(skip_serializing_if = "<&bool>::not")]
    more_to_read: bool,
}

/// The part of a stream that holds events which were past `latest` when it was read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Revisit {
    pub from: Position,
    /// More than one only while a run is part of the way through what an earlier run left.
    pub stretches: Vec<Stretch>,
}

/// Up to this many records, only the events dated `latest_ms` or later are still owed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Stretch {
    pub records: u64,
    pub latest_ms: i64,
}

impl Bookmark {
    /// False if this version of the stream must be read again: its end was not reached, its last line was half
    /// written, or it has events past `latest`.
    pub fn is_final(&self) -> bool {
        !self.more_to_read && self.revisit.is_none()
    }

    /// Whether the range or the filter has kept any of its events from being delivered.
    pub fn left_out(&self) -> bool {
        self.left_out || self.revisit.is_some()
    }
}

/// How far one run has come in a stream.
#[derive(Clone, Default)]
pub(crate) struct Progress {
    position: Position,
    /// Where earlier runs ended.
    earlier_end: Position,
    /// Before the first chunk that had an event to come back for.
    first_deferred: Option<Position>,
    left_out: bool,
    pub is_complete: bool,
}

impl Progress {
    pub fn resuming(bookmark: &Bookmark) -> Progress {
        Progress {
            position: bookmark.revisit.as_ref().map_or(&bookmark.end, |revisit| &revisit.from).clone(),
            earlier_end: bookmark.end.clone(),
            left_out: bookmark.left_out,
            ..Progress::default()
        }
    }

    pub fn position(&self) -> &Position {
        &self.position
    }

    /// Moves past a chunk, some of whose events were perhaps left out for good, or for a later run.
    pub fn advance(&mut self, end: Position, left_out: bool, deferred: bool) {
        let start = std::mem::replace(&mut self.position, end);
        self.left_out |= left_out;
        if deferred {
            self.first_deferred.get_or_insert(start);
        }
    }

    pub fn bookmark(&self, window: &Window) -> Bookmark {
        let records = self.position.records();
        let deferred = window.range.latest_ms.filter(|_| self.first_deferred.is_some());
        let ahead = window.revisited.iter().copied().filter(|stretch| stretch.records > records);
        let stretches: Vec<_> =
            deferred.map(|latest_ms| Stretch { records, latest_ms }).into_iter().chain(ahead).collect();
        let from = self.first_deferred.as_ref().unwrap_or(&self.position);
        Bookmark {
            end: if self.earlier_end.records() > records { &self.earlier_end } else { &self.position }.clone(),
            revisit: (!stretches.is_empty()).then(|| Revisit { from: from.clone(), stretches }),
            left_out: self.left_out,
            more_to_read: !self.is_complete,
        }
    }
}
