use std::collections::BTreeMap;

use proptest::prelude::*;
use serde_json::json;
use trawl_expr::{Env, Expr, JsRegex, Map};

use super::*;
use crate::config::{Authentication, Breaker, Discovery};
use crate::path::{Part, parts};
use crate::placeholder::{Placeholder, fill, find, open};

fn values<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.map(|(label, value)| (label.to_owned(), value.to_owned())).into()
}

fn evaluated(expression: Expr) -> Value {
    expression.eval(&Env::default(), &Map::new()).unwrap().unwrap_or_default()
}

#[test]
fn code_that_looks_similar_is_no_placeholder() {
    for text in ["a < b || c > d", "a<b||c>d", "/(?<name>a|b)/", "/(?<=a|b)c>/", "<a>x|y</a>", "<'a'|b>", "<a|b"] {
        assert_eq!(find(text), [], "{text}");
    }
}

#[test]
fn an_open_placeholder_may_be_saved_but_not_run() {
    let conf = json!({"collectUrl": "`https://<Host | Yours (see 'docs')>/<Host|>`", "timeout": "<Wait|>"});
    let template = objects([rest(conf)]);
    let placeholder =
        |label: &str, description: &str| Placeholder { label: label.into(), description: description.into() };
    assert_eq!(open(&template), [placeholder("Host", "Yours (see 'docs')"), placeholder("Wait", "")]);
    assert_warnings(&template, &[("collector.conf.collectUrl", "--set 'Host="), ("collector.conf.timeout", "`Wait`")]);
    assert_eq!(Catalog::ready(&template).unwrap_err().0.len(), 2);
}

#[test]
fn a_placeholder_in_a_field_that_is_not_in_use_blocks_nothing() {
    let top = json!({"description": "<Note|>", "input": {"sendToRoutes": true, "output": "<Output|>"}});
    let mut template = objects([with(rest(json!({"authentication": "none", "password": "<Password|>"})), top)]);
    assert_eq!(open(&template), []);
    assert!(Catalog::ready(&template).is_ok());
    assert_eq!(fill(&mut template, &values([(" Password ", "p"), ("Pasword", "p")])), ["Pasword"]);
}

#[test]
fn placeholders_can_be_filled_a_few_at_a_time() {
    let mut template = objects([rest(json!({"collectUrl": "<A|it's>/<B|(b)>"}))]);
    fill(&mut template, &values([("A", "a'")]));
    fill(&mut template, &values([("B", "`b")]));
    let catalog = Catalog::ready(&template).unwrap();
    assert_eq!(evaluated(Expr::request_field(&rest_of(&catalog).collect.url)), "a'/`b");
}

#[test]
fn a_placeholder_can_choose_the_variant_that_the_others_are_in() {
    let mut template = objects([collector("<Type|>", json!({"collectUrl": "'<Url|>'"}))]);
    fill(&mut template, &values([("Type", "rest"), ("Url", "a'b")]));
    let catalog = Catalog::ready(&template).unwrap();
    assert_eq!(evaluated(Expr::request_field(&rest_of(&catalog).collect.url)), "a'b");
}

