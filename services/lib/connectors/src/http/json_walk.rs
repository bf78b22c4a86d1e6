//! Walks JSON of any size in bounded memory, passing over what is not wanted at memory speed.
//!
//! What is passed over is checked only for balance. What is kept is parsed by `serde_json`.

use std::io::{self, BufRead};

use memchr::{memchr_iter, memchr2, memchr3};
use serde_json::Value;

const MAX_KEY_BYTES: usize = 64 << 10;

/// Why a walk stopped.
#[derive(Debug, thiserror::Error)]
pub(crate) enum WalkError {
    #[error("its JSON is cut short")]
    CutShort,
    #[error("it is not valid JSON")]
    Malformed,
    #[error("it holds a value larger than {} KiB", .0 >> 10)]
    TooLarge(usize),
    #[error(transparent)]
    Io(#[from] io::Error),
}

type Result<T> = std::result::Result<T, WalkError>;

/// A position in a stream of JSON documents.
pub(crate) struct Walk<R> {
    input: R,
}

impl<R: BufRead> Walk<R> {
    pub fn new(input: R) -> Self {
        Self { input }
    }

    /// The first byte of the next token, or `None` at the end.
    pub fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            let buffer = self.input.fill_buf()?;
            let blank = buffer.len() - buffer.trim_ascii_start().len();
            let first = buffer.get(blank).copied();
            self.input.consume(blank);
            if first.is_some() || blank == 0 {
                return Ok(first);
            }
        }
    }

    /// Steps over `token` if it comes next. With `{` or `[`, this enters the container.
    pub fn eat(&mut self, token: u8) -> Result<bool> {
        let found = self.peek()?.ok_or(WalkError::CutShort)? == token;
        self.input.consume(found.into());
        Ok(found)
    }

    /// Inside an object: steps to the next member's value and gives its key, or leaves the object.
    pub fn next_key(&mut self) -> Result<Option<String>> {
        self.eat(b',')?;
        if self.eat(b'}')? {
            return Ok(None);
        }
        match self.value(MAX_KEY_BYTES)? {
            Value::String(key) if self.eat(b':')? => Ok(Some(key)),
            _ => Err(WalkError::Malformed),
        }
    }

    /// Inside an array: steps to the next element, or leaves the array.
    pub fn next_element(&mut self) -> Result<bool> {
        self.eat(b',')?;
        Ok(!self.eat(b']')?)
    }

    /// Parses the next value.
    pub fn value(&mut self, limit: usize) -> Result<Value> {
        let mut text = Vec::new();
        self.pass(|piece| {
            if text.len() + piece.len() > limit {
                return Err(WalkError::TooLarge(limit));
            }
            text.extend_from_slice(piece);
            Ok(())
        })?;
        serde_json::from_str(&String::from_utf8_lossy(&text)).map_err(|_| WalkError::Malformed)
    }

    /// Steps over the next value.
    pub fn skip(&mut self) -> Result<()> {
        self.pass(|_| Ok(()))
    }

    fn pass(&mut self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut extent = match self.peek()?.ok_or(WalkError::CutShort)? {
            b'{' => Extent::Container { open: b'{', close: b'}', depth: 0, in_string: false },
            b'[' => Extent::Container { open: b'[', close: b']', depth: 0, in_string: false },
            b'"' => Extent::String { opened: false },
            b'-' | b'0'..=b'9' | b't' | b'f' | b'n' | b'N' | b'I' => Extent::Word,
            _ => return Err(WalkError::Malformed),
        };
        // One, if the last buffer ended in a backslash.
        let mut escaped = 0;
        loop {
            let buffer = self.input.fill_buf()?;
            if buffer.is_empty() {
                return if matches!(extent, Extent::Word) { Ok(()) } else { Err(WalkError::CutShort) };
            }
            let end = extent.find_end(buffer, &mut escaped);
            let length = end.unwrap_or(buffer.len());
            take(&buffer[..length])?;
            self.input.consume(length);
            if end.is_some() {
                return Ok(());
            }
        }
    }
}

/// How the end of a value is recognised, across buffers.
enum Extent {
    Word,
    String { opened: bool },
    Container { open: u8, close: u8, depth: u64, in_string: bool },
}

impl Extent {
    fn find_end(&mut self, buffer: &[u8], escaped: &mut usize) -> Option<usize> {
        let mut at = *escaped;
        match self {
            Self::Word => return buffer.iter().position(|byte| b",]} \t\r\n".contains(byte)),
            Self::String { opened } => {
                while let Some(found) = buffer.get(at..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
                    at += found + 1;
                    if buffer[at - 1] == b'\\' {
                        at += 1;
                    } else if std::mem::replace(opened, true) {
                        return Some(at);
                    }
                }
            }
            // Only this container's own kind of bracket matters, and it is rare. Whether one stands in
            // a string follows from the number of quotes before it, which is counted without stopping.
            Self::Container { open, close, depth, in_string } => {
                while let Some(rest) = buffer.get(at..) {
                    let found = memchr3(*open, *close, b'\\', rest);
                    *in_string ^= memchr_iter(b'"', &rest[..found.unwrap_or(rest.len())]).count() % 2 == 1;
                    let Some(found) = found else { break };
                    at += found + 1;
                    match rest[found] {
                        b'\\' => at += 1,
                        _ if *in_string => {}
                        bracket if bracket == *open => *depth += 1,
                        _ if *depth == 1 => return Some(at),
                        _ => *depth -= 1,
                    }
                }
            }
        }
        *escaped = at.saturating_sub(buffer.len());
        None
    }
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn any_json() -> impl Strategy<Value = Value> {
        let text = r#"[\[\]{}"\\,: aé\n]{0,6}"#;
        let leaf = prop_oneof![Just(Value::Null), any::<i64>().prop_map(Value::from), text.prop_map(Value::from)];
        leaf.prop_recursive(4, 32, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text, inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn values_end_where_they_should_however_the_bytes_arrive(
            skipped in any_json(), kept in any_json(), capacity in 1..40usize,
        ) {
            let text = format!("[ {skipped:#} ,{kept}]");
            let mut walk = Walk::new(BufReader::with_capacity(capacity, text.as_bytes()));
            prop_assert!(walk.eat(b'[')? && walk.next_element()?);
            walk.skip()?;
            prop_assert!(walk.next_element()?);
            prop_assert_eq!(walk.value(1 << 20)?, kept);
            prop_assert!(!walk.next_element()? && walk.peek()?.is_none());
        }

        #[test]
        fn a_container_that_is_cut_anywhere_is_noticed(value in any_json(), cut: prop::sample::Index) {
            let text = format!("[{value}]");
            let outcome = Walk::new(&text.as_bytes()[..cut.index(text.len())]).skip();
            prop_assert!(matches!(outcome, Err(WalkError::CutShort)));
        }
    }
}
