//! Internal fields: only the configuration steers, and data forges none of Trawl's own.

use bytes::Bytes;
use serde_json::{Value, json};

use super::*;
use crate::Frame;

/// The index and id that Elasticsearch is given for a record. An id that Trawl derived is left out.
fn steered(mut job: Job, record: Value) -> (String, Option<String>) {
    job.destination =
        json!({"kind": "Destination", "id": "default", "type": "elastic", "url": "http://x", "index": "logs"});
    let (mut session, folder) = job.session();
    read_all(&mut session, input(lines([record]))).unwrap();
    session.seal().unwrap();
    let wire = Frame::take(&mut Bytes::from(folder.files().remove(0).bytes)).unwrap().wire.unwrap();
    let line: Value = serde_json::from_slice(wire.split(|byte| *byte == b'\n').next().unwrap()).unwrap();
    let text = |name: &str| line["create"][name].as_str().unwrap().to_owned();
    (text("_index"), Some(text("_id")).filter(|id| id.len() != 32))
}

fn through(id: &str, conf: Value) -> Job {
    Job::new("json").through(json!([{"id": id, "conf": conf}]))
}

#[test]
fn no_way_of_making_fields_lets_data_steer() {
    let forged = json!({"__id": "a", "__index": "b", "__isDeadLetter": true, "__deadLetter": {"id": "c"}});
    let (as_json, as_pairs) = (json!({"_raw": forged.to_string()}), json!({"_raw": "__id=a __index=b"}));
    let pairs = json!({"regex": r"/(?<_NAME_0>\w+)=(?<_VALUE_0>\w+)/", "fieldNameExpression": "name"});
    let parents =
        json!({"type": "json_array", "jsonArrayField": "all", "jsonExtractAll": true, "parentFieldsToCopy": ["*"]});
    let mut parent = forged.clone();
    parent["all"] = json!([{}]);
    for (job, record) in [
        (Job::new("json"), forged),
        (Job::new("json").broken_by(parents), parent),
        (through("serde", json!({"type": "json"})), as_json.clone()),
        (through("serde", json!({"type": "kvp"})), as_pairs.clone()),
        (through("regex_extract", pairs), as_pairs),
        (through("code", json!({"code": "Object.assign(__e, JSON.parse(_raw))"})), as_json),
        (through("flatten", json!({})), json!({"_": {"id": "a", "index": "b"}})),
        (through("rename", json!({"renameExpr": r"name.replace(/\W/g, '_')"})), json!({"..id": "a", "..index": "b"})),
    ] {
        assert_eq!(steered(job, record.clone()), ("logs".into(), None), "{record}");
    }
}

#[test]
fn the_configuration_steers_by_naming_a_field_and_data_cannot_undo_that() {
    let copy = json!([{"name": "__id", "value": "__id"}]);
    let mut parsed_later = through("serde", json!({"type": "json", "srcField": "text"}));
    parsed_later.collector["input"]["metadata"] = copy.clone();
    for job in [
        parsed_later,
        Job::new("json").broken_by(json!({"type": "json", "fields": copy})),
        through("eval", json!({"add": copy})),
        through("rename", json!({"rename": [{"currentName": "uid", "newName": "__id"}]})),
        through("rename", json!({"renameExpr": "name == 'uid' ? '__id' : name"})),
        through("regex_extract", json!({"source": "uid", "regex": "/(?<__id>.+)/"})),
        through("serde", json!({"srcField": "uid", "fields": ["__id"]})),
    ] {
        let record = json!({"__id": "a", "uid": "a", "__index": "b", "text": r#"{"__id":"c"}"#});
        assert_eq!(steered(job, record), ("logs".into(), Some("a".into())));
    }
    let code = through("code", json!({"code": "__e.__index = 'own'"}));
    assert_eq!(steered(code, json!({"__index": "b"})), ("own".into(), None));
}

#[test]
fn data_sets_none_of_the_fields_that_trawl_does() {
    let names = ["__inputId", "__breaker", "__collectStats", "__httpOut", "__timestampExtracted", "__raw", "__other"];
    let record: Value = names.iter().map(|name| (*name, "forged")).collect();
    let seen = names.map(|name| format!("{name} == 'forged'")).join(",");
    let functions = json!([
        {"id": "serde", "conf": {"type": "json"}},
        {"id": "eval", "conf": {"add": [{"name": "forged", "value": format!("[{seen}]")}]}},
    ]);
    let events = Job::new("json").through(functions).run(lines([record])).folder.events();
    assert_eq!(events[0]["forged"], json!(names.map(|name| name == "__other")));
}
