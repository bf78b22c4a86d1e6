//! Finds named values, such as cursors, totals and tokens, in a response of any size.

use std::io::BufRead;

use serde_json::Value;
use trawl_expr::Map;

use super::json_walk::{Walk, WalkError};

const MAX_VALUE_BYTES: usize = 1 << 20;
/// Objects nested deeper than this are passed over like arrays.
const MAX_DEPTH: usize = 64;

/// The value of each name that the JSON holds. Anything but JSON holds none.
///
/// A name is a dotted path, or else the shallowest key outside arrays that is, or ends in, the name.
/// Of several documents the last one wins, since streams put their cursor in a closing line.
pub(crate) fn find(input: impl BufRead, names: &[String]) -> Result<Map, WalkError> {
    let mut search =
        Search { walk: Walk::new(input), names, best: vec![None; names.len()], path: String::new(), document: 0 };
    search.documents()?;
    Ok(names.iter().zip(search.best).filter_map(|(name, best)| Some((name.clone(), best?.value))).collect())
}

/// The lengths of the arrays that stand outside other arrays, or `None` if this is not one JSON document.
pub(crate) fn array_lengths(input: impl BufRead) -> Option<Vec<u64>> {
    fn measure(walk: &mut Walk<impl BufRead>, depth: usize, lengths: &mut Vec<u64>) -> Result<(), WalkError> {
        if walk.eat(b'[')? {
            let mut length = 0;
            while walk.next_element()? {
                walk.skip()?;
                length += 1;
            }
            if let Err(place) = lengths.binary_search(&length) {
                lengths.insert(place, length);
            }
        } else if depth < MAX_DEPTH && walk.eat(b'{')? {
            while walk.next_key()?.is_some() {
                measure(walk, depth + 1, lengths)?;
            }
        } else {
            walk.skip()?;
        }
        Ok(())
    }

    let (mut walk, mut lengths) = (Walk::new(input), Vec::new());
    matches!(walk.peek().ok()??, b'{' | b'[').then_some(())?;
    measure(&mut walk, 0, &mut lengths).ok()?;
    walk.peek().ok()?.is_none().then_some(lengths)
}

/// How well a key fits a name: less is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Path,
    Key { depth: usize, only_its_end: bool },
}

#[derive(Clone)]
struct Candidate {
    fit: Fit,
    document: u64,
    value: Value,
}

struct Search<'a, R> {
    walk: Walk<R>,
    names: &'a [String],
    best: Vec<Option<Candidate>>,
    /// The keys and indexes down to the current value, each followed by a dot.
    path: String,
    document: u64,
}

impl<R: BufRead> Search<'_, R> {
    fn documents(&mut self) -> Result<(), WalkError> {
        while matches!(self.walk.peek()?, Some(b'{' | b'[')) {
            self.document += 1;
            self.descend(0, false)?;
        }
        Ok(())
    }

    fn descend(&mut self, depth: usize, in_array: bool) -> Result<(), WalkError> {
        let on_a_path = self.names.iter().any(|name| name.starts_with(&self.path));
        if depth < MAX_DEPTH && (on_a_path || !in_array) && self.walk.eat(b'{')? {
            while let Some(key) = self.walk.next_key()? {
                self.member(&key, depth, in_array)?;
            }
        } else if self.indexes_here() && self.walk.eat(b'[')? {
            let mut index = 0u64;
            while self.walk.next_element()? {
                self.member(&index.to_string(), depth, true)?;
                index += 1;
            }
        } else {
            self.walk.skip()?;
        }
        Ok(())
    }

    /// Whether a name goes on from the current path with an index, as `pages.0.next` does.
    fn indexes_here(&self) -> bool {
        let mut rests = self.names.iter().filter_map(|name| name.strip_prefix(&self.path));
        rests.any(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
    }

    fn member(&mut self, key: &str, depth: usize, in_array: bool) -> Result<(), WalkError> {
        let parent = self.path.len();
        self.path.push_str(key);
        let wanted = self.names.iter().any(|name| fit(&self.path, key, name, depth, in_array).is_some());
        if wanted {
            self.keep(key, depth, in_array)?;
        } else {
            self.path.push('.');
            self.descend(depth + 1, in_array)?;
        }
        self.path.truncate(parent);
        Ok(())
    }

    fn keep(&mut self, key: &str, depth: usize, in_array: bool) -> Result<(), WalkError> {
        let fits: Vec<_> = self.names.iter().map(|name| fit(&self.path, key, name, depth, in_array)).collect();
        // An object that merely ends in the name, as `page_info` does for `info`, is searched instead.
        let by_its_end = |fit: &Fit| matches!(fit, Fit::Key { only_its_end: true, .. });
        if fits.iter().flatten().all(by_its_end) && matches!(self.walk.peek()?, Some(b'{' | b'[')) {
            self.path.push('.');
            return self.descend(depth + 1, in_array);
        }

        let value = self.walk.value(MAX_VALUE_BYTES)?;
        for (best, fit) in self.best.iter_mut().zip(fits) {
            let Some(fit) = fit else { continue };
            if best.as_ref().is_none_or(|old| fit < old.fit || (fit == old.fit && old.document < self.document)) {
                *best = Some(Candidate { fit, document: self.document, value: value.clone() });
            }
        }
        if !value.is_object() && !value.is_array() {
            return Ok(());
        }

        // Other names may lie inside the value that was just taken whole.
        let text = value.to_string();
        let mut inner = Search {
            walk: Walk::new(text.as_bytes()),
            names: self.names,
            best: std::mem::take(&mut self.best),
            path: format!("{}.", self.path),
            document: self.document,
        };
        let outcome = inner.descend(depth + 1, in_array);
        self.best = inner.best;
        outcome
    }
}

