//! What holds for every kind of store.

use std::io::{Seek, SeekFrom};

use super::*;
use crate::ErrorKind;

macro_rules! on_each_store {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use super::*;

            #[tokio::test]
            async fn directory() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(&Store::directory(folder.path().join("new/root")).unwrap()).await;
            }

            #[tokio::test]
            async fn s3() {
                super::$test(&Store::s3(minio_options()).unwrap()).await;
            }
        }
    )*};
}

on_each_store!(
    plain_objects_are_put_got_listed_and_deleted,
    listing_goes_one_level_or_all_the_way,
    a_listing_longer_than_a_page_is_whole,
    reads_follow_seeks,
    only_the_version_that_was_read_is_deleted,
    a_file_is_unseen_until_published_and_publishing_can_be_repeated,
    publishing_never_overwrites,
    a_discarded_file_cannot_be_published,
    a_sweep_takes_only_earlier_attempts_of_its_tag,
    nothing_is_written_outside_the_root,
);

async fn plain_objects_are_put_got_listed_and_deleted(store: &Store) {
    assert!(visible(store).await.is_empty());
    for (key, text) in [("job/1/log", "old"), ("job/1/log", "0123456789"), ("job/10/log", "")] {
        store.put(key, text).await.unwrap();
    }
    let chunks: Vec<_> = store.get("job/1/log").await.unwrap().unwrap().try_collect().await.unwrap();
    assert_eq!(chunks.concat(), b"0123456789");
    assert_eq!(content(store, "job/10/log").await, b"");
    assert!(store.get("job/2/log").await.unwrap().is_none());
    assert_eq!(store.list("job/1").map_ok(|object| object.size).try_collect::<Vec<_>>().await.unwrap(), [10]);
    for _ in 0..2 {
        store.delete_prefix("job/1").await.unwrap();
    }
    assert_eq!(visible(store).await, ["job/10/log"]);
    assert_eq!(store.open("job/1/log").await.err().unwrap().kind, ErrorKind::Missing);
}

async fn listing_goes_one_level_or_all_the_way(store: &Store) {
    let odd = "in/a b+c%20&é\u{1}.log";
    for key in [odd, "in/ab/deep/1", "in/b", "other"] {
        store.put(key, key).await.unwrap();
    }
    let keys = async |prefix, depth| -> Vec<String> {
        entries(store, prefix, depth).await.iter().map(|entry| entry.key().into()).collect()
    };
    assert_eq!(keys("in/", Depth::Level).await, [odd, "in/ab/", "in/b"]);
    assert_eq!(keys("in/a", Depth::Recursive).await, [odd, "in/ab/deep/1"]);
    assert_eq!(content(store, odd).await, odd.as_bytes());
}

async fn a_listing_longer_than_a_page_is_whole(store: &Store) {
    let keys: Vec<_> = (0..1003).map(|n| format!("{n:04}")).collect();
    let puts = futures::stream::iter(keys.iter().map(Ok));
    puts.try_for_each_concurrent(16, |key| store.put(key, "")).await.unwrap();
    assert_eq!(visible(store).await, keys);
}

async fn reads_follow_seeks(store: &Store) {
    let bytes = noise(4 << 20);
    store.put("a", bytes.clone()).await.unwrap();
    let mut reader = store.open("a").await.unwrap();
    let check = move || {
        for offset in [0, 0, 500_000, bytes.len() - 1000, 17, 3 << 20] {
            let mut piece = [0; 1000];
            reader.seek(SeekFrom::Start(offset as u64)).unwrap();
            reader.read_exact(&mut piece).unwrap();
            assert_eq!(piece, bytes[offset..][..1000]);
        }
        assert_eq!(reader.seek(SeekFrom::End(5)).unwrap(), bytes.len() as u64 + 5);
        assert_eq!(reader.read(&mut [0]).unwrap(), 0);
    };
    spawn_blocking(check).await.unwrap();
}

