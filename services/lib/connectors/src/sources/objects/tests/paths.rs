//! Path tokens, without any storage.

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

fn selector_of(path: &str) -> Selector {
    let template = parse_path(path, &Env::default()).unwrap();
    let (extractors, rule_fields) = (Vec::new(), Vec::new());
    Selector { template, extractors, range: TimeRange::default(), filter: None, rule_fields, env: Env::default() }
}

fn capture(template: &str, path: &str) -> Option<Captures> {
    selector_of(template).capture_path(path, &Warnings::default())
}

/// Whether a walk would get as far as the file, and take it.
fn reaches(selector: &Selector, path: &str) -> bool {
    let names: Vec<_> = path.split('/').collect();
    let mut captures = Captures::default();
    for (depth, name) in names.iter().enumerate().take(selector.template.segments.len()) {
        captures = selector.capture(depth, name, &captures, &Warnings::default()).expect("the name fits");
        if depth + 1 < names.len() && !selector.wants_folder(depth, &captures) {
            return false;
        }
    }
    selector.wants_file(path, &captures)
}

#[test]
fn time_tokens_give_the_narrowest_sure_period() {
    const HOUR: i64 = 3_600_000;
    for (template, path, start, length) in [
        ("${_time:%Y}/${_time:%m}/${_time:%d}/", "2024/06/12/a", "2024-06-12T00:00Z", 24 * HOUR),
        ("${_time: year=%Y}/${_time:month=%m}/", "year=2024/month=2/a", "2024-02-01T00:00Z", 29 * 24 * HOUR),
        ("${_time:%Y/%m/%d}/${_time:%H}${_time:%M}-${rest}", "2024/06/12/1405-x.gz", "2024-06-12T14:05Z", 60_000),
        ("${*}-${_time:%y}/${*}-${_time:%j}/", "hjhh-24/ag-366/a", "2024-12-31T00:00Z", 24 * HOUR),
        ("${_time:%d-%b-%Y}", "12-JUNE-2024.log", "2024-06-12T00:00Z", 24 * HOUR),
        ("${host}${_time:%Y%m%d%H}.log", "web12024061203.log", "2024-06-12T03:00Z", HOUR),
        ("${_time:%s}", "1718150400.log", "2024-06-12T00:00Z", 1000),
        ("${_time:%Y-%m-%d/%I}/", "2024-06-12/03/a", "2024-06-12T00:00Z", 24 * HOUR),
        ("${_time:%Y}/${_time:%d}/", "2023/12/a", "2023-01-01T00:00Z", 365 * 24 * HOUR),
    ] {
        let period = capture(template, path).unwrap().date.period();
        assert_eq!(period, Some(ms(start)..ms(start) + length), "{template}");
    }
    assert_eq!(capture("${_time:%m}/${_time:%d}/", "06/12/a").unwrap().date.period(), None);
    assert_eq!(capture("${_time:%Y-%m-%d}/", "2023-02-30/a").unwrap().date.period(), None);
}

#[test]
fn names_that_do_not_fit_are_refused() {
    for (template, path) in
        [("${_time:%Y}/", "2024-old/a"), ("${_time:%Y-%m}", "2024-13"), ("app.${n}", "appX1"), ("*.log", "a.log.gz")]
    {
        assert!(capture(template, path).is_none(), "{template}");
    }
}

#[test]
fn a_mistyped_token_is_explained() {
    for (path, hint) in [("/a/${host", "no `}`"), ("/${time:%Y}", "no token"), ("/${_time:%Q}", "%Y %y")] {
        assert!(parse_path(path, &Env::default()).unwrap_err().contains(hint), "{path}");
    }
}

#[test]
fn a_variable_in_a_path_stays_text() {
    let env = Env::new(Map::from_iter([("dir".into(), "a*/${b}".into())]), Map::new(), jiff::tz::TimeZone::UTC);
    for path in ["/${C.vars.dir}/${host}/", "`/${C.vars.dir}/${host}/`", "/${'a*/${b}'}/${host}/"] {
        let template = parse_path(path, &env).unwrap();
        assert_eq!((template.base.as_str(), template.segments.len()), ("/a*/${b}/", 1));
    }
}

