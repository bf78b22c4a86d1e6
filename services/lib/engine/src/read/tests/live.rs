//! Bodies that arrive over time.

use std::sync::mpsc::{Sender, channel};

use bytes::Bytes;

use super::*;

fn live(rule: Value, flush_ms: u64, first: &[u8]) -> (Sender<io::Result<Bytes>>, Reader) {
    let rules = rules_with(json!([rule]), json!({}), json!({"staleChannelFlushMs": flush_ms}));
    let (sender, receiver) = channel();
    sender.send(Ok(Bytes::copy_from_slice(first))).unwrap();
    let open = Open { body: Body::Live(receiver), scope: &Map::new(), resume: None, may_grow: false };
    (sender, Reader::open(&rules, open).unwrap())
}

fn next(reader: &mut Reader) -> (Vec<String>, bool) {
    let chunk = reader.next_chunk().unwrap().unwrap();
    (records_of(&chunk).into_iter().map(|record| record.raw).collect(), chunk.idle)
}

#[test]
fn whole_events_come_at_once_and_the_tail_waits() {
    let (sender, mut reader) = live(json!({"type": "json", "condition": "_raw[0] == '{'"}), 3_600_000, b"{}\n{\"a\":");
    assert_eq!(next(&mut reader), (vec!["{}".into()], true));
    sender.send(Ok("1}".into())).unwrap();
    drop(sender);
    assert_eq!(next(&mut reader), (vec!["{\"a\":1}".into()], false));
    assert!(reader.next_chunk().unwrap().is_none());
}

#[test]
fn silence_flushes_the_tail_and_the_stream_goes_on() {
    let (sender, mut reader) = live(json!({}), 10, &gzip("a\n b"));
    assert_eq!(next(&mut reader), (vec!["a\n b".into()], true));
    sender.send(Ok(gzip("c\ncut").into())).unwrap();
    sender.send(Err(io::ErrorKind::TimedOut.into())).unwrap();
    assert_eq!(next(&mut reader), (vec!["c".into()], false));
    assert!(matches!(reader.next_chunk(), Err(ReadError::Io(error)) if error.kind() == io::ErrorKind::TimedOut));
}
