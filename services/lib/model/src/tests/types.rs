use std::time::Duration;

use serde_json::json;

use super::*;
use crate::config::*;
use crate::{Kind, builtin, collector_from};

#[test]
fn a_bare_collector_gets_safe_defaults() {
    let catalog = ready([rest(json!({}))]);
    let Collector { schedule, input, ttl, .. } = &catalog.collectors["c"];
    assert_eq!((schedule.enabled, schedule.skippable, schedule.resume_missed), (false, false, true));
    assert_eq!((schedule.run.mode, schedule.run.job_timeout, schedule.run.max_task_size), (Mode::Run, None, 10 << 20));
    assert_eq!(schedule.run.state_tracking.dedupe, Dedupe { window: Duration::from_secs(60), key: None });
    assert_eq!((*ttl, input.send_to_routes), (Duration::from_secs(4 * 3600), true));
    let conf = rest_of(&catalog);
    assert_eq!(conf.pagination, Pagination { paging: Paging::None, max_pages: None, last_page_expr: None });
    assert_eq!((&conf.discovery, &conf.http.authentication), (&Discovery::None, &Authentication::None));
    assert_eq!(conf.http.retry_rules.codes, [429, 500, 502, 503, 504]);
    assert_eq!((catalog.group.concurrent_task_limit, catalog.group.scheduled_job_limit()), (None, 98));
}

#[test]
fn loose_spellings_give_the_clean_result() {
    let clean = rest(json!({
        "collectMethod": "post_with_body", "collectBody": r#"{"a":1}"#, "captureHeaders": true, "timeout": 30,
        "pagination": {"type": "response_body", "attribute": ["a", "b"], "maxPages": 7}, "retryRules": {"multiplier": 1.5},
        "collectRequestParams": [{"name": "limit", "value": "500"}],
    }));
    let loose = rest(json!({
        "collectMethod": "POST with body", "collectBody": {"a": 1}, "captureHeaders": "True", "timeout": "30",
        "pagination": {"type": "Response_Body", "attribute": "a, b", "maxPages": "7.0", "lastPageExpr": ""},
        "retryRules": {"multiplier": "1.50", "codes": [], "limit": null}, "authentication": "", "discovery": null,
        "collectRequestParams": [{}, {"name": "limit", "value": 500}, {"name": "", "value": ""}],
    }));
    assert_eq!(ready([loose]).collectors, ready([clean]).collectors);
}

#[test]
fn zero_means_no_limit() {
    let top = json!({"input": {"throttleRatePerSec": "0"}, "schedule": {"run": {"jobTimeout": "0"}}});
    let catalog = ready([with(rest(json!({"timeout": 0, "pagination": {"maxPages": 0}})), top)]);
    let (collector, conf) = (&catalog.collectors["c"], rest_of(&catalog));
    assert_eq!((collector.input.throttle_rate_per_sec, collector.schedule.run.job_timeout), (None, None));
    assert_eq!((conf.http.timeout, conf.pagination.max_pages), (None, None));
}

#[test]
fn sizes_and_durations_take_units() {
    let run: RunSettings =
        parse(json!({"minTaskSize": "1.5 kb", "maxTaskSize": 2048, "jobTimeout": "2d", "mode": "list"})).unwrap();
    assert_eq!((run.min_task_size, run.max_task_size, run.mode), (1536, 2048, Mode::Discover));
    assert_eq!(run.job_timeout, Some(Duration::from_secs(2 * 86_400)));
}

#[test]
fn every_way_to_authenticate_is_read_beside_the_leftovers_of_the_others() {
    let leftovers = json!({
        "username": "u", "password": "p", "credentialsSecret": "s", "textSecret": "s", "tokenSecret": "s", "token": "t",
        "loginUrl": "https://api.test/login", "clientSecretParamValue": "v", "serviceAccountCredentials": "{\"a\":1}",
        "scopes": ["read"], "hmacFunctionId": "h",
    });
    let hmac = json!({"id": "h", "stringBuilders": ["method"], "headerExpression": "signatureString"});
    let names = [
        "none",
        "basic",
        "basicSecret",
        "login",
        "loginSecret",
        "oauth",
        "oauthSecret",
        "google_oauth",
        "google_oauthSecret",
        "hmac",
        "token",
        "tokenSecret",
    ];
    for name in names {
        let catalog = ready([rest(with(leftovers.clone(), json!({"authentication": name}))), hmac.clone()]);
        let read = format!("{:?}", rest_of(&catalog).http.authentication).to_lowercase();
        assert_eq!(read.split(' ').next(), Some(name.replace('_', "").to_lowercase().as_str()));
    }
}

