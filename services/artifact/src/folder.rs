//! Writes parcels to a directory, and keeps a plain copy of a small job's files beside them for `less` and `grep`.
//!
//! Nothing here is synced. Logs are not worth making every job, and the database on the same disk, wait.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use prost::Message;
use trawl_proto::v1::{EntryKind, Parcel, ParcelEntry};

use crate::layout::File;
use crate::shelf::{self, PARCELS, ParcelName};

/// A job is small up to this many parcels and bytes. Each write reads them all.
const SMALL_PARCELS: usize = 32;
const SMALL_BYTES: u64 = 256 << 10;
/// Tasks from this number on get no folder.
const COPIED_TASKS: u32 = 16;

pub fn put(folder: &Path, name: &ParcelName, parcel: &Parcel) -> io::Result<()> {
    replace(&folder.join(PARCELS).join(&name.0), &parcel.encode_to_vec())?;
    if let Err(error) = copy(folder, &parcel.entries) {
        tracing::debug!("the plain files in {} may be out of date: {error}", folder.display());
    }
    Ok(())
}

fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    draft.write_all(content)?;
    Ok(draft.persist(path).map(drop)?)
}

/// Brings the copy up to date, and again for as long as another writer adds parcels meanwhile.
fn copy(folder: &Path, new: &[ParcelEntry]) -> io::Result<()> {
    let mut copied = Vec::new();
    while let Some(parcels) = parcels_if_small(folder)? {
        if parcels == copied {
            return Ok(());
        }
        let mut entries = Vec::new();
        for name in &parcels {
            entries.extend(shelf::decode(&fs::read(folder.join(PARCELS).join(&name.0))?, &name.0));
        }
        entries.sort_by_key(|entry| entry.time_us);
        if entries.iter().any(|entry| entry.kind() == EntryKind::Thinned) {
            break;
        }
        write_files(folder, entries.iter())?;
        copied = parcels;
    }
    // A copy that no longer follows the parcels would mislead.
    for name in ["logs", "tasks", &File::Discovered.to_string(), &File::TaskErrors.to_string()] {
        match fs::symlink_metadata(folder.join(name)) {
            Ok(found) if found.is_dir() => fs::remove_dir_all(folder.join(name))?,
            Ok(_) => fs::remove_file(folder.join(name))?,
            Err(_) => {}
        }
    }
    write_files(folder, new.iter().filter(|entry| entry.kind() == EntryKind::Document))
}

fn parcels_if_small(folder: &Path) -> io::Result<Option<Vec<ParcelName>>> {
    let (mut names, mut bytes) = (Vec::new(), 0);
    for entry in fs::read_dir(folder.join(PARCELS))? {
        let entry = entry?;
        let Some(name) = entry.file_name().to_str().and_then(ParcelName::parse) else { continue };
        names.push(name);
        bytes += entry.metadata()?.len();
        if names.len() > SMALL_PARCELS || bytes > SMALL_BYTES {
            return Ok(None);
        }
    }
    names.sort_unstable();
    Ok(Some(names))
}

fn write_files<'a>(folder: &Path, entries: impl Iterator<Item = &'a ParcelEntry>) -> io::Result<()> {
    let mut files = BTreeMap::<File, String>::new();
    for entry in entries {
        let file = File::all_with(entry).next().filter(|file| !matches!(file, File::TaskLog(COPIED_TASKS..)));
        if let Some(file) = file {
            let text = files.entry(file).or_default();
            if entry.kind() == EntryKind::Document {
                text.clear();
            }
            text.extend([&entry.text, "\n"]);
        }
    }
    files.into_iter().try_for_each(|(file, text)| {
        let path = folder.join(file.to_string());
        if fs::read(&path).is_ok_and(|old| old == text.as_bytes()) { Ok(()) } else { replace(&path, text.as_bytes()) }
    })
}
