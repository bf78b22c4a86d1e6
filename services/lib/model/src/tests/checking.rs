use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::resolve_secret_sources;

#[test]
fn all_problems_are_reported_at_once_with_the_nearest_names() {
    let conf = json!({"collectUrl": null, "colectUrl": "u", "collectMethod": "pots", "timeout": "soon", "decodeUrl": 3, "pagination": []});
    let top = json!({"shedule": {}, "schedule": {"maxConcurrentRuns": 0, "run": {"logLevel": "loud"}}});
    let mut body = with(rest(conf), top);
    body["collector"]["conf"]["pagination"] = json!({"type": "request_offset", "limit": 2.5});
    assert_errors(
        body,
        &[
            ("collector.conf.colectUrl", "`collectUrl`"),
            ("collector.conf.collectUrl", "is required"),
            ("collector.conf.collectMethod", "`post`"),
            ("collector.conf.timeout", "duration"),
            ("collector.conf.decodeUrl", "true or false"),
            ("collector.conf.pagination.limit", "whole number"),
            ("shedule", "`schedule`"),
            ("schedule.maxConcurrentRuns", "at least 1"),
            ("schedule.run.logLevel", "silly"),
        ],
    );
}

#[test]
fn a_problem_names_its_file_field_and_object() {
    let problems = check(&[object(collector("filesystem", json!({"path": "/", "recurze": true})))]);
    let expected = "error: case.json: collector.conf.recurze: unknown field; the nearest valid name is `recurse` (in Collector `c`)";
    assert_eq!(problems.iter().map(ToString::to_string).collect::<Vec<_>>(), [expected]);
}

#[test]
fn every_little_language_is_compiled() {
    let run =
        json!({"expression": "a ==", "earliest": "-5x", "timestampTimezone": "Mars/Base", "minTaskSize": "1 furlong"});
    let mut body = files(json!({"schedule": {"cronSchedule": "* * * *", "enabled": true, "run": run}}));
    body["collector"] = json!({"type": "filesystem", "encoding": "klingon", "conf": {"path": "/a/${_time:%Q}"}});
    assert_errors(
        body,
        &[
            ("schedule.run.expression", "JavaScript"),
            ("schedule.run.earliest", "units"),
            ("schedule.run.timestampTimezone", "Mars/Base"),
            ("schedule.run.minTaskSize", "size"),
            ("schedule.cronSchedule", "cron"),
            ("collector.encoding", "encoding"),
            ("collector.conf.path", "time codes"),
        ],
    );
    assert_errors(json!({"rules": [{"eventBreakerRegex": "/(/"}]}), &[("rules[0].eventBreakerRegex", "regex")]);
    assert_errors(files(json!({"schedule": {"cronSchedule": "0 0 30 2 *"}})), &[("schedule.cronSchedule", "never")]);
}

#[test]
fn path_tokens_are_checked() {
    let path = |path: &str| collector("filesystem", json!({"path": path}));
    assert_errors(path("/${C.env.X}/${'}'}/${host}/${*}/${_time:year=%Y}/${_time: %m-%d}/"), &[]);
    for bad in ["/${host", "/${}", "/${_time}", "/${host:%Y}"] {
        assert_errors(path(bad), &[("collector.conf.path", "${")]);
    }
}

#[test]
fn what_is_not_built_says_so_once() {
    let unsupported = "does not support";
    assert_errors(json!({"kind": "Destination", "type": "kafka", "topic": "t"}), &[("type", unsupported)]);
    assert_errors(
        json!({"conf": {"functions": [{"id": "geoip", "conf": {"file": "a.mmdb"}}]}}),
        &[("conf.functions[0].id", unsupported)],
    );
    assert_errors(json!({"conf": {"functions": [{"id": "evall"}]}}), &[("conf.functions[0].id", "`eval`")]);
    assert_errors(json!({"databaseType": "oracle", "connectionString": "db/x"}), &[("databaseType", unsupported)]);
}

#[test]
fn a_setting_whose_switch_is_left_out_is_not_silently_ignored() {
    assert_errors(files(json!({"input": {"output": "out"}})), &[("input.output", "set `sendToRoutes` to false")]);
    assert_errors(rest(json!({"token": "t"})), &[("collector.conf.token", "set `authentication` to token")]);
    assert_errors(json!({"rules": [{"jsonArrayField": "a"}]}), &[("rules[0].jsonArrayField", "json_array")]);
    let stated = ready([files(json!({"input": {"output": "absent", "sendToRoutes": true}}))]);
    assert_eq!(stated.collectors["c"].input.output, None);
}

