//! Reads an output folder as any other program would.

use std::path::{Path, PathBuf};

use serde_json::Value;
use walkdir::WalkDir;

/// Every file under a folder, hidden ones too.
pub fn all_files(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
}

/// What a reader that lists the folder takes for data.
pub fn visible_files(folder: &Path) -> Vec<PathBuf> {
    let is_hidden = |path: &Path| path.iter().any(|name| matches!(name.as_encoded_bytes().first(), Some(b'.' | b'_')));
    all_files(folder).into_iter().filter(|path| !path.strip_prefix(folder).is_ok_and(is_hidden)).collect()
}

/// The events in gzip JSON, of any number of members.
pub fn gunzip_events(compressed: &[u8]) -> Vec<Value> {
    let text = std::io::read_to_string(flate2::read::MultiGzDecoder::new(compressed)).expect("a whole gzip file");
    text.lines().map(|line| serde_json::from_str(line).expect("a line of JSON")).collect()
}

/// The events in a folder of gzip JSON.
pub fn read_events(folder: &Path) -> Vec<Value> {
    visible_files(folder)
        .iter()
        .flat_map(|path| gunzip_events(&std::fs::read(path).expect("a published file")))
        .collect()
}

/// The events' numeric `id` fields, sorted, with any repeats.
pub fn ids(events: &[Value]) -> Vec<u64> {
    let mut ids: Vec<_> =
        events.iter().map(|event| event["id"].as_u64().unwrap_or_else(|| panic!("no id in {event}"))).collect();
    ids.sort_unstable();
    ids
}
