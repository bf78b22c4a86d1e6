use serde_json::Value;

use super::*;
use crate::Catalog;

const SHIPPED: [(&str, &str); 6] = [
    (
        "default/cribl/outputs.yml",
        "outputs:\n  devnull: {type: devnull}\n  default: {type: default, defaultId: devnull}",
    ),
    ("default/cribl/pipelines/route.yml", "routes: [{name: all, pipeline: main, output: default}]"),
    ("default/cribl/pipelines/main/conf.yml", "functions: [{id: drop, filter: C.vars.quiet}]"),
    ("default/cribl/pipelines/sample/conf.yml", "functions: [{id: rollup_metrics}]"),
    ("default/cribl/vars.yml", "quiet: {type: boolean, value: 'false'}\nnow: {type: expression, value: Date.now()}"),
    ("default/cribl/job-limits.yml", "concurrentJobLimit: 10\nfinishedJobArtifactsLimit: 50"),
];
const JOBS: &str = "
audit:
  type: collection
  schedule: {enabled: true, cronSchedule: '0 * * * *', run: {stateTracking: {enabled: true}}}
  collector:
    type: rest
    conf:
      collectUrl: \"'https://api.example.com/audit'\"
      collectRequestParams: [{name: since, value: '`${state.latestTime}`'}]
      authentication: basic
      username: reader
      password: '#42:bm90IGEgcmVhbCBvbmU='
  input: {type: collection, sendToRoutes: true, preprocess: {disabled: true}}
  savedState: {restCollectorState: {data: {latestTime: 1700000000.25}}}
";

fn try_import(local: &[(&str, &str)], keeps_state: bool) -> Result<Import, Problems> {
    let files: BTreeMap<&str, &str> = SHIPPED.iter().chain(local).copied().collect();
    let read = |path: &str| {
        assert!(!path.contains("/auth/"), "{path} is Cribl's own business");
        Ok(files[path].into())
    };
    from_cribl(&files.keys().map(|path| path.to_string()).collect(), read, keeps_state)
}

fn import(local: &[(&str, &str)]) -> Import {
    try_import(local, false).unwrap()
}

fn body(import: &Import, path: &str) -> Value {
    serde_json::from_slice(&import.files[path]).unwrap()
}

#[test]
fn local_changes_win_and_only_the_samples_in_use_come_along() {
    let import = import(&[
        (
            "local/cribl/outputs.yml",
            "\u{feff}outputs:\r\n  default: {defaultId: disk}\r\n  disk: {type: filesystem, destPath: /out}",
        ),
        ("local/cribl/job-limits.yml", "concurrentJobLimit: 30"),
        ("local/cribl/breakers.yml", "# none yet\n"),
        ("local/cribl/auth/cribl.secret", ""),
        ("data/lookups/hosts.csv", "host,team\na,b\n"),
        ("data/lookups/hosts.yml", "rows: 1"),
        ("data/lookups/service_names_port_numbers.csv", "a\n"),
    ]);
    let expected = [
        "destinations/default.json",
        "destinations/disk.json",
        "groups/default.json",
        "lookups/hosts.csv",
        "lookups/hosts.csv.json",
        "pipelines/main.json",
        "routes/default.json",
        "variables/quiet.json",
    ];
    assert_eq!(Vec::from_iter(import.files.keys()), expected);
    assert_eq!((&import.unsupported, &import.notes), (&vec![], &vec![]));
    assert_eq!(body(&import, "destinations/default.json")["defaultId"], "disk");
    let group = body(&import, "groups/default.json");
    assert_eq!((&group["concurrentJobLimit"], &group["finishedJobArtifactsLimit"]), (&json!(30), &json!(50)));
}

#[test]
fn schedules_are_disabled_and_encrypted_values_become_placeholders() {
    let secrets =
        "db: {secretType: credentials, username: me, password: '#42:bm90IGEgcmVhbCBvbmU='}\nkey: {secretType: text}";
    let mut import = import(&[("local/cribl/jobs.yml", JOBS), ("local/cribl/secrets.yml", secrets)]);
    let labels: Vec<_> = import.placeholders.iter().map(|open| open.label.as_str()).collect();
    assert_eq!(labels, ["Collector audit password", "Secret db password", "Secret key value"]);
    assert!(import.files.values().all(|text| !String::from_utf8_lossy(text).contains("#42:")));
    let values = labels.iter().map(|label| (label.to_string(), "plain".to_owned())).collect();
    placeholder::fill(&mut import.objects, &values);
    assert!(!Catalog::ready(&import.objects).unwrap().collectors["audit"].schedule.enabled);
    assert!(import.notes.iter().any(|note| note.contains("`audit` runs on a schedule")));
}