#[test]
fn http_discovery_has_pagination_of_its_own() {
    let pagination = json!({"type": "request_page", "size": 10, "zeroIndexed": true});
    let discovery = json!({"discoverType": "http", "discoverUrl": "u", "pagination": pagination, "formatResultCode": "((", "enableDiscoverCode": false});
    let catalog = ready([rest(json!({"discovery": discovery}))]);
    let Discovery::Http(http) = &rest_of(&catalog).discovery else { panic!("not HTTP discovery") };
    assert!(matches!(
        &http.pagination.paging,
        Paging::RequestPage(PagePaging { size: 10, zero_indexed: true, page: None, .. })
    ));
    assert_eq!(http.format_result_code, None);
}

#[test]
fn health_checks_and_splunk_searches_share_the_http_settings() {
    let auth = json!({"authentication": "token", "token": "t", "disableTimeFilter": true});
    let health = ready([collector("health_check", with(json!({"collectUrl": "u"}), auth.clone()))]);
    let splunk = ready([collector("splunk", with(json!({"search": "index=main", "outputMode": "CSV"}), auth))]);
    assert_eq!(health.collectors["c"].collector.source.http(), splunk.collectors["c"].collector.source.http());
    assert!(splunk.collectors["c"].disable_time_filter() && !splunk.collectors["c"].reads_objects());
    assert_eq!(health.collectors["c"].input.breaker_rulesets, ["Cribl"]);
}

#[test]
fn an_s3_destination_shares_the_collectors_connection_settings() {
    let aws = json!({"bucket": "b", "region": "eu-west-1", "awsAuthenticationMethod": "manual", "awsApiKey": "a", "awsSecretKey": "s"});
    let own = json!({
        "kind": "destination", "id": "d", "type": "s3", "objectACL": "private", "storageClass": "glacier_ir",
        "serverSideEncryption": "aws:kms", "kmsKeyId": "k", "stagePath": "/stage", "partitionExpr": "", "maxFileSizeMB": 5,
    });
    let catalog = ready([collector("s3", aws.clone()), with(aws, own)]);
    let destination = &catalog.destinations["d"];
    let (SourceConf::S3(source), Target::S3(target)) = (&catalog.collectors["c"].collector.source, &destination.target)
    else {
        panic!("not S3")
    };
    assert_eq!(source.aws, target.aws);
    assert_eq!((target.object_acl, target.kms_key_id.as_deref()), (None, Some("k")));
    assert_eq!(target.storage_class.unwrap().to_string(), "GLACIER_IR");
    assert_eq!((&destination.partition_expr, destination.max_file_size), (&None, 5 << 20));
}

#[test]
fn a_configured_destination_is_partitioned_by_date() {
    let catalog = ready([json!({"kind": "Destination", "id": "d", "type": "filesystem", "destPath": "/out"})]);
    let expression = trawl_expr::Expr::compile(catalog.destinations["d"].partition_expr.as_ref().unwrap()).unwrap();
    let event = json!({"_time": 1_718_186_400});
    assert_eq!(expression.eval(&Default::default(), event.as_object().unwrap()).unwrap(), Some(json!("2024/06/12")));
}

#[test]
fn what_is_disabled_is_gone_and_unchecked() {
    let functions = json!([
        {"id": "mask", "disabled": true, "conf": {"rules": []}},
        {"id": "eval", "final": true, "conf": {"add": [{"name": "a", "value": "1", "disabled": "true"}], "remove": ["*"]}},
        {"id": "comment", "conf": {"comment": "why"}},
        {"id": "drop", "filter": "a", "conf": {}},
    ]);
    let catalog = ready([
        json!({"id": "p", "conf": {"functions": functions}}),
        json!({"id": "r", "rules": [{"disabled": true, "condition": "(("}]}),
    ]);
    let eval = Function::Eval(functions::Eval { add: vec![], keep: vec![], remove: vec!["*".into()] });
    let steps: Vec<_> =
        catalog.pipelines["p"].conf.functions.iter().map(|step| (&step.function, step.is_final)).collect();
    assert_eq!(steps, [(&eval, true), (&Function::Comment, false), (&Function::Drop, false)]);
    assert_eq!(catalog.rulesets["r"].rules, []);
}