#[test]
fn a_value_for_a_placeholder_stays_text() {
    for value in ["a*/${C.vars.x}/${host}", "'a' + 1", "`a`", "C.vars.x", "\"a\""] {
        let body = json!({"id": "test", "collector": {"type": "filesystem", "conf": {"path": "<Folder|Where>"}}});
        let mut objects = [trawl_model::Object::from_value("test", body).unwrap()];
        trawl_model::placeholder::fill(&mut objects, &[("Folder".into(), value.into())].into());
        Catalog::ready(&objects).unwrap();
        let path = objects[0].body["collector"]["conf"]["path"].as_str().unwrap();
        assert_eq!(parse_path(path, &Env::default()).unwrap().base, value);
    }
}

#[test]
fn a_folder_is_not_pruned_by_a_field_that_can_still_change() {
    let filter = Some(Expr::compile("host == 'b'").unwrap());
    let plain = || Selector { filter: filter.clone(), ..selector_of("${host}/${file}") };
    assert!(!reaches(&plain(), "a/b"));
    let extractors = vec![("file".into(), Expr::compile("{host: value}").unwrap())];
    assert!(reaches(&Selector { extractors, ..plain() }, "a/b"));
    assert!(reaches(&Selector { rule_fields: vec!["host".into()], ..plain() }, "a/b"));
}

/// A piece of a template, and the `strftime` format that writes it, where `@` is the host.
const PIECES: [(&str, &str); 16] = [
    ("${_time:%Y}", "%Y"),
    ("${_time:%y}", "%y"),
    ("${_time:%m}", "%m"),
    ("${_time:m=%m}", "m=%-m"),
    ("${_time:%B}", "%B"),
    ("${_time:%d}", "%d"),
    ("${_time:%j}", "%j"),
    ("${_time:%Y%m%d}", "%Y%m%d"),
    ("${_time:%Y/%b/%e}", "%Y/%b/%e"),
    ("${_time:%H}", "%H"),
    ("${_time:%I}", "%I"),
    ("${_time:%s}", "%s"),
    ("${_time:%H}${_time:%M}", "%H%M"),
    ("${_time:%S}", "%S"),
    ("h=${host}", "h=@"),
    ("x${*}", "xyz"),
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn pruning_never_drops_the_file_of_a_wanted_event(
        pieces in prop::collection::vec((select(&PIECES[..]), select(&["/", "/", "_"][..])), 1..6),
        time in 100_000_000_000..3_000_000_000_000_i64,
        (before, after) in (select(&[0, 1, 86_400_000][..]), select(&[1, 1000, 86_400_000][..])),
        host in "[a-z][a-z0-9.]{0,5}",
    ) {
        let template: String = pieces.iter().flat_map(|(piece, end)| [piece.0, end]).collect();
        let format: String = pieces.iter().flat_map(|(piece, end)| [piece.1, end]).collect();
        let path = Timestamp::from_millisecond(time).unwrap().strftime(&format).to_string().replace('@', &host);
        let selector = Selector {
            range: TimeRange { earliest_ms: Some(time - before), latest_ms: Some(time + after) },
            filter: Some(Expr::compile(&format!("host == '{host}' && status > 499 && source.endsWith('.log')")).unwrap()),
            ..selector_of(&format!("{template}a.log"))
        };
        let path = format!("{path}a.log");
        prop_assert!(reaches(&selector, &path), "{template} dropped {path}");
    }

    #[test]
    fn an_hour_is_reached_exactly_when_it_overlaps_the_range(hour in 0..800_000_i64, from in -3..3_i64, length in 1..4_i64) {
        const HALF_HOUR: i64 = 1_800_000;
        let start = hour * 2 * HALF_HOUR;
        let range = TimeRange { earliest_ms: Some(start + from * HALF_HOUR), latest_ms: Some(start + (from + length) * HALF_HOUR) };
        let path = Timestamp::from_millisecond(start).unwrap().strftime("%Y/%m/%d/%H/a").to_string();
        let selector = Selector { range, ..selector_of("${_time:%Y/%m/%d/%H}/") };
        prop_assert_eq!(reaches(&selector, &path), from < 2 && from + length > 0);
    }

    #[test]
    fn any_path_is_parsed_or_refused(parts in prop::collection::vec(select(&["${", "}", "_time:", "%", "Y", "-", "/", "*", "é", "(", "'"][..]), 0..10)) {
        if let Ok(template) = parse_path(&parts.concat(), &Env::default()) {
            prop_assert!(template.segments.is_empty() || template.base.is_empty() || template.base.ends_with('/'));
        }
    }
}