#[test]
fn a_member_of_a_disabled_group_must_be_disabled_itself() {
    let conf = json!({"functions": [{"id": "drop", "groupId": "g"}], "groups": {"g": {"disabled": true}}});
    assert_errors(json!({"conf": conf}), &[("conf.functions[0]", "disabled group")]);
}

#[test]
fn a_collector_that_tracks_state_must_give_an_id() {
    let mut body = files(json!({"schedule": {"run": {"stateTracking": {"enabled": true}}}}));
    assert_errors(body.clone(), &[]);
    body["id"] = json!("");
    assert_errors(body, &[("id", "tracks state")]);
}

#[test]
fn ids_are_unique_within_a_kind() {
    let rules = json!({"id": "c", "rules": []});
    assert_warnings(&objects([files(json!({})), rules.clone()]), &[]);
    assert_lines(&found(&objects([rules.clone(), rules]), Severity::Error), &[("id", "also used in case.json")]);
    let tables = objects([json!({"id": "a", "routes": []}), json!({"id": "b", "routes": []})]);
    assert_lines(&found(&tables, Severity::Error), &[("id", "only one Routes")]);
}

#[test]
fn a_missing_reference_may_be_saved_but_not_run() {
    let unmatched =
        objects([files(json!({"input": {"breakerRulesets": ["okta"]}})), json!({"id": "Okta-API", "rules": []})]);
    assert_warnings(&unmatched, &[("input.breakerRulesets[0]", "the nearest is `Okta-API`")]);
    assert!(Catalog::ready(&unmatched).unwrap_err().to_string().contains("no Ruleset `okta`"));
    let unlinked = objects([rest(json!({"authentication": "hmac"}))]);
    assert_warnings(&unlinked, &[("collector.conf.hmacFunctionId", "required")]);
    assert!(Catalog::ready(&unlinked).is_err());
}

#[test]
fn a_missing_secret_never_stops_a_run() {
    let body = rest(json!({"authentication": "basicSecret", "credentialsSecret": "elsewhere"}));
    assert_warnings(&[object(body.clone())], &[("collector.conf.credentialsSecret", "elsewhere")]);
    assert!(ready([body]).secrets.is_empty());
}

#[test]
fn a_gap_in_the_routes_matters_only_to_a_collector_that_uses_them() {
    let routes = json!({"routes": [{"output": "absent"}]});
    assert!(Catalog::ready(&objects([routes.clone(), files(json!({}))])).is_err());
    assert!(ready([routes, files(json!({"input": {"sendToRoutes": false, "output": "devnull"}}))]).routes.is_some());
}

#[test]
fn a_cursor_that_no_request_uses_is_pointed_out() {
    let paged = |attribute: &str, value: &str| {
        let pagination = json!({"type": "response_body", "attribute": [attribute]});
        [object(rest(json!({"pagination": pagination, "collectRequestParams": [{"name": "after", "value": value}]})))]
    };
    assert_warnings(&paged("meta.cursor", "`${cursor}`"), &[("collector.conf.pagination.attribute", "`meta.cursor`")]);
    assert_warnings(&paged("meta.cursor", "`${meta.cursor}`"), &[]);
    assert_warnings(&paged("@odata.nextLink", "1"), &[]);
}

#[test]
fn likely_mistakes_are_warnings() {
    let params = json!([
        {"name": "a", "value": "`${C.Time.strfime(earliest)}`"}, {"name": "b", "value": "'${latest}'"},
        {"name": "c", "value": "`open"}, {"name": "d", "value": "REDACTED"},
    ]);
    let run =
        json!({"earliest": "-1h", "latest": "-2h", "timestampTimezone": "<ZONE>", "stateTracking": {"enabled": true}});
    let conf = json!({"rejectUnauthorized": false, "collectRequestParams": params});
    let body = with(rest(conf), json!({"schedule": {"cronSchedule": "0 * * * *", "run": run}}));
    assert_warnings(
        &[object(body.clone())],
        &[
            ("collector.conf.rejectUnauthorized", "no effect"),
            ("collector.conf.collectRequestParams[0]", "C.Time.strfime"),
            ("collector.conf.collectRequestParams[1]", "backticks"),
            ("collector.conf.collectRequestParams[2]", "literal text"),
            ("collector.conf.collectRequestParams[3]", "stand-in"),
            ("schedule.enabled", "never runs"),
            ("schedule.run.earliest", "after latest"),
            ("schedule.run.timestampTimezone", "UTC"),
            ("schedule.run.stateTracking", "`state`"),
        ],
    );
    assert_eq!(ready([body]).collectors.len(), 1);
}

