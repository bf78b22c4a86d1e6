//! Compression, encodings and failing bodies.

use super::*;

#[test]
fn every_gzip_member_is_read_and_zero_padding_ignored() {
    let (first, second) = (numbered_lines(0..1500), numbered_lines(1500..1502));
    let content = [gzip(&first), gzip(""), vec![0; 3], gzip(&second), vec![0; 700]].concat();
    for step in [usize::MAX, 5] {
        let outcome = attempt(&of_type("json"), File { step, ..File::new(&content) }.body(), None, false);
        assert!(outcome.error.is_none() && outcome.raws() == (first.clone() + &second).lines().collect::<Vec<_>>());
        assert_eq!(outcome.reader().bytes_read(), content.len() as u64);
    }
}

#[test]
fn every_zstd_frame_is_read() {
    let content = ["a\n", "b"].map(|text| zstd::encode_all(text.as_bytes(), 1).unwrap()).concat();
    assert_eq!(read(&default_rule(), &content).raws(), ["a", "b"]);
    assert!(read_damaged(&default_rule(), &content[..content.len() - 1]).corruption().contains("zstd"));
}

#[test]
fn compression_inside_compression_is_undone_up_to_a_limit() {
    let text = numbered_lines(0..1500);
    let mixed = gzip(zstd::encode_all(&gzip(&text)[..], 1).unwrap());
    for content in [gzip(gzip(&text)), gzip(&mixed)] {
        assert!(read(&of_type("json"), content).raws().into_iter().eq(text.lines()));
    }
    assert!(read_damaged(&of_type("json"), gzip(gzip(&mixed))).corruption().contains("more than 4 times"));
}

#[test]
fn empty_and_tiny_files_are_text() {
    assert!(read(&default_rule(), "").records.is_empty() && read(&default_rule(), gzip("")).records.is_empty());
    assert_eq!(read(&default_rule(), b"\x1f").raws(), ["\x1f"]);
    assert_eq!(read(&default_rule(), "PAR1 is up").raws(), ["PAR1 is up"]);
}

#[test]
fn truncated_gzip_gives_its_whole_events_and_then_fails() {
    let text = numbered_lines(0..100);
    let content = gzip(&text);
    let outcome = read_damaged(&of_type("json"), &content[..content.len() / 2]);
    assert!(outcome.corruption().contains("truncated") && outcome.records.len() > 10);
    assert!(outcome.raws().into_iter().eq(text.lines().take(outcome.records.len())));
    for length in [2, 9, content.len() - 1] {
        assert!(read_damaged(&of_type("json"), &content[..length]).corruption().contains("truncated"));
    }
}

#[test]
fn a_bad_checksum_and_trailing_rubbish_are_corruption() {
    let mut content = gzip("a\n");
    assert!(read_damaged(&default_rule(), [&content[..], b"some rubbish here"].concat()).corruption().contains("gzip"));
    let checksum = content.len() - 8;
    content[checksum] ^= 1;
    assert!(read_damaged(&default_rule(), content).corruption().contains("checksum"));
}

#[test]
fn an_error_of_the_body_comes_back_untouched_and_the_cut_tail_is_no_event() {
    let text = numbered_lines(0..300);
    for content in [text.clone().into_bytes(), gzip(&text), zstd::encode_all(text.as_bytes(), 1).unwrap()] {
        let file = File { fails_at: content.len() as u64 * 3 / 4, ..File::new(content) };
        let outcome = attempt(&of_type("json"), file.body(), None, false);
        let Some(ReadError::Io(error)) = &outcome.error else { panic!("{:?}", outcome.error) };
        assert_eq!((error.kind(), error.to_string().as_str()), (io::ErrorKind::ConnectionReset, "cut off"));
        assert!(!outcome.records.is_empty() && outcome.raws().into_iter().eq(text.lines().take(outcome.records.len())));
    }
}

#[test]
fn a_byte_order_mark_wins_over_the_encoding() {
    let latin = rules_with(json!([{}]), json!({"encoding": "latin1"}), json!({}));
    assert_eq!(read(&latin, b"caf\xe9\n").raws(), ["café"]);
    assert_eq!(read(&latin, "\u{feff}café\n").raws(), ["café"]);
    assert_eq!(read(&latin, gzip(utf16("\u{feff}café\r\n🐟"))).raws(), ["café", "🐟"]);
}

#[test]
fn invalid_bytes_lose_no_event() {
    assert_eq!(read(&default_rule(), b"a\xff\nb\n\xf0\x9f").raws(), ["a\u{fffd}", "b", "\u{fffd}"]);
}

#[test]
fn other_compression_is_named_rather_than_broken_as_text() {
    for (content, name) in [(&b"PK\x03\x04\x14\0"[..], "zip"), (b"BZh91AY&SY\x1d", "bzip2"), (b"\xFD7zXZ\0\0", "xz")] {
        let outcome = read_damaged(&default_rule(), content);
        assert!(outcome.records.is_empty() && outcome.corruption().contains(name));
    }
    let tar = gzip([&b"a.log"[..], &[0; 252], b"ustar\x0000", &[0; 247], b"up\n"].concat());
    assert!(read_damaged(&default_rule(), tar).corruption().contains("tar"));
    assert_eq!(read(&default_rule(), "BZh\nPK").raws(), ["BZh", "PK"]);
}