#[test]
fn a_value_in_a_path_is_no_token_or_wildcard() {
    let mut template = objects([collector("filesystem", json!({"path": "/<Folder|>/${host}"}))]);
    fill(&mut template, &values([("Folder", "${a*")]));
    assert_eq!(template[0].body["collector"]["conf"]["path"], r#"/${"$"}${"{"}a${"*"}/${host}"#);
    assert_warnings(&template, &[]);
}

#[test]
fn a_verbatim_field_has_no_placeholders() {
    let search = collector("splunk", json!({"search": "took<limit | where count>5"}));
    assert_warnings(&[object(search.clone())], &[("collector.conf.search", "`verbatim`")]);
    assert_warnings(&[object(with(search, json!({"verbatim": ["collector.conf.search"]})))], &[]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_value_stays_text_wherever_it_lands(
        parts in prop::collection::vec(prop::sample::select(vec![
            "'", "\"", "`", "${", "}", "\\", "(", ")", "/", "+", "\n", " ", "x", "é", "<A|b>", "*",
        ]), 1..8),
    ) {
        let value = parts.concat();
        let fields = ["<A|it's>", "'<A|>'", "\"<A|>\"", "`<A|`x`>`", "`${'<A|>'}`"];
        let conf = json!({
            "authentication": "basic", "username": "u", "password": "<A|>",
            "collectRequestHeaders": fields.map(|field| json!({"name": "h", "value": field})),
            "discovery": {"discoverType": "json", "manualDiscoverResult": "[\"<A|>\"]"},
        });
        let input = json!({"input": {"metadata": [{"name": "m", "value": "'<A|>'"}, {"name": "n", "value": "<A|>"}]}});
        let mut template = objects([with(rest(conf), input), json!({"id": "r", "rules": [{"eventBreakerRegex": "/^<A|>$/"}]})]);
        prop_assert!(fill(&mut template, &values([("A", &value)])).is_empty());

        let catalog = Catalog::ready(&template).unwrap();
        let conf = rest_of(&catalog);
        for header in &conf.http.collect_request_headers {
            prop_assert_eq!(evaluated(Expr::request_field(&header.value)), value.as_str());
        }
        for field in &catalog.collectors["c"].input.metadata {
            prop_assert_eq!(evaluated(Expr::or_literal(&field.value)), value.as_str());
        }
        let basic = Authentication::Basic { username: "u".into(), password: value.as_str().into() };
        prop_assert_eq!(&conf.http.authentication, &basic);
        let Discovery::Json { manual_discover_result, .. } = &conf.discovery else { panic!("not JSON discovery") };
        prop_assert_eq!(serde_json::from_str::<Value>(manual_discover_result).unwrap(), json!([value]));
        let Breaker::Regex { event_breaker_regex } = &catalog.rulesets["r"].rules[0].breaker else { panic!("not a regex rule") };
        prop_assert!(JsRegex::parse(event_breaker_regex).unwrap().is_match(&value));
    }

    #[test]
    fn a_value_in_a_path_is_no_token(value in r#"(\$\{|C\.|_time:%Y|[*${}'"`\\/aé])+"#, before in "[a$]?") {
        let mut template = objects([collector("filesystem", json!({"path": format!("/logs/{before}<A|>")}))]);
        fill(&mut template, &values([("A", &value)]));
        let text = |part| match part {
            Part::Char(char) => char.to_string(),
            Part::Constant(code) => evaluated(Expr::compile(code).unwrap()).as_str().unwrap().to_owned(),
            token => panic!("{token:?}"),
        };
        let path = template[0].body["collector"]["conf"]["path"].as_str().unwrap();
        prop_assert_eq!(parts(path).unwrap().into_iter().map(text).collect::<String>(), format!("/logs/{before}{value}"));
    }

    #[test]
    fn any_template_is_filled_wherever_it_is_open(
        text in r#"(<A\|>|<A\|it's>|\$\{|[<>|'"`\\(){}/*.$ aé\n]){0,8}"#,
        value in r#"[-'"`\\(){}/*$ a1é]{0,4}"#,
    ) {
        let fields = json!({"collectMethod": "post_with_body", "collectUrl": text, "collectBody": text});
        let mut template = objects([
            with(rest(fields), json!({"input": {"metadata": [{"name": "m", "value": text}]}})),
            json!({"id": "r", "rules": [{"condition": text, "eventBreakerRegex": text}]}),
        ]);
        let is_open = |objects: &[Object]| open(objects).iter().any(|placeholder| placeholder.label == "A");
        let was_open = is_open(&template);
        prop_assert_eq!(fill(&mut template, &values([("A", &value)])).is_empty(), was_open);
        prop_assert!(!is_open(&template), "{}", template[0].body);
    }
}

#[test]
fn a_value_makes_no_token_with_the_dollar_before_it() {
    let mut template = objects([collector("filesystem", json!({"path": "/logs/$<A|>"}))]);
    fill(&mut template, &values([("A", "{host}")]));
    let path = template[0].body["collector"]["conf"]["path"].as_str().unwrap();
    assert!(!parts(path).unwrap().contains(&Part::Field("host")), "{path}");
}

#[test]
fn a_value_stays_one_value_in_a_query_a_form_or_json_text() {
    for (field, written, sent) in [
        ("collectUrl", "`http://h/?a=1&k=<V|a \"key\">&z=1`", "http://h/?a=1&k=a%26b%2B%23\"%41&z=1"),
        ("collectUrl", "http://h/?k=<V|>", "http://h/?k=a%26b%2B%23\"%41"),
        ("collectBody", "`k=<V|>&z=1`", "k=a%26b%2B%23\"%2541&z=1"),
        ("collectBody", r#"`{"j": "<V|">", "k": "<V|>"}`"#, r#"{"j": "a&b+#\"%41", "k": "a&b+#\"%41"}"#),
        ("collectBody", r#"`{"k": ${JSON.stringify("<V|>")}}`"#, r#"{"k": "a&b+#\"%41"}"#),
        ("collectBody", "'plain <V|>'", "plain a&b+#\"%41"),
    ] {
        let mut template = objects([rest(json!({"collectMethod": "post_with_body", field: written}))]);
        fill(&mut template, &values([("V", "a&b+#\"%41")]));
        let filled = Expr::request_field(template[0].body["collector"]["conf"][field].as_str().unwrap());
        assert_eq!(evaluated(filled), sent);
    }
}
