//! Follows a log through rotation. A renamed file has its old inode, and a compressed or copied one has a name made
//! from its old one. Either only makes a bookmark worth offering: the executor takes it if the content fits.

use std::collections::{BTreeSet, HashMap};

use trawl_proto::v1::{ObjectRef, Original, WorkItem};

use super::with;
use crate::db::{Arg, JobKey, Result, Tx, args, digest};

/// SQL for the digits that a version starts with. A query uses the index only if it spells this the same way.
macro_rules! inode {
    () => {
        "substr(version, 1, length(version) - length(ltrim(version, '0123456789')))"
    };
}

pub const INODE_INDEX: &str =
    concat!("CREATE INDEX IF NOT EXISTS ledger_inodes ON ledger (grp, collector, (", inode!(), "))");

/// What the version of a local file is made of.
struct FileVersion<'a> {
    inode: &'a str,
    size: u64,
    /// The last change of any kind, a rename included, in epoch seconds.
    changed: f64,
}

impl FileVersion<'_> {
    fn parse(version: &str) -> Option<FileVersion<'_>> {
        let (inode, rest) = version.split_once('-')?;
        let (size, changed) = rest.split_once('-')?;
        Some(FileVersion { inode, size: size.parse().ok()?, changed: changed.parse().ok()? })
    }

    /// `None` for an object in a bucket.
    fn of(object: &ObjectRef) -> Option<FileVersion<'_>> {
        FileVersion::parse(&object.version).filter(|_| object.path.starts_with('/'))
    }
}

/// Where the row of the file that a path held before is kept. No path has a NUL.
fn replaced_digest(path: &str) -> Vec<u8> {
    digest(format!("{path}\0"))
}

/// Keeps the row of a file that was replaced until the next job has ended, since it may yet be listed under a new name.
pub async fn set_aside(tx: &mut Tx, owner: &[Arg], job: JobKey, object: &ObjectRef) -> Result<()> {
    if FileVersion::of(object).is_none() {
        return Ok(());
    }
    let sql = "INSERT INTO ledger SELECT grp, collector, $4, version, bookmark, whole, $5 FROM ledger \
        WHERE grp = $1 AND collector = $2 AND digest = $3 ON CONFLICT (grp, collector, digest) DO UPDATE SET \
        version = excluded.version, bookmark = excluded.bookmark, whole = excluded.whole, seen = excluded.seen";
    tx.run(sql, with(owner, args![digest(&object.path), replaced_digest(&object.path), job])).await.map(drop)
}

/// Gives each local file the bookmarks that it may have had under another path.
pub async fn offer_bookmarks(tx: &mut Tx, owner: &[Arg], job: JobKey, items: &mut [WorkItem]) -> Result<()> {
    let files = || items.iter().filter_map(|item| item.object.as_ref().filter(|it| FileVersion::of(it).is_some()));
    let inodes = files().filter_map(FileVersion::of).map(|version| version.inode.into()).collect();
    let digests = files().flat_map(|file| source_digests(&file.path)).map(Arg::from).collect();

    let sql = "SELECT digest, bookmark FROM ledger WHERE grp = $1 AND collector = $2 AND digest IN (…)";
    let by_digest: HashMap<Vec<u8>, String> = tx.among(sql, owner.to_vec(), digests).await?.into_iter().collect();
    let sql = concat!(
        "SELECT ",
        inode!(),
        ", digest, version, bookmark, seen FROM ledger WHERE grp = $1 AND collector = $2 AND ",
        inode!(),
        " IN (…)"
    );
    let mut by_inode = HashMap::<String, Vec<(Vec<u8>, String, String, i64)>>::new();
    for (inode, digest, version, bookmark, seen) in tx.among(sql, owner.to_vec(), inodes).await? {
        by_inode.entry(inode).or_default().push((digest, version, bookmark, seen));
    }

    for item in items {
        let Some((file, now)) = item.object.as_ref().and_then(|it| Some((it, FileVersion::of(it)?))) else { continue };
        // A set, since each costs the executor a look at the file, and all of a file's hard links have the same one.
        let (mut offered, mut is_only_renamed, own_row) = (BTreeSet::new(), false, digest(&file.path));
        for (row, version, bookmark, seen) in by_inode.get(now.inode).into_iter().flatten() {
            let is_hard_link = *seen == job.0 && *version == file.version;
            let is_elsewhere = *row != own_row && !is_hard_link;
            let Some(then) = FileVersion::parse(version).filter(|_| is_elsewhere) else { continue };
            // Inodes are used again. A file is new, however alike, if it was made since, or written without growing.
            if file.created_ms.is_some_and(|at| at as f64 / 1000.0 > then.changed) {
                continue;
            }
            let is_untouched = now.size == then.size && modified(item).is_some_and(|at| at <= then.changed);
            is_only_renamed |= is_untouched;
            offered.extend((is_untouched || now.size > then.size).then_some(bookmark));
        }
        if !is_only_renamed {
            let live = live_path(&file.path).map(|path| (digest(&path), path));
            let others = source_digests(&file.path).filter(|row| live.as_ref().is_none_or(|(live, _)| row != live));
            offered.extend(others.filter_map(|row| by_digest.get(&row)));
            item.original =
                live.and_then(|(row, path)| Some(Original { path, bookmark_json: by_digest.get(&row)?.clone() }));
        }
        item.other_bookmarks_json = offered.into_iter().cloned().collect();
    }
    Ok(())
}