#[test]
fn a_preset_beats_the_leftovers_in_an_export() {
    let rule: Rule =
        parse(json!({"type": "aws_vpcflow", "delimiterRegex": r"/\t/", "timestampTimezone": "local"})).unwrap();
    let Breaker::Header(header) = &rule.breaker else { panic!("not a header rule") };
    assert_eq!((header.delimiter_regex.as_str(), rule.timestamp_timezone.as_str()), ("/ /", "local"));
    let header_line = trawl_expr::JsRegex::parse(&header.header_line_regex).unwrap();
    assert!(
        header_line.is_match("version account-id srcaddr") && !header_line.is_match("2 123456789010 eni-1 - NODATA")
    );
}

#[test]
fn a_tab_delimiter_may_be_spelt_out() {
    for tab in ["\t", r"\t", "TAB"] {
        assert_eq!(parse::<Csv>(json!({"delimiter": tab})).unwrap().delimiter, Some('\t'));
    }
}

#[test]
fn the_built_in_objects_are_valid_and_can_be_replaced() {
    assert_warnings(&builtin::objects().collect::<Vec<_>>(), &[]);
    assert_eq!(ready([]).rulesets["Cribl"].rules[0].breaker, Breaker::Json);
    let own = ready([json!({"id": "Cribl", "rules": [{"type": "timestamp"}]})]);
    assert_eq!(own.rulesets["Cribl"].rules[0].breaker, Breaker::Timestamp);
}

#[test]
fn a_variable_is_its_value_or_what_its_type_makes_of_it() {
    let variable = |id: &str, more| with(json!({"kind": "Variable", "id": id}), more);
    let catalog = ready([
        variable("plain", json!({"value": "5"})),
        variable("empty", json!({"value": ""})),
        variable("number", json!({"type": "number", "value": "30000000000000001"})),
        variable("quoted", json!({"type": "string", "value": "'x'"})),
        variable("nested", json!({"value": {"a": [1, null]}})),
    ]);
    let expected =
        json!({"plain": "5", "empty": "", "number": 30000000000000001_u64, "quoted": "x", "nested": {"a": [1, null]}});
    assert_eq!(json!(catalog.variables), expected);
    assert_errors(variable("bad", json!({"type": "number", "value": "many"})), &[("value", "type")]);
}

#[test]
fn the_scheduled_job_limit_stays_between_one_and_all_jobs() {
    let limit = |all: u32, scheduled: i32| {
        let group = json!({"kind": "Group", "concurrentJobLimit": all, "concurrentScheduledJobLimit": scheduled});
        ready([group]).group.scheduled_job_limit()
    };
    assert_eq!([limit(10, -2), limit(1, -2), limit(10, 0), limit(10, 3), limit(10, 30)], [8, 1, 10, 3, 10]);
}

#[test]
fn an_ad_hoc_output_is_unpartitioned() {
    let folder = Destination::ad_hoc("out (new)", Format::Raw).unwrap();
    assert_eq!(folder.target, Target::Filesystem(FilesystemDestination { dest_path: "out (new)".into() }));
    assert_eq!((folder.partition_expr, folder.compress, folder.format), (None, Compression::Gzip, Format::Raw));
    let Target::S3(s3) = Destination::ad_hoc("s3://b/it's", Format::Json).unwrap().target else { panic!("not S3") };
    assert_eq!(trawl_expr::Expr::request_field(&s3.dest_path).constant(), Some(&json!("it's")));
    assert_eq!(Destination::ad_hoc("-", Format::Json).unwrap().target, Target::Stdout);
    for (output, format) in
        [("-", Format::Parquet), ("s3://", Format::Json), ("gs://b", Format::Json), ("", Format::Json)]
    {
        assert!(Destination::ad_hoc(output, format).is_err(), "{output}");
    }
}

#[test]
fn a_location_makes_a_collector_with_an_id_of_its_own() {
    let type_of = |location| {
        let object = collector_from(location);
        Catalog::ready(std::slice::from_ref(&object))
            .map(|catalog| catalog.collectors[&object.id].collector.source.type_name())
    };
    assert_eq!(["logs/", "s3://b/p", "HTTPS://h/a('b')"].map(type_of), [Ok("filesystem"), Ok("s3"), Ok("rest")]);
    assert!(type_of("gs://b").is_err());
    assert_eq!(collector_from("/a/").id, collector_from("/a").id);
    assert_ne!(collector_from("/a").id, collector_from("/b").id);
}

#[test]
fn kinds_are_read_in_any_case_and_number() {
    let kinds = ["collectors", "ROUTE", "hmac-functions"].map(|name| name.parse::<Kind>().unwrap());
    assert_eq!(kinds, [Kind::Collector, Kind::Routes, Kind::HmacFunction]);
    assert!("secert".parse::<Kind>().unwrap_err().contains("nearest is `Secret`"));
    assert_eq!("lookups".parse(), Ok(Kind::Lookup));
}