async fn only_the_version_that_was_read_is_deleted(store: &Store) {
    store.put("a", "one").await.unwrap();
    let first = store.open("a").await.unwrap().object().clone();
    store.put("a", "two").await.unwrap();
    assert!(!store.delete_version("a", &first.version).await.unwrap());
    let second = store.list("").try_next().await.unwrap().unwrap();
    assert_eq!(second.version, store.open("a").await.unwrap().object().version);
    for _ in 0..2 {
        assert!(store.delete_version("a", &second.version).await.unwrap());
    }
    assert!(visible(store).await.is_empty());
}

async fn a_file_is_unseen_until_published_and_publishing_can_be_repeated(store: &Store) {
    let large = noise(10 << 20);
    let files = [
        stage(store, file_name("y=1/m=2", "t", "1-0"), &large).await,
        stage(store, file_name("", "t", "1-1"), b"").await,
    ];
    assert!(visible(store).await.is_empty());
    let stored: Vec<Staged> = serde_json::from_value(serde_json::to_value(&files).unwrap()).unwrap();
    store.publish(&stored[..1]).await.unwrap();
    for _ in 0..2 {
        store.publish(&stored).await.unwrap();
    }
    store.discard(&stored).await.unwrap();
    assert_eq!(visible(store).await, ["out-t-1-1.gz", "y=1/m=2/out-t-1-0.gz"]);
    assert!(content(store, "y=1/m=2/out-t-1-0.gz").await == large);
}

async fn publishing_never_overwrites(store: &Store) {
    let file = stage(store, file_name("", "t", "1-0"), b"ours").await;
    store.put("out-t-1-0.gz", "mine").await.unwrap();
    assert!(store.publish(&[file]).await.unwrap_err().message.contains("another file has that name"));
    assert_eq!(content(store, "out-t-1-0.gz").await, b"mine");
}

async fn a_discarded_file_cannot_be_published(store: &Store) {
    let files = [stage(store, file_name("", "t", "1-0"), b"x").await];
    for _ in 0..2 {
        store.discard(&files).await.unwrap();
    }
    assert!(store.publish(&files).await.unwrap_err().message.contains("neither staged nor published"));
}

async fn a_sweep_takes_only_earlier_attempts_of_its_tag(store: &Store) {
    store.sweep("job-1", 10).await.unwrap();
    let published = stage(store, file_name("", "job-1", "1-0"), b"x").await;
    store.publish(&[published]).await.unwrap();
    let stale = stage(store, file_name("deep/down", "job-1", "9-0"), b"x").await;
    let current = stage(store, file_name("", "job-1", "10-0"), b"x").await;
    let other = stage(store, file_name("", "job-12", "1-0"), b"x").await;
    store.sweep("job-1", 10).await.unwrap();
    assert!(store.publish(&[stale]).await.is_err());
    store.publish(&[current, other]).await.unwrap();
    assert_eq!(visible(store).await, ["out-job-1-1-0.gz", "out-job-1-10-0.gz", "out-job-12-1-0.gz"]);
}

async fn nothing_is_written_outside_the_root(store: &Store) {
    for folder in ["..", "a/../..", "/abs", "a//b", "a\0"] {
        let error = inner(try_stage(store, file_name(folder, "t", "1-0"), b"x").await.unwrap_err());
        assert_eq!(error.kind, ErrorKind::Permanent, "{folder}");
        assert!(store.put(&format!("{folder}/a"), "x").await.is_err());
        assert!(store.delete_prefix(folder).await.is_err());
    }
    assert!(try_stage(store, FileName { prefix: "../up", ..file_name("", "t", "1-0") }, b"x").await.is_err());
    assert!(store.delete_prefix("").await.is_err());
}

#[test]
fn staged_files_keep_their_stored_form() {
    for text in [
        r#"{"type":"file","root":"/lake/","hidden":".trawl-t-1-0.gz.tmp","key":"a/t-1-0.gz"}"#,
        r#"{"type":"s3","bucket":"b","key":"a/t-1-0.gz","uploadId":"u","mark":"m","parts":["e"]}"#,
    ] {
        assert_eq!(serde_json::to_string(&serde_json::from_str::<Staged>(text).unwrap()).unwrap(), text);
    }
}
