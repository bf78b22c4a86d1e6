use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::{Kind, MAX_FILE_BYTES, read_objects};

fn bodies(origin: &str, bytes: impl AsRef<[u8]>) -> Vec<Value> {
    let objects = read_objects(origin, bytes.as_ref()).unwrap_or_else(|problems| panic!("{problems}"));
    objects.into_iter().map(|object| object.body).collect()
}

fn refusal(origin: &str, bytes: impl AsRef<[u8]>) -> String {
    read_objects(origin, bytes.as_ref()).unwrap_err().to_string()
}

#[test]
fn a_file_gives_the_same_objects_however_it_was_saved() {
    let expected = [json!({"id": "é", "rules": []}), json!({"id": "b", "routes": []})];
    let list = serde_json::to_string_pretty(&expected).unwrap();
    let utf16 =
        |to_bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{list}").encode_utf16().flat_map(to_bytes).collect::<Vec<u8>>();
    assert_eq!(bodies("no-extension", &list), expected);
    assert_eq!(bodies("a.json", format!("\u{feff}{}", list.replace('\n', "\r\n"))), expected);
    assert_eq!(bodies("a.json", utf16(u16::to_le_bytes)), expected);
    assert_eq!(bodies("a.json", utf16(u16::to_be_bytes)), expected);
    assert_eq!(bodies("a.json", format!(r#"{{"items": {list}, "count": 2}}"#)), expected);
    assert_eq!(bodies("a.YML", &list), expected);
    assert_eq!(
        bodies("no-extension", "# mine\r\n---\r\nid: é\r\nrules: []\r\n---\r\n- id: b\r\n  routes: []\r\n---\r\n"),
        expected
    );
}

#[test]
fn yaml_keeps_the_spelling_of_what_looks_like_a_number() {
    for text in
        ["1.10", "0x1F", "1e5", "123e456", "007", "1_000", "+15", "no", "123456789012345678901234567890123456789012"]
    {
        let yaml = format!("# é\nkind: Secret\nid: s\nusername: &same {text}\npassword: *same\n");
        let secrets = Catalog::ready(&read_objects("a.yaml", yaml.as_bytes()).unwrap()).unwrap().secrets;
        assert_eq!((secrets["s"].username.as_deref(), secrets["s"].password.as_deref()), (Some(text), Some(text)));
    }
    assert_eq!(bodies("a.yaml", "kind: Variable\nvalue: [5, -1.5]")[0]["value"], json!([5, -1.5]));
}

#[test]
fn yaml_merge_keys_are_followed() {
    let yaml = "- &base {kind: Variable, id: a, value: 10}\n- {<<: *base, id: b}";
    assert_eq!(bodies("a.yaml", yaml)[1], json!({"kind": "Variable", "id": "b", "value": 10}));
}

#[test]
fn a_syntax_error_names_file_line_and_column_and_quotes_nothing() {
    let cases = [
        ("a.json", "{\n \"password\": \"marker\"\n]", "a.json: line 3, column 1: not valid JSON"),
        ("a.json", "{\n \"password\": \"marker\",\n}", "a.json: line 3, column 1: not valid JSON: trailing comma"),
        ("a.json", "// marker\n{}", "a.json: line 1, column 1: not valid JSON: it may have no comments"),
        ("a.json", "{\"é\": 1,\n  /* marker */}", "a.json: line 2, column 3: not valid JSON: it may have no comments"),
        ("a.json", "{\"rules\": /5}", "a.json: line 1, column 11: not valid JSON"),
        ("a", "{\"rules\": []} \"marker\"", "a: line 1, column 15: not valid JSON"),
        ("a.yaml", "kind: Secret\nvalue: \"marker", "a.yaml: line 2, column 8: not valid YAML"),
        ("a.yaml", "kind: Secret\nvalue: !marker", "a.yaml: line 2"),
    ];
    for (origin, text, expected) in cases {
        let message = refusal(origin, text);
        assert!(message.contains(expected) && !message.contains("marker"), "{message}");
    }
}

#[test]
fn a_key_given_twice_is_refused() {
    assert!(refusal("a.json", r#"{"rules": [{"type": "json", "type": "csv"}]}"#).contains("`type` appears twice"));
    assert!(refusal("a.yaml", "rules: []\nrules: []\n").contains("line 2"));
}

#[test]
fn the_id_defaults_to_the_files_stem() {
    let object = &read_objects("dir/okta.v2.json", br#"{"rules": []}"#).unwrap()[0];
    assert_eq!((object.kind, object.id.as_str(), object.states_id()), (Kind::Ruleset, "okta.v2", false));
}

#[test]
fn an_id_cannot_lead_out_of_a_folder() {
    for id in ["..", "a/b", r"a\b", "a\nb", " "] {
        assert!(Object::from_value("a.json", json!({"id": id, "rules": []})).is_err(), "{id}");
    }
}

#[test]
fn what_is_no_configuration_is_refused_with_the_cause() {
    assert!(refusal("a.json", " \n").contains("is empty"));
    assert!(refusal("a.txt", "some notes").contains("expected an object"));
    assert!(refusal("a.json", b"{\"id\": \"\xe9\"}").contains("UTF-8"));
    let unknown = refusal("a.json", r#"[{"rules": []}, {"id": "x"}, {"kind": "Destinaton"}]"#);
    assert!(unknown.contains("give it a `kind`") && unknown.contains("number 3") && unknown.contains("`Destination`"));
}

#[test]
fn input_past_a_limit_is_refused() {
    assert!(refusal("a.json", vec![b' '; MAX_FILE_BYTES + 1]).contains("32 MiB"));
    for origin in ["a.json", "a.yaml"] {
        for depth in [40, 100_000] {
            let nested = format!(r#"{{"kind": "Variable", "value": {}{}}}"#, "[".repeat(depth), "]".repeat(depth));
            assert!(refusal(origin, nested).contains("nested more than 32 levels"));
        }
    }
    let variable =
        |value| Object::from_value("a.json", json!({"kind": "Variable", "value": value})).unwrap_err().to_string();
    assert!(variable(json!(vec![0; 200_000])).contains("values"));
    assert!(variable(json!({"k".repeat(2000): 1})).contains("path"));
    let doubling: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert!(refusal("a.yaml", format!("a0: &a0 [x]\n{doubling}")).contains("its aliases stand for more"));
    assert!(refusal("a.json", format!("[{}0]", "0,".repeat(100_000))).contains("more than 100000 objects"));
}

#[test]
fn any_number_of_objects_may_share_one_anchor() {
    let sharers: String = (0..500).map(|id| format!("- {{<<: *base, id: v{id}}}\n")).collect();
    assert_eq!(bodies("a.yaml", format!("- &base {{kind: Variable, value: 1}}\n{sharers}")).len(), 501);
}

proptest! {
    #![proptest_config(seeded())]

    /// JSON is YAML too.
    #[test]
    fn both_languages_read_json_alike(value in any_value(), pretty: bool) {
        let body = json!({"kind": "Variable", "value": value});
        let text = if pretty { format!("{body:#}") } else { body.to_string() };
        prop_assert_eq!([bodies("a.json", &text), bodies("a.yaml", &text)], [[body.clone()], [body]]);
    }

    #[test]
    fn any_value_in_any_field_is_reported_or_read(field: prop::sample::Index, value in any_value()) {
        let mut built_in: Vec<Object> = crate::builtin::objects().collect();
        built_in.push(object(with(rest(json!({"timeout": 1, "pagination": {"type": "request_page"}})), json!({
            "schedule": {"cronSchedule": "* * * * *", "run": {"earliest": "-1h", "maxTaskSize": "1MB"}},
            "input": {"metadata": [{"name": "a", "value": "1"}]},
        }))));
        built_in.push(object(files(json!({"id": "f"}))));
        let sites = |object: &Object| crate::schema::read(object).sites;
        let places = Vec::from_iter(built_in.iter().flat_map(|object| sites(object).into_iter().map(move |site| (object, site))));
        let (object, site) = field.get(&places);
        let mut changed = [(*object).clone()];
        site.set(&mut changed[0], value);
        let errors = found(&changed, Severity::Error);
        prop_assert!(!errors.concat().contains("no field is at fault"), "{:?}", errors);
        prop_assert!(errors.is_empty() || Catalog::ready(&changed).is_err());
    }
}

fn any_value() -> impl Strategy<Value = Value> {
    let text = r#"(\$\{|_time:%|<A\|b>|true|null|MB|[0-9]{1,22}|[-+@*/ .:#&!'"`\\(){}\[\]\n\té🐟adhm]){0,7}"#;
    let leaf =
        prop_oneof![1 => Just(Value::Null), 1 => any::<i64>().prop_map(Value::from), 8 => text.prop_map(Value::from)];
    leaf.prop_recursive(2, 4, 2, move |inner| {
        prop_oneof![
            4 => inner.clone(),
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            1 => prop::collection::vec((text, inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}
