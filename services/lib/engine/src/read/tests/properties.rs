//! Seeded properties: records depend on neither chunking nor stopping and resuming.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::read::breaker::{Ending, Input, write_compact};

/// A rule, a start for its files, and whole events with their line breaks.
struct Kind {
    rules: Rules,
    start: &'static str,
    events: &'static [&'static str],
}

const SCRAPS: &[&str] =
    &["\n", "\r", " ", "\t", "\"", "\\", ",", "{", "}", "[", "]", "🐟", "\u{a0}", "1.", "tr", "#", "a"];

static KINDS: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    let text: &[&str] =
        &["2024-06-12T14:23:01Z é\n", "2024-06-12T14:23:02Z b\r\n\tat 🐟\r\n", "2024-06-12 14:23:03\r\r"];
    let documents: &[&str] = &[
        "{\"a\":[1,{\"b\":\"]\\\"\"}],\"p\":1}\n",
        "{\n \"p\": 2,\n \"a\": [\n  { \"é\": 1.5e3 }, true\n ]\n}\n",
        "{\"a\":null}\r\n",
        "{\"other\":\"\\u00e9\"}\n",
    ];
    let kind = |settings, start, events| Kind { rules: rule(settings), start, events };
    vec![
        kind(json!({}), "", text),
        kind(json!({"eventBreakerRegex": r"/[\n\r]+/", "maxEventBytes": 9}), "", text),
        kind(json!({"eventBreakerRegex": r"/[\n\r]+(?=\d{4}-)/"}), "", text),
        kind(json!({"eventBreakerRegex": "/(?=2024)/", "maxEventBytes": 30}), "", text),
        kind(json!({"type": "timestamp"}), "", text),
        kind(json!({"type": "header"}), "#fields\ta\tb\n", &["1\t-\n", "#fields\tc\n2\r\n", "#note\n"]),
        kind(
            json!({"type": "csv"}),
            "\u{feff}Title;\r\na;\"b;\"\r\n1;2\r\n",
            &["1;\"x\r\ny\"\r\n", ";\n", "é;\"\"\"\";3\n"],
        ),
        kind(json!({"type": "json"}), "", documents),
        kind(json!({"type": "json"}), "[\n{\"a\":1}", &[",\n{\"b\": [2]}", ",{\"c\":\"\\\\\"}\n"]),
        kind(json!({"type": "json_array"}), "[1, {\"a\": 2}]\n", documents),
        kind(json!({"type": "json_array", "jsonArrayField": "a"}), "", documents),
        kind(json!({"type": "json_array", "jsonArrayField": "a", "parentFieldsToCopy": ["p"]}), "", documents),
    ]
});

/// Shows the breaker its text in pieces of the given lengths, and then the rest.
fn break_in_pieces(rules: &Rules, text: &[u8], lengths: &[usize]) -> Vec<(Vec<u8>, String)> {
    let mut breaker = rules.choose(&Map::new(), b"").1;
    let (mut found, mut used, mut shown) = (Vec::new(), 0, 0);
    for length in lengths.iter().copied().map(Some).chain([None]) {
        shown = length.map_or(text.len(), |length| text.len().min(shown + length));
        let ending = if length.is_some() { Ending::Open } else { Ending::Closed };
        loop {
            let text = &text[used..shown];
            let Ok(batch) = breaker.run(&Input { offset: used as u64, ending, lookahead: 48, ..Input::whole(text) })
            else {
                return [found, vec![(Vec::new(), "failed".into())]].concat();
            };
            let names =
                if let Layout::Columns(columns) = breaker.layout() { columns.names().join(",") } else { String::new() };
            for (index, record) in batch.records.iter().enumerate() {
                let about = format!("{names} {:?} {}", batch.parent, batch.spaced.contains(&index));
                found.push((text[record.start as usize..record.end as usize].to_vec(), about));
            }
            used += batch.used;
            if !batch.paused {
                break;
            }
        }
    }
    found
}

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

fn picks(most: usize) -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(0..1000_usize, 1..most)
}

proptest! {
    #![proptest_config(config(32))]

    #[test]
    fn breakers_do_not_depend_on_chunking(picks in picks(40), lengths in prop::collection::vec(1..12_usize, 80)) {
        for kind in KINDS.iter() {
            let piece = |&n: &usize| if n % 3 == 0 { SCRAPS[n % SCRAPS.len()] } else { kind.events[n / 3 % kind.events.len()] };
            let mess: String = picks.iter().map(piece).collect();
            let text = [kind.start, &mess].concat();
            let whole = break_in_pieces(&kind.rules, text.as_bytes(), &[]);
            prop_assert!(break_in_pieces(&kind.rules, text.as_bytes(), &lengths) == whole, "{:?}", text);
        }
    }

    #[test]
    fn appending_whole_events_gives_the_same_records(picks in picks(12), step in 1..9_usize, compressed: bool) {
        for kind in KINDS.iter() {
            let encode = |text: &str| if compressed { gzip(text) } else { text.into() };
            let (mut content, mut position, mut records) = (encode(kind.start), None, Vec::new());
            for n in &picks {
                content.extend(encode(kind.events[n % kind.events.len()]));
                let outcome = attempt(&kind.rules, File { step, ..File::new(&content) }.body(), position.as_ref(), true);
                prop_assert!(outcome.error.is_none() && !outcome.reader().restarted());
                position = outcome.end().cloned().or(position);
                records.extend(outcome.records);
            }
            prop_assert_eq!(records, follow(&kind.rules, &content, None).records);
        }
    }

    #[test]
    fn stopping_anywhere_and_resuming_gives_the_same_records(picks in picks(30), stop in 0.0..1.0) {
        for kind in KINDS.iter() {
            let events = picks.iter().map(|n| kind.events[n % kind.events.len()]);
            let text: String = [kind.start].into_iter().chain(events).collect();
            let whole = follow(&kind.rules, &text, None);
            let failing = File { fails_at: (text.len() as f64 * stop) as u64, ..File::new(&text) };
            let cut = attempt(&kind.rules, failing.body(), None, true);
            prop_assert_eq!(&cut.records[..], &whole.records[..cut.records.len()]);
            for end in cut.ends.iter().chain(&whole.ends) {
                let rest = follow(&kind.rules, &text, Some(end));
                prop_assert_eq!(&rest.records[..], &whole.records[end.records() as usize..]);
            }
        }
    }

    #[test]
    fn elements_and_their_compact_form_agree_with_a_parser(texts in prop::collection::vec(r#"[\\"\[\]{} ,é]{0,150}"#, 1..6)) {
        let elements: Vec<Value> = texts.iter().map(|text| json!({text: [text, {"n": 1}]})).chain([json!(texts[0])]).collect();
        let indented = serde_json::to_string_pretty(&elements).unwrap();
        let outcome = read(&of_type("json_array"), &indented);
        prop_assert_eq!(outcome.raws(), elements.iter().map(Value::to_string).collect::<Vec<_>>());
        let mut compact = Vec::new();
        write_compact(indented.as_bytes(), &mut compact);
        prop_assert_eq!(compact, serde_json::to_vec(&elements).unwrap());
    }
}