#[test]
fn a_secret_has_one_of_three_forms() {
    assert_errors(json!({"kind": "Secret", "apiKey": "a"}), &[("", "`secretKey`")]);
    assert_errors(json!({"kind": "Secret", "value": "a", "valueEnv": "A"}), &[("valueEnv", "together")]);
    let catalog = ready([json!({"kind": "Secret", "id": "s", "username": "u", "password": 1234})]);
    assert_eq!(catalog.secrets["s"].password.as_deref(), Some("1234"));
}

#[test]
fn secret_sources_must_be_read_before_a_run() {
    let mut secret = objects([json!({"kind": "Secret", "id": "s", "usernameEnv": "USER", "passwordFile": "pw.txt"})]);
    assert_warnings(&secret, &[]);
    assert_eq!(Catalog::ready(&secret).unwrap_err().0.len(), 2);
    let absent = resolve_secret_sources(&mut secret, |_, _| Err(std::io::ErrorKind::NotFound.into()), |_| None);
    assert_eq!(
        absent.unwrap_err().0.iter().map(|problem| &problem.path).collect::<Vec<_>>(),
        ["usernameEnv", "passwordFile"]
    );
    let file = |origin: &str, path: &str| Ok(format!("\u{feff}{origin}<a|b>{path}\r\n").into_bytes());
    resolve_secret_sources(&mut secret, file, |name| Some(name.to_lowercase())).unwrap();
    let read = &Catalog::ready(&secret).unwrap().secrets["s"];
    assert_eq!((read.username.as_deref(), read.password.as_deref()), (Some("user"), Some("case.json<a|b>pw.txt")));
}

fn any_json() -> impl Strategy<Value = Value> {
    let words = ["", "true", "-1", "1e999", "<a|b>", "`${", "http", "basic", "é", "__REDACTED__"];
    let keys = ["type", "name", "value", "discoverType", "disabled", "attribute", "limit", "run", "output", "metadata"];
    let leaf = prop_oneof![
        Just(json!(null)),
        any::<i64>().prop_map(Value::from),
        prop::sample::select(words.to_vec()).prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 16, 4, move |inner| {
        let fields = prop::collection::vec((prop::sample::select(keys.to_vec()), inner.clone()), 0..4);
        prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Value::from), fields.prop_map(Value::from_iter)]
    })
}

proptest! {
    #![proptest_config(Config { cases: 400, ..seeded() })]

    #[test]
    fn any_value_in_any_field_is_read_or_refused_by_path(
        field in prop::sample::select(vec![
            "authentication", "discovery", "pagination", "retryRules", "collectRequestHeaders", "timeout", "safeHeaders",
            "collectMethod", "collectUrl", "input", "schedule", "ttl",
        ]),
        value in any_json(),
    ) {
        let setting = json!({field: value});
        let body = if ["input", "schedule", "ttl"].contains(&field) { with(rest(json!({})), setting) } else { rest(setting) };
        match Catalog::ready(&[object(body)]) {
            Ok(catalog) => prop_assert!(catalog.collectors.contains_key("c")),
            Err(problems) => prop_assert!(problems.0.iter().all(|problem| problem.path.contains(field)), "{problems}"),
        }
    }
}

#[test]
fn a_route_that_is_not_final_is_warned_of_if_the_default_gets_its_events_unmasked_or_twice() {
    let folder = |id: &str| json!({"kind": "Destination", "id": id, "type": "filesystem", "destPath": id});
    let warnings = |routes: Value| {
        let all = objects([
            folder("siem"),
            folder("rest"),
            json!({"kind": "Destination", "id": "default", "type": "default", "defaultId": "rest"}),
            json!({"id": "inner", "conf": {"functions": [{"id": "mask", "conf": {"rules": [{"matchRegex": "/a/"}]}}]}}),
            json!({"id": "outer", "conf": {"functions": [{"id": "chain", "conf": {"processor": "inner"}}]}}),
            json!({"id": "table", "routes": routes}),
        ]);
        found(&all, Severity::Warning).concat()
    };
    let masking = json!({"pipeline": "outer", "output": "siem", "final": false});
    assert!(warnings(json!([masking])).contains("before pipeline `outer` masked"));
    assert!(warnings(json!([masking, {}])).contains("before pipeline `outer` masked"));
    assert!(warnings(json!([{"output": "rest", "final": false}])).contains("twice"));
    for last in [json!({"output": "devnull"}), json!({"pipeline": "inner"})] {
        assert_eq!(warnings(json!([masking, last])), "");
    }
    assert_eq!(warnings(json!([{"output": "siem", "final": false}])), "");
}