/// When the file was last written, in epoch seconds.
fn modified(item: &WorkItem) -> Option<f64> {
    serde_json::from_str::<serde_json::Value>(&item.fields_json).ok()?.get("mtime")?.as_f64()
}

fn source_digests(path: &str) -> impl Iterator<Item = Vec<u8>> + use<> {
    source_paths(path).into_iter().flat_map(|path| [digest(&path), replaced_digest(&path)])
}

/// The paths from which rotation may have made a file by copying or compressing.
fn source_paths(path: &str) -> Vec<String> {
    let mut paths = Vec::from_iter(unpacked(path).map(str::to_owned).into_iter().chain(live_path(path)));
    // With `delaycompress` a log moves up one number, or more if several rotations lie between two runs.
    if let Some((live, stamp)) = unpacked(path).and_then(split_stamp)
        && let Some(number) = stamp.strip_prefix('.').and_then(|number| number.parse::<u16>().ok())
    {
        let earlier = (0..number).filter(|&earlier| earlier <= 1 || earlier == number - 1);
        paths.extend(earlier.map(|earlier| format!("{live}.{earlier}")));
    }
    paths
}

fn unpacked(path: &str) -> Option<&str> {
    path.strip_suffix(".gz").or_else(|| path.strip_suffix(".zst"))
}

/// The path of the log that is being written, if `path` is named like a rotated one.
fn live_path(path: &str) -> Option<String> {
    split_stamp(unpacked(path).unwrap_or(path)).map(|(live, _)| live.to_owned()).or_else(|| {
        let (stem, extension) = unpacked(path)?.rsplit_once('.')?;
        split_stamp(stem).map(|(live, _)| format!("{live}.{extension}"))
    })
}

/// Splits off the `.1` or `-2024-06-12` that a name ends in.
fn split_stamp(path: &str) -> Option<(&str, &str)> {
    const SEPARATORS: [char; 3] = ['.', '-', '_'];
    let before = path.trim_end_matches(|c: char| c.is_ascii_digit() || SEPARATORS.contains(&c)).len();
    Some(path.split_at(before + path[before..].find(SEPARATORS)?))
}

#[cfg(test)]
mod tests {
    use super::source_paths;

    #[test]
    fn a_rotated_name_leads_back_to_the_names_before_it() {
        for (path, sources) in [
            ("/l/app.log", &[][..]),
            ("/l.1/web1", &[]),
            ("/l/web1.1", &["/l/web1"]),
            ("/l/app.log-20240612", &["/l/app.log"]),
            ("/l/app.log.zst", &["/l/app.log"]),
            ("/l/syslog.4.gz", &["/l/syslog.4", "/l/syslog", "/l/syslog.0", "/l/syslog.1", "/l/syslog.3"]),
            ("/l/app-2024-06-12.0.log.gz", &["/l/app-2024-06-12.0.log", "/l/app.log"]),
        ] {
            assert_eq!(source_paths(path), sources);
        }
    }
}
