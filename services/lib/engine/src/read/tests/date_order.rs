//! Dates such as `06/12/2024`, which one stream writes in one order.

use jiff::Timestamp;

use super::*;

/// What came of dating a stream.
#[derive(Default)]
struct Dated {
    /// Each event's month and day.
    days: Vec<String>,
    warnings: Vec<String>,
    ends: Vec<Position>,
    error: Option<ReadError>,
}

fn date_body(rules: &Rules, body: Body, written: &str, resume: Option<&Position>) -> Dated {
    let written_ms = format!("{written}T12:00Z").parse::<Timestamp>().unwrap().as_millisecond();
    let open = Open { body, scope: &Map::new(), resume, may_grow: false };
    let (mut reader, mut dated) = (Reader::open(rules, open).unwrap().written_near(Some(written_ms)), Dated::default());
    while let Ok(Some(chunk)) = reader.next_chunk().map_err(|error| dated.error = Some(error)) {
        let clock = Clock { now_ms: written_ms, reference_ms: written_ms };
        let times = chunk.raws().filter_map(|raw| time_of(&chunk, raw, &clock));
        dated.days.extend(times.map(|ms| Timestamp::from_millisecond(ms).unwrap().strftime("%b %d").to_string()));
        dated.ends.push(serde_json::from_value(json!(chunk.end)).unwrap());
    }
    Dated { warnings: reader.take_warnings(), ..dated }
}

fn date(rules: &Rules, content: impl AsRef<[u8]>) -> Dated {
    date_body(rules, File::new(content).body(), "2025-01-20", None)
}

#[test]
fn one_date_decides_for_the_whole_file() {
    let csv = rule(json!({"type": "csv", "timeField": "at"}));
    for (rules, header, row) in [
        (&default_rule(), "banner\n", "@ 14:23:01 up"),
        (&of_type("json"), "", r#"{"born":"25/12/1980 10:00","time":"@ 14:23"}"#),
        (&csv, "born,AT\n", "12/25/1980,@"),
    ] {
        for dates in [
            ["12/06/2024", "13/06/2024", "01/07/2024"],
            ["6/12/2024", "6/13/2024", "7/1/2024"],
            ["12-06-2024", "13-06-2024", "01-07-2024"],
        ] {
            let text = header.to_owned() + &dates.map(|date| row.replace('@', date)).join("\n");
            let dated = date(rules, &text);
            assert_eq!(dated.days, ["Jun 12", "Jun 13", "Jul 01"], "{text}");
            assert!(dated.warnings.is_empty(), "{text}");
        }
    }
}

#[test]
fn the_deciding_date_may_be_many_chunks_away_and_is_remembered() {
    let text = format!("01/06/2024 10:00 {}\n", "x".repeat(1000)).repeat(2500) + "13/06/2024 10:00\n";
    let first = date(&default_rule(), gzip(&text));
    assert!(first.ends.len() > 2 && first.days[..2500].iter().all(|day| day == "Jun 01"));

    let grown = File::new(text + "01/07/2024 10:00\n").body();
    assert_eq!(date_body(&default_rule(), grown, "2025-01-20", first.ends.last()).days, ["Jul 01"]);
}

#[test]
fn a_log_ends_on_the_day_that_it_was_written() {
    let text = "04/06/2024 10:00\n05/06/2024 10:00\n";
    for (written, days) in [("2024-06-05", ["Jun 04", "Jun 05"]), ("2024-05-07", ["Apr 06", "May 06"])] {
        let dated = date_body(&default_rule(), File::new(text).body(), written, None);
        assert!(dated.days == days && dated.warnings.is_empty(), "{written}");
    }
}

#[test]
fn a_file_that_does_not_show_its_order_gets_a_warning_with_the_fix() {
    let text = "06/06/2024 10:00:00\n07/06/2024 10:00:00\n";
    let dated = date(&default_rule(), text);
    assert_eq!(dated.days, ["Jun 06", "Jul 06"]);
    assert!(matches!(&dated.warnings[..], [only] if only.contains("07/06/2024") && only.contains("%d/%m/%Y %H:%M:%S")));

    let fixed = date(&rule(json!({"timestamp": {"type": "format", "format": "%d/%m/%Y %H:%M:%S"}})), text);
    assert!(fixed.days == ["Jun 06", "Jun 07"] && fixed.warnings.is_empty());
    assert!(date(&default_rule(), "06/06/2024 10:00\n").warnings.is_empty());
}

#[test]
fn damage_further_on_keeps_the_events_before_it_and_a_failing_body_decides_nothing() {
    let text = "01/06/2024 10:00\n".repeat(3) + "13/06/2024 10:00\n";
    let cut = date(&default_rule(), [gzip(&text[..34]), b"rubbish, and more of it".to_vec()].concat());
    assert!(cut.days.len() == 1 && matches!(cut.error, Some(ReadError::Corrupt(_))));
    let failed = date_body(&default_rule(), File { fails_at: 40, ..File::new(&text) }.body(), "2025-01-20", None);
    assert!(failed.days.is_empty() && matches!(failed.error, Some(ReadError::Io(_))));
}
