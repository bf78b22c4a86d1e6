//! The files of a job as users see them, and which entries make up each.

use std::collections::BTreeMap;
use std::fmt;

use trawl_proto::v1::{EntryKind, ParcelEntry};

/// The kinds of entry that belong to a file.
pub const FILE_KINDS: &[EntryKind] =
    &[EntryKind::JobLog, EntryKind::TaskLog, EntryKind::TaskError, EntryKind::Discovered, EntryKind::Document];

/// One of a job's files. Ordered as they are listed, and displayed as its path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum File {
    Document(String),
    Discovered,
    TaskErrors,
    JobLog,
    AllTaskLogs,
    TaskLog(u32),
}

impl File {
    /// The files that are neither a document nor one task's.
    pub const SHARED: [File; 4] = [File::Discovered, File::TaskErrors, File::JobLog, File::AllTaskLogs];

    pub fn at(path: &str) -> Option<File> {
        let task = path.strip_prefix("tasks/").and_then(|rest| rest.strip_suffix("/log/task.log")?.parse().ok());
        let shared = || File::SHARED.into_iter().find(|file| file.to_string() == path);
        task.map(File::TaskLog).or_else(shared).or_else(|| File::document(path))
    }

    fn document(name: &str) -> Option<File> {
        let stem = name.strip_suffix(".json").filter(|stem| (1..=64).contains(&stem.len()))?;
        stem.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
            .then(|| File::Document(name.into()))
    }

    /// The files that hold an entry.
    pub fn all_with(entry: &ParcelEntry) -> impl Iterator<Item = File> + use<> {
        let own = match entry.kind() {
            EntryKind::JobLog => Some(File::JobLog),
            EntryKind::TaskLog => Some(File::TaskLog(entry.task)),
            EntryKind::TaskError => Some(File::TaskErrors),
            EntryKind::Discovered => Some(File::Discovered),
            EntryKind::Document => File::document(&entry.label),
            EntryKind::Thinned | EntryKind::Unspecified => None,
        };
        own.into_iter().chain((entry.kind() == EntryKind::TaskLog).then_some(File::AllTaskLogs))
    }

    pub fn kind(&self) -> EntryKind {
        match self {
            File::Document(_) => EntryKind::Document,
            File::Discovered => EntryKind::Discovered,
            File::TaskErrors => EntryKind::TaskError,
            File::JobLog => EntryKind::JobLog,
            File::AllTaskLogs | File::TaskLog(_) => EntryKind::TaskLog,
        }
    }

    /// Whether each entry replaces the one before, where it would otherwise follow it.
    pub fn is_document(&self) -> bool {
        matches!(self, File::Document(_))
    }
}

impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            File::Document(name) => f.write_str(name),
            File::Discovered => f.write_str("discovered.ndjson"),
            File::TaskErrors => f.write_str("task-errors.ndjson"),
            File::JobLog => f.write_str("logs/job/job.log"),
            File::AllTaskLogs => f.write_str("logs/task/tasklog.log"),
            File::TaskLog(task) => write!(f, "tasks/{task}/log/task.log"),
        }
    }
}

/// The length of each file, from the entries so far.
#[derive(Default)]
pub struct Sizes(pub BTreeMap<File, u64>);

impl Sizes {
    pub fn add(&mut self, entry: &ParcelEntry) {
        for file in File::all_with(entry) {
            let replaces = file.is_document();
            let size = self.0.entry(file).or_default();
            *size = if replaces { 0 } else { *size } + entry.text.len() as u64 + 1;
        }
    }
}
