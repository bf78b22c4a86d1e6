//! Turns the value of a `partitionExpr`, which event data may control, into a harmless relative path.

use std::fmt::Write;

use xxhash_rust::xxh3::xxh3_64;

/// File systems allow 255 bytes a name, and S3 1,024 a key, prefix and file name included.
const MAX_COMPONENT_BYTES: usize = 200;
const MAX_PATH_BYTES: usize = 600;

/// A path that stays under the destination's root, in folders that readers do not skip.
pub(crate) fn safe_path(value: &str) -> String {
    let components = value.split('/').filter(|component| !matches!(*component, "" | "."));
    let components: Vec<String> = components.map(|name| shorten(escape(name), MAX_COMPONENT_BYTES)).collect();
    let path = components.join("/");
    if path.len() <= MAX_PATH_BYTES {
        return path;
    }
    // The cut may lengthen the last component that it leaves.
    let path = shorten(path, MAX_PATH_BYTES);
    let (folders, last) = path.rsplit_once('/').unwrap_or(("", &path));
    format!("{folders}/{}", shorten(last.to_owned(), MAX_COMPONENT_BYTES))
}

/// Percent-encodes what would hide the folder, lead elsewhere or be refused.
fn escape(component: &str) -> String {
    let mut escaped = String::new();
    for (index, character) in component.char_indices() {
        if character.is_control() || character == '\\' || (index == 0 && matches!(character, '.' | '_')) {
            character.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| _ = write!(escaped, "%{byte:02X}"));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Cuts long text, and ends it with a hash so that different values stay apart.
fn shorten(text: String, limit: usize) -> String {
    if text.len() <= limit {
        return text;
    }
    let suffix = format!("-{:016x}", xxh3_64(text.as_bytes()));
    format!("{}{suffix}", &text[..text.floor_char_boundary(limit - suffix.len())])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::tests::seeded;

    #[test]
    fn ordinary_values_are_left_alone() {
        for path in ["", "2024/06/12", "host=web-1.example/región 2"] {
            assert_eq!(safe_path(path), path);
        }
    }

    #[test]
    fn a_value_cannot_leave_the_root_or_hide() {
        assert_eq!(safe_path("../../etc"), "%2E./%2E./etc");
        assert_eq!(safe_path("/a//./b/"), "a/b");
        assert_eq!(safe_path("_tmp/.git/a\0b\\c"), "%5Ftmp/%2Egit/a%00b%5Cc");
    }

    #[test]
    fn long_values_stay_apart() {
        let long = "é".repeat(500);
        assert_ne!(safe_path(&format!("{long}a")), safe_path(&format!("{long}b")));
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_value_gives_visible_components_of_legal_length(value in r"([./_\\\x00é]{0,4}|[aé]{90,210}|/){0,24}") {
            let path = safe_path(&value);
            prop_assert!(path.len() <= MAX_PATH_BYTES && !path.contains(['\0', '\\']));
            for component in path.split('/').filter(|_| !path.is_empty()) {
                prop_assert!((1..=MAX_COMPONENT_BYTES).contains(&component.len()) && !component.starts_with(['.', '_']));
            }
        }
    }
}
