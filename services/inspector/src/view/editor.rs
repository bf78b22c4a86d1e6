//! The JSON editor: a text area over numbered lines, on which problems are marked.
//!
//! The text is never parsed in the browser, whose numbers would round an integer beyond 2^53.

use std::collections::HashMap;

use maud::{Html, html};
use serde_json::Value;
use serde_json::value::RawValue;
use tonic::Status;
use tonic_types::{FieldViolation, StatusExt};

use super::Notice;

/// `refusal` is what the server said of this text.
pub fn editor(label: &str, text: &str, refusal: Option<&Status>, is_editable: bool) -> Html {
    let marks = refusal.map_or_default(|refusal| marks(text, refusal));
    html! {
        @if let Some(refusal) = refusal { (Notice::bad(refusal.message())) }
        div.editor {
            ol aria-hidden="true" {
                @for line in 1..=text.split('\n').count() {
                    @if let Some(problem) = marks.get(&line) { li.marked { span { (problem) } } } @else { li {} }
                }
            }
            textarea name="json" aria-label=(label) wrap="off" spellcheck="false" readonly[!is_editable] {
                // A browser drops the first line break.
                "\n" (text)
            }
        }
    }
}

/// JSON over several lines, with every digit of its numbers.
pub fn pretty(json: &str) -> String {
    serde_json::from_str::<Value>(json).map_or_else(|_| json.into(), |value| format!("{value:#}"))
}

/// A refusal's problems, by line.
fn marks(text: &str, refusal: &Status) -> HashMap<usize, String> {
    if let Err(fault) = serde_json::from_str::<&RawValue>(text) {
        return HashMap::from([(fault.line(), fault.to_string())]);
    }
    let violations = refusal.get_details_bad_request().into_iter().flat_map(|details| details.field_violations);
    let mark = |FieldViolation { field, description, .. }| {
        // The object is named for those who cannot see it.
        let problem = description.rsplit_once(" (in ").map_or(description.as_str(), |(problem, _)| problem);
        (line_of(text, &field), format!("{}: {problem}", field.rsplit('.').next().unwrap_or_default()))
    };
    violations.map(mark).collect()
}

/// The line of the value at a path such as `rules[2].type`, or else of the nearest one around it.
fn line_of(text: &str, path: &str) -> usize {
    let mut value = text.trim_start();
    for step in path.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
        let member =
            serde_json::from_str::<HashMap<String, &RawValue>>(value).ok().and_then(|mut all| all.remove(step));
        let item = || serde_json::from_str::<Vec<&RawValue>>(value).ok()?.get(step.parse::<usize>().ok()?).copied();
        let Some(inner) = member.or_else(item) else { break };
        value = inner.get();
    }
    let offset = text.substr_range(value).map_or(0, |range| range.start);
    text[..offset].matches('\n').count() + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_problem_is_marked_on_its_own_line_or_on_that_of_the_object_that_lacks_it() {
        let text = "{\n\"type\": 1,\n\"rules\": [\n{\"type\": 2},\n{\n\"type\": 3}]}";
        let lines = ["", "type", "rules[0].type", "rules[1].type", "rules[1].name", "rules[9]"];
        assert_eq!(lines.map(|path| line_of(text, path)), [1, 2, 4, 6, 5, 3]);
    }

    #[test]
    fn broken_json_is_marked_where_it_breaks() {
        assert!(marks("{\n\"a\": 1\n\"b\": 2}", &Status::invalid_argument(""))[&3].starts_with("expected `,`"));
    }
}