fn fit(path: &str, key: &str, name: &str, depth: usize, in_array: bool) -> Option<Fit> {
    let before = path.strip_suffix(name)?;
    if before.is_empty() {
        Some(Fit::Path)
    } else if in_array || before.ends_with(char::is_alphanumeric) {
        None
    } else {
        Some(Fit::Key { depth, only_its_end: key.len() > name.len() })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn found(body: &str, name: &str) -> Option<Value> {
        find(body.as_bytes(), &[name.into()]).unwrap().remove(name)
    }

    #[test]
    fn a_name_is_a_path_a_dotted_key_or_the_shallowest_key() {
        for (body, name, expected) in [
            (r#"{"x":{"a":{"b":1}},"a":{"b":2}}"#, "a.b", Some(json!(2))),
            (r#"{"a.b":3}"#, "a.b", Some(json!(3))),
            (r#"{"value":[],"@odata.nextLink":"u"}"#, "odata.nextLink", Some(json!("u"))),
            (r#"{"a":{"b":{"next":1}},"info":{"next":2}}"#, "next", Some(json!(2))),
            (r#"{"meta":{"has_next":true,"next":"c"}}"#, "next", Some(json!("c"))),
            (r#"{"next":null,"info":{"next":2}}"#, "next", Some(Value::Null)),
            (r#"{"results":[{"next":1}],"context":1}"#, "next", None),
            (r#"{"subtext":1}"#, "text", None),
            (r#"{"pages":[{"to":1},{"to":2}]}"#, "pages.1.to", Some(json!(2))),
            (r#"[{"to":1}]"#, "0.to", Some(json!(1))),
            (r#"{"page_cursor":{"cursor":"c"}}"#, "cursor", Some(json!("c"))),
            (r#"{"meta":{"after":["1",2]}}"#, "after", Some(json!(["1", 2]))),
            ("{\"offset\":1}\n{\"offset\":2}\n", "offset", Some(json!(2))),
            ("next,id\n1,2\n", "next", None),
        ] {
            assert_eq!(found(body, name), expected, "{name} in {body}");
        }
    }

    #[test]
    fn a_name_is_found_inside_the_value_of_another() {
        let names = ["paging".to_owned(), "after".to_owned()];
        let values = find(br#"{"paging":{"after":7}}"#.as_slice(), &names).unwrap();
        assert_eq!(Value::Object(values), json!({"paging": {"after": 7}, "after": 7}));
    }

    #[test]
    fn json_that_stops_before_its_cursor_is_an_error_and_not_a_last_page() {
        let outcome = find(br#"{"items":[{"id":1},"#.as_slice(), &["next".into()]);
        assert!(matches!(outcome, Err(WalkError::CutShort)));
    }

    #[test]
    fn deep_nesting_and_huge_values_do_no_harm() {
        let deep = format!(r#"{{"a":{}1{},"next":2}}"#, r#"{"a":"#.repeat(50_000), "}".repeat(50_000));
        assert_eq!(found(&deep, "next"), Some(json!(2)));
        let huge = format!(r#"{{"next":"{}"}}"#, "x".repeat(MAX_VALUE_BYTES));
        assert!(matches!(find(huge.as_bytes(), &["next".into()]), Err(WalkError::TooLarge(_))));
    }

    #[test]
    fn arrays_are_measured_in_a_single_document_only() {
        assert_eq!(array_lengths(br#"{"errors":[],"data":{"rows":[[1,2,3],4]}}"#.as_slice()), Some(vec![0, 2]));
        assert_eq!(array_lengths(b"{}\n{}".as_slice()), None);
        assert_eq!(array_lengths(b"text".as_slice()), None);
    }
}