#[test]
fn state_comes_only_when_asked_for_and_its_absence_is_said() {
    let without = import(&[("local/cribl/jobs.yml", JOBS)]);
    assert!(without.states.is_empty() && body(&without, "collectors/audit.json").get("savedState").is_none());
    assert!(without.notes.iter().any(|note| note.contains("--import-state")));
    let with = try_import(&[("local/cribl/jobs.yml", JOBS)], true).unwrap();
    assert_eq!(with.states["audit"], r#"{"latestTime":1700000000.25}"#);
    let lacking = try_import(&[("local/cribl/jobs.yml", JOBS.split_once("  savedState").unwrap().0)], true).unwrap();
    assert!(lacking.notes.iter().any(|note| note.contains("trawl state set audit")));
}

#[test]
fn everything_unsupported_is_listed_at_once_and_the_rest_passes_the_check() {
    let jobs = "orders: {collector: {type: database, conf: {connectionId: erp, query: select 1}}}\ntidy: {type: executor}\n'../up': {collector: {}}";
    let import = import(&[
        ("local/cribl/jobs.yml", jobs),
        (
            "local/cribl/database-connections.yml",
            "erp: {databaseType: oracle}\nshop: {databaseType: postgres, connectionString: '#42:bm90IHJlYWw='}",
        ),
        (
            "local/cribl/outputs.yml",
            "outputs: {s2s: {type: splunk}, lake: {type: cribl_lake, destPath: logs, maxOpenFiles: 5}}",
        ),
        ("local/cribl/inputs.yml", "inputs: {syslog: {type: syslog}, off: {type: tcp, disabled: true}}"),
        ("local/cribl/pipelines/sample/conf.yml", "description: mine"),
        ("default/vendor-pack/jobs.yml", ""),
        ("data/lookups/geo.mmdb", ""),
        ("data/lookups/empty.csv", ""),
    ]);
    let names: BTreeSet<_> = import.unsupported.iter().map(|(name, _)| name.as_str()).collect();
    let expected = [
        "Collector `../up`",
        "Connection `erp`",
        "Destination `s2s`",
        "Job `tidy`",
        "Lookup `empty.csv`",
        "Lookup `geo.mmdb`",
        "Pack `vendor-pack`",
        "Pipeline `sample`",
        "Source `syslog`",
    ];
    assert_eq!(Vec::from_iter(names), expected);
    assert!(!check(&import.objects).iter().any(Problem::is_error));
    assert!(import.notes.iter().any(|note| note.starts_with("collectors/orders.json") && note.contains("`erp`")));
    for path in
        ["connections/erp.json.unsupported", "connections/shop.json", "datasets/logs.json", "destinations/lake.json"]
    {
        assert!(import.files.contains_key(path), "{path}");
    }
}

#[test]
fn a_wrong_folder_and_every_broken_file_are_named() {
    let wrong = from_cribl(&BTreeSet::from(["cribl/jobs.yml".into()]), |_| Ok(Vec::new()), false);
    assert!(wrong.err().unwrap().to_string().contains("groups/GROUP"));
    let broken = try_import(&[("local/cribl/jobs.yml", "a: [1"), ("local/cribl/vars.yml", "- a")], false);
    let origins: Vec<_> = broken.err().unwrap().0.into_iter().map(|problem| problem.origin).collect();
    assert_eq!(origins, ["local/cribl/jobs.yml", "local/cribl/vars.yml"]);
}

#[test]
fn a_shells_redirections_and_a_variable_in_javascript_keep_their_meaning() {
    let import = import(&[
        ("local/cribl/jobs.yml", "s: {collector: {type: script, conf: {collectScript: cat <in|sort >out}}}"),
        ("local/cribl/vars.yml", "zones: {type: object, value: \"{eu: ['a', 1]}\"}"),
    ]);
    let catalog = Catalog::ready(&import.objects).unwrap();
    assert_eq!(catalog.variables["zones"], json!({"eu": ["a", 1]}));
    assert!(import.placeholders.is_empty() && catalog.collectors.contains_key("s"));
}
