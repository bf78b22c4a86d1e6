//! File names as text, without loss even where they are not UTF-8.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

const ESCAPE: &str = "\u{FFFD}";

/// A path as text. Each byte that is not UTF-8 becomes U+FFFD and two hex digits.
pub fn path_to_text(path: impl AsRef<Path>) -> String {
    let escaped = |bytes: &[u8]| bytes.iter().map(|byte| format!("{ESCAPE}{byte:02X}")).collect::<String>();
    let mut text = String::new();
    for chunk in path.as_ref().as_os_str().as_bytes().utf8_chunks() {
        match chunk.valid() {
            valid if valid.contains(ESCAPE) => text += &valid.replace(ESCAPE, &escaped(ESCAPE.as_bytes())),
            valid => text += valid,
        }
        text += &escaped(chunk.invalid());
    }
    text
}

/// The inverse of [`path_to_text`].
pub fn text_to_path(text: &str) -> PathBuf {
    let mut pieces = text.split(ESCAPE);
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()).filter(|byte| !byte.is_ascii()) {
            Some(byte) => bytes.extend([byte].iter().chain(&piece.as_bytes()[2..])),
            None => bytes.extend(ESCAPE.bytes().chain(piece.bytes())),
        }
    }
    OsString::from_vec(bytes).into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_name_survives_the_trip_through_text(
            pieces in prop::collection::vec(prop::sample::select(
                vec![&b"a"[..], b"E9", b"/", b"\xE9", b"\xEF\xBF", "é".as_bytes(), ESCAPE.as_bytes()]), 0..8)
        ) {
            let path = PathBuf::from(OsString::from_vec(pieces.concat()));
            prop_assert_eq!(text_to_path(&path_to_text(&path)).into_os_string(), path.into_os_string());
        }
    }

    #[test]
    fn an_escape_never_stands_for_a_slash_or_a_dot() {
        let text = "\u{FFFD}2E\u{FFFD}2E\u{FFFD}2Fetc";
        assert_eq!(text_to_path(text), Path::new(text));
    }
}
