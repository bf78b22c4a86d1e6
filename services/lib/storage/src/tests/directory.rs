//! What only a file system can do to a store.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use nix::errno::Errno;
use nix::sys::stat::Mode;
use tempfile::TempDir;

use super::*;
use crate::{Error, ErrorKind};

fn scratch() -> (TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::at(folder.path().to_str().unwrap()).unwrap();
    (folder, store)
}

#[tokio::test]
async fn links_pipes_and_sockets_are_reported_and_never_block() {
    let (folder, store) = scratch();
    symlink(folder.path(), folder.path().join("loop")).unwrap();
    nix::unistd::mkfifo(&folder.path().join("pipe"), Mode::S_IRWXU).unwrap();
    UnixListener::bind(folder.path().join("socket")).unwrap();
    let kinds: Vec<_> = (entries(&store, "", Depth::Recursive).await.into_iter())
        .filter_map(|entry| if let Entry::Special { what, .. } = entry { Some(what) } else { None })
        .collect();
    assert_eq!(kinds, ["a symbolic link", "a named pipe", "a socket"]);
    assert_eq!(store.open("pipe").await.err().unwrap().kind, ErrorKind::Permanent);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_name_that_is_not_utf8_is_listed_and_read() {
    let (folder, store) = scratch();
    fs::write(folder.path().join(OsStr::from_bytes(b"caf\xE9.log")), "x").unwrap();
    assert_eq!(content(&store, &visible(&store).await[0]).await, b"x");
}

#[tokio::test]
async fn a_missing_folder_is_named() {
    let (_folder, store) = scratch();
    let error = store.entries("nowhere/", Depth::Level).try_next().await.unwrap_err();
    assert_eq!((error.kind, error.message.contains("nowhere")), (ErrorKind::Missing, true));
}

#[tokio::test]
async fn a_growing_file_is_read_up_to_its_size_at_opening() {
    let (folder, store) = scratch();
    let mut file = File::create(folder.path().join("a")).unwrap();
    file.write_all(b"one\n").unwrap();
    let reader = store.open("a").await.unwrap();
    file.write_all(b"two\n").unwrap();
    assert_eq!(read_to_end(reader).await.unwrap(), b"one\n");
}

#[tokio::test]
async fn a_file_that_shrinks_is_an_error_and_not_an_early_end() {
    let (folder, store) = scratch();
    store.put("a", "one\ntwo\n").await.unwrap();
    let reader = store.open("a").await.unwrap();
    fs::write(folder.path().join("a"), "1\n").unwrap();
    assert_eq!(inner(read_to_end(reader).await.unwrap_err()).kind, ErrorKind::Transient);
}

#[tokio::test]
async fn nothing_hidden_or_empty_is_left_behind() {
    let (folder, store) = scratch();
    store.stage(&file_name("dropped", "t", "1-0")).unwrap().write_all(b"x").unwrap();
    store.discard(&[stage(&store, file_name("discarded", "t", "1-1"), b"x").await]).await.unwrap();
    let kept = stage(&store, file_name("", "t", "1-2"), b"x").await;
    let names = || fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>();
    assert_eq!(names(), [".trawl-t-1-2.gz.tmp"]);
    store.publish(&[kept]).await.unwrap();
    assert_eq!(names(), ["out-t-1-2.gz"]);
}

#[tokio::test]
async fn a_partition_cannot_lead_out_through_a_link() {
    let ((folder, store), (outside, _)) = (scratch(), scratch());
    let staged_before = stage(&store, file_name("link/a", "t", "1-0"), b"x").await;
    symlink(outside.path(), folder.path().join("link")).unwrap();
    assert!(store.publish(&[staged_before]).await.unwrap_err().message.contains("symbolic link"));
    assert!(try_stage(&store, file_name("link/a", "t", "1-1"), b"x").await.is_err());
    assert!(store.put("link/a", "x").await.is_err());
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_name_too_long_to_publish_is_refused_before_it_is_written() {
    let (_folder, store) = scratch();
    assert!(store.stage(&file_name(&format!("new/{}", "x".repeat(256)), "t", "1-0")).is_err());
}

#[tokio::test]
async fn a_file_is_published_where_it_was_staged_even_if_the_destination_has_moved() {
    let ((_old, old), (_new, new)) = (scratch(), scratch());
    new.publish(&[stage(&old, file_name("", "t", "1-0"), b"x").await]).await.unwrap();
    assert_eq!(visible(&old).await, ["out-t-1-0.gz"]);
}

#[test]
fn a_full_disk_or_quota_is_told_from_other_errors() {
    for cause in [Errno::ENOSPC, Errno::EDQUOT] {
        assert_eq!(io::Error::from(Error::io("write", "a", cause)).kind(), io::ErrorKind::StorageFull);
    }
}
