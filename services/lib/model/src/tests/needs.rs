use serde_json::json;

use super::*;
use crate::{needed_by, secrets_named};

fn ids(objects: &[Object]) -> Vec<&str> {
    objects.iter().map(|object| object.id.as_str()).collect()
}

fn group(input: Value) -> Vec<Object> {
    let headers = json!([{"name": "a", "value": "`${C.Secret('key', 'text').value} ${C.vars.tenant}`"}]);
    let conf = json!({"authentication": "hmac", "hmacFunctionId": "sign", "credentialsSecret": "idle", "collectRequestHeaders": headers});
    objects([
        with(rest(conf), json!({"input": with(json!({"breakerRulesets": ["rules"]}), input)})),
        json!({"id": "broken", "collector": {"type": "script"}}),
        json!({"id": "rules", "rules": []}),
        json!({"id": "sign", "stringBuilders": ["method"], "headerExpression": "C.Secret(\"signing\").value"}),
        json!({"kind": "Secret", "id": "key", "value": "v"}),
        json!({"kind": "Secret", "id": "idle", "valueEnv": "UNSET"}),
        json!({"kind": "Variable", "id": "tenant", "value": "t"}),
        json!({"kind": "Variable", "id": "other", "value": "<Open|>"}),
        json!({"id": "table", "routes": [{"pipeline": "slim", "output": "lake"}, {"disabled": true, "output": "siem"}]}),
        json!({"id": "slim", "conf": {"functions": []}}),
        json!({"kind": "Destination", "id": "lake", "type": "devnull"}),
        json!({"kind": "Destination", "id": "siem", "type": "devnull", "pipeline": "slim"}),
        json!({"kind": "Destination", "id": "default", "type": "devnull"}),
        json!({"kind": "Group", "id": "limits"}),
    ])
}

#[test]
fn problems_in_unused_objects_do_not_stop_a_run() {
    let all = group(json!({}));
    let needed = needed_by(&all, "c", None);
    assert_eq!(ids(&needed), ["c", "rules", "sign", "key", "tenant", "table", "slim", "lake", "default", "limits"]);
    assert!(Catalog::ready(&all).is_err() && Catalog::ready(&needed).is_ok());
    assert_eq!(needed_by(&all, "absent", None), []);
}

#[test]
fn a_direct_output_needs_no_routes() {
    let needed = needed_by(&group(json!({"sendToRoutes": false, "output": "siem"})), "c", None);
    assert_eq!(ids(&needed), ["c", "rules", "sign", "key", "tenant", "slim", "siem", "limits"]);
    let needed = needed_by(&group(json!({"sendToRoutes": false})), "c", None);
    assert_eq!(ids(&needed), ["c", "rules", "sign", "key", "tenant", "default", "limits"]);
}

#[test]
fn the_output_flag_replaces_the_routes_and_an_unfinished_output() {
    let all = group(json!({"sendToRoutes": false, "output": "<Where|>"}));
    let to_folder = needed_by(&all, "c", Some("/out"));
    assert_eq!(ids(&to_folder), ["c", "rules", "sign", "key", "tenant", "limits"]);
    assert_eq!(Catalog::ready(&to_folder).unwrap().collectors["c"].input.output, None);
    assert!(ids(&needed_by(&all, "c", Some("lake"))).contains(&"lake"));
}

#[test]
fn a_computed_name_needs_every_object_of_its_kind() {
    let all = group(json!({"metadata": [{"name": "a", "value": "C.Secret('k' + id).value"}]}));
    let needed = needed_by(&all, "c", Some("-"));
    assert!(ids(&needed).contains(&"idle") && !ids(&needed).contains(&"other"));
}

#[test]
fn only_secrets_in_use_are_named() {
    assert_eq!(Vec::from_iter(secrets_named(&group(json!({})))), ["key", "signing"]);
}
