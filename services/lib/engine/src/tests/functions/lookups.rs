//! Lookup tables, through `lookup` and through `C.Lookup`.

use super::*;

const HOSTS: &str = "host,port,owner,tier\nweb,80,first,1\nweb,80,ann b,2\nweb,443,bo,3\n";
const RANGES: &str = "range,site\n10.0.0.0/16,state\n10.0.0.0/24,city\n10.0.0.0/8,land\n::1,here\n";
const PATTERNS: &str = "regex,kind\nerr,short\n\n\"^e[a-z]{1,9}|fail\",long\n,empty\n";

fn job(table: &str, function: Value) -> Job {
    let mut job = Job::new("json").through(json!([function, without(&["_*", "source"])]));
    job.objects.push(json!({"kind": "Lookup", "id": "t.csv", "content": table}));
    job
}

fn looked_up(table: &str, mut conf: Value, record: Value) -> Value {
    conf["file"] = json!("t.csv");
    job(table, step("lookup", conf)).run(lines([record])).folder.events().remove(0)
}

#[test]
fn the_last_row_with_all_the_keys_gives_its_other_columns() {
    let keys = json!([{"eventField": "to.name", "lookupField": "host"}, {"eventField": "port"}]);
    let record = json!({"to": {"name": "WEB"}, "port": 80});
    assert_eq!(looked_up(HOSTS, json!({"inFields": keys}), record.clone()), record);
    let found = looked_up(HOSTS, json!({"inFields": keys, "ignoreCase": true}), record);
    assert_eq!(found, json!({"to": {"name": "WEB"}, "port": 80, "owner": "ann b", "tier": "2"}));
}

#[test]
fn outputs_have_names_and_defaults_and_can_join_the_text() {
    let outputs =
        json!([{"lookupField": "owner", "eventField": "by.name", "defaultValue": "no one"}, {"lookupField": "tier"}]);
    let conf = json!({"file": "t.csv", "inFields": [{"eventField": "host"}], "outFields": outputs, "addToEvent": true});
    let mut job = job(HOSTS, json!({"id": "comment"}));
    job.objects[0] = pipeline("first", json!([step("lookup", conf)]));
    let events = job.run(lines([json!({"_raw": "a", "host": "web"}), json!({"_raw": "b"})])).folder.events();
    assert_eq!([&events[0]["_raw"], &events[1]["_raw"]], ["a by.name=bo tier=3", "b by.name=\"no one\""]);
    assert_eq!(events[1]["by"], json!({"name": "no one"}));
}

#[test]
fn ranges_and_regexes_give_the_first_the_closest_or_all() {
    let found = |table: &str, mode, value| {
        let (key, output) = table.lines().next().unwrap().split_once(',').unwrap();
        let keys = json!([{"eventField": "v", "lookupField": key}]);
        let conf = |kind| json!({"matchMode": mode, "matchType": kind, "inFields": keys});
        json!(["first", "specific", "all"].map(|kind| looked_up(table, conf(kind), json!({"v": value}))[output].take()))
    };
    assert_eq!(found(RANGES, "cidr", "10.0.0.7"), json!(["state", "city", ["state", "city", "land"]]));
    assert_eq!(found(RANGES, "cidr", "::1"), json!(["here", "here", ["here"]]));
    assert_eq!(found(PATTERNS, "regex", "error"), json!(["short", "long", ["short", "long"]]));
    assert_eq!(found(PATTERNS, "regex", "ok"), json!([null, null, null]));
}

#[test]
fn a_table_is_read_as_spreadsheets_save_it() {
    for table in [
        "\u{feff}Host;owner\r\nweb;ann\r\n;\r\n",
        "Owners, 2024\n\nhost\towner\n\"web\"\tann",
        "sep=|\nhost|owner\nweb|ann\n",
        "host, owner\nweb , ann\n",
    ] {
        let found = looked_up(table, json!({"inFields": [{"eventField": "host"}]}), json!({"host": "web"}));
        assert_eq!(found, json!({"host": "web", "owner": "ann"}), "{table:?}");
    }
}

#[test]
fn expressions_search_the_same_tables() {
    let value = |table, source: &str| {
        let eval = step("eval", json!({"add": [{"name": "v", "value": source}]}));
        job(table, eval).run("{}").folder.events().remove(0)["v"].take()
    };
    assert_eq!(
        value(HOSTS, "['web', 'WEB', absent].map(v => C.Lookup('t.csv').match(v))"),
        json!([true, false, false])
    );
    assert_eq!(value(HOSTS, "C.Lookup('t.csv', 'port').match(80, 'owner')"), "ann b");
    assert_eq!(
        value(HOSTS, "C.LookupIgnoreCase('t.csv', 'owner', ['tier']).match('BO', [])"),
        json!({"owner": "bo", "tier": "3"})
    );
    assert_eq!(value(RANGES, "C.LookupCIDR('t.csv', 'range').match('10.9.0.1', ['site'])"), json!({"site": "land"}));
    assert_eq!(value(PATTERNS, "C.LookupRegex('t.csv', 'regex').match('it failed', 'kind')"), "long");
    let thrown =
        value(HOSTS, "(() => { try { C.Lookup('t.csv', 'hots').match('') } catch (e) { return e.message } })()");
    assert_eq!(thrown, "Lookup `t.csv`: it has no column `hots`; its columns are host, port, owner, tier");
}
