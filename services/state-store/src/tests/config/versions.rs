//! Saving, committing, deploying and going back.

use tonic_types::StatusExt;
use trawl_proto::v1::state_service_client::StateServiceClient;

use super::*;
use crate::tests::{Harness, on_both_databases};

on_both_databases!(
    a_change_passes_from_draft_to_version_to_effect,
    a_refused_apply_changes_nothing,
    a_deploy_names_what_is_unfinished,
    a_deploy_checks_the_collectors_that_it_does_not_change,
    an_enabled_schedule_needs_a_destination,
    a_bad_object_is_refused_naming_its_field,
    undo_discards_additions_edits_and_deletions,
    a_rollback_is_a_new_version,
    applying_the_same_again_makes_no_version,
    a_delete_deploys_nothing_but_itself,
    an_object_of_another_environment_is_not_in_effect,
    saved_state_is_loaded_only_when_asked_for,
    pasted_json_and_placeholders_are_taken,
    listings_and_diffs_come_in_pages,
    any_history_of_edits_reads_back_as_it_was,
);

async fn a_change_passes_from_draft_to_version_to_effect(harness: &Harness) {
    let client = Client::of(&harness.store);
    let stage = async || client.get("Rulesets", "rules").await.unwrap().stage();
    client.save(ruleset("rules", "json")).await.unwrap();
    assert_eq!((stage().await, client.resolve().await.version), (ConfigStage::Saved, 0));
    assert_eq!(client.diff().await[0].action(), ConfigAction::Added);
    assert_refused(client.deploy().await, Code::FailedPrecondition, "commit");

    assert_eq!(client.commit("Break JSON").await.latest_version, 1);
    assert_eq!((stage().await, client.running("rules").await), (ConfigStage::Committed, Value::Null));
    assert!(client.diff().await.is_empty());

    client.save(ruleset("later", "csv")).await.unwrap();
    assert_warns(client.deploy().await, "not committed");
    assert_eq!((stage().await, client.running("rules").await), (ConfigStage::Deployed, ruleset("rules", "json")));
    assert_eq!(client.running("later").await, Value::Null);
    let log = client.log().await;
    let ConfigVersion { message, author, deploy_time, changes, .. } = &log.versions[0];
    assert_eq!((message.as_str(), author.as_str(), *changes, log.deployed_version), ("Break JSON", "local", 1, 1));
    assert!(deploy_time.is_some());

    let known = ResolveConfigRequest { known_version: client.resolve().await.version, ..Default::default() };
    assert_eq!(answer(client.internal().resolve_config(known).await).objects_json, "");
    let elsewhere = ResolveConfigRequest { group: "other".into(), known_version: 0 };
    assert_eq!(answer(client.internal().resolve_config(elsewhere).await).version, 0);
}

async fn a_refused_apply_changes_nothing(harness: &Harness) {
    let client = Client::of(&harness.store);
    let collector = with(rest("api", "a"), "input.breakerRulesets", json!(["absent"]));
    let objects = json!([collector, {"kind": "Secret", "id": "key", "value": "v"}]);
    assert_refused(client.apply(objects).await, Code::FailedPrecondition, "no Ruleset `absent`");
    assert_refused(client.get("secret", "key").await, Code::NotFound, "Secret `key`");
    assert!(client.diff().await.is_empty() && client.log().await.versions.is_empty());
    assert_eq!(client.resolve().await.version, 0);
}

async fn a_deploy_names_what_is_unfinished(harness: &Harness) {
    let client = Client::of(&harness.store);
    let header = json!([{"name": "Authorization", "value": "C.Secret('absent', 'text').value"}]);
    for (collector, naming) in [
        (rest("api", "<Tenant|Yours>"), "`Tenant`"),
        (with(rest("api", "a"), "input.pipeline", json!("absent")), "Pipeline `absent`"),
        (with(rest("api", "a"), "collector.conf.collectRequestHeaders", header), "Secret `absent`"),
    ] {
        assert_warns(client.save(collector).await, naming);
        client.commit("").await;
        let refusal = client.deploy().await.unwrap_err();
        let details = refusal.get_details_precondition_failure().unwrap();
        assert!(
            details.violations[0].description.contains(naming) && refusal.message().contains(naming),
            "{refusal:?}"
        );
        assert_eq!(client.running("api").await, Value::Null);
    }
}

async fn a_deploy_checks_the_collectors_that_it_does_not_change(harness: &Harness) {
    let client = Client::of(&harness.store);
    let collector = with(folder("logs", "/logs"), "input.breakerRulesets", json!(["rules"]));
    client.apply(json!([collector, ruleset("rules", "json")])).await.unwrap();
    assert_refused(client.delete("ruleset", "rules", true).await, Code::FailedPrecondition, "Collector `logs`");
    assert_eq!(client.export("ruleset", "rules").await, ruleset("rules", "json"));
}

async fn an_enabled_schedule_needs_a_destination(harness: &Harness) {
    let client = Client::of(&harness.store);
    let nowhere = with(rest("api", "a"), "input", json!({}));
    client.apply(nowhere.clone()).await.unwrap();
    let nowhere = scheduled(nowhere, "* * * * *");
    assert_refused(client.apply(nowhere.clone()).await, Code::FailedPrecondition, "no destination");
    client.apply(json!([nowhere, {"kind": "Destination", "id": "default", "type": "devnull"}])).await.unwrap();
    assert_refused(client.delete("destination", "default", true).await, Code::FailedPrecondition, "no destination");
}

async fn a_bad_object_is_refused_naming_its_field(harness: &Harness) {
    let client = Client::of(&harness.store);
    let refusal = client.save(scheduled(rest("api", "a"), "every day")).await.unwrap_err();
    assert_eq!(refusal.code(), Code::InvalidArgument);
    assert_eq!(refusal.get_details_bad_request().unwrap().field_violations[0].field, "schedule.cronSchedule");
    assert_refused(client.save(json!([rest("a", "1"), rest("a", "2")])).await, Code::InvalidArgument, "also in");
    assert_refused(client.save(json!([])).await, Code::InvalidArgument, "");
    assert_refused(client.get("colector", "api").await, Code::InvalidArgument, "kind: ");
    assert_refused(client.roll_back(u64::MAX).await, Code::NotFound, "no version");
    client.save(json!({"id": "one", "routes": []})).await.unwrap();
    assert_refused(client.save(json!({"id": "two", "routes": []})).await, Code::InvalidArgument, "only one Routes");
    let many: Vec<_> = (0..300).map(|number| with(rest(&format!("c{number}"), "a"), "ttl", json!("soon"))).collect();
    let refusal = client.save(many.into()).await.unwrap_err();
    assert!(refusal.message().ends_with(" more") && refusal.details().len() < 4096, "{refusal:?}");
}

async fn undo_discards_additions_edits_and_deletions(harness: &Harness) {
    let client = Client::of(&harness.store);
    client.apply(json!([ruleset("edited", "json"), ruleset("deleted", "json")])).await.unwrap();
    client.save(json!([ruleset("edited", "csv"), ruleset("added", "csv")])).await.unwrap();
    client.delete("ruleset", "deleted", false).await.unwrap();
    let diff = client.diff().await;
    let actions: Vec<_> = diff.iter().map(ConfigChange::action).collect();
    assert_eq!(actions, [ConfigAction::Added, ConfigAction::Deleted, ConfigAction::Changed]);
    assert!(diff[2].patch.contains("-      \"type\": \"json\"\n+      \"type\": \"csv\"\n"), "{}", diff[2].patch);

    assert_eq!(client.undo().await.change_count, 3);
    assert!(client.diff().await.is_empty() && client.get("ruleset", "added").await.is_err());
    assert_eq!(client.export("ruleset", "edited").await, ruleset("edited", "json"));
    assert_eq!(client.get("ruleset", "deleted").await.unwrap().stage(), ConfigStage::Deployed);
}

async fn a_rollback_is_a_new_version(harness: &Harness) {
    let client = Client::of(&harness.store);
    client.apply(ruleset("rules", "json")).await.unwrap();
    assert_refused(client.roll_back(0).await, Code::FailedPrecondition, "no earlier version");
    client.save(ruleset("rules", "json_array")).await.unwrap();
    client.commit("Never deployed").await;
    client.apply(json!([ruleset("rules", "csv"), rest("api", "a")])).await.unwrap();
    client.save(ruleset("unsaved", "csv")).await.unwrap();
    assert_refused(client.roll_back(1).await, Code::FailedPrecondition, "Ruleset `unsaved`");
    client.undo().await;

    assert_eq!(client.roll_back(0).await.unwrap().deployed_version, 4);
    assert_eq!((client.running("rules").await, client.running("api").await), (ruleset("rules", "json"), Value::Null));
    assert_eq!(client.log().await.versions[0].message, "Roll back to version 1");
    let same = DiffConfigRequest { from_version: Some(1), to_version: 4, ..Default::default() };
    assert!(answer(client.public().diff_config(same).await).changes.is_empty());
    client.roll_back(3).await.unwrap();
    assert_eq!(client.running("api").await, rest("api", "a"));
}

async fn applying_the_same_again_makes_no_version(harness: &Harness) {
    let client = Client::of(&harness.store);
    let unnamed = json!({"rules": [{"name": "only", "type": "json"}]});
    let first = client.apply(unnamed.clone()).await.unwrap();
    for again in [unnamed, client.export("ruleset", "site").await] {
        let outcome = client.apply(again).await.unwrap();
        assert_eq!((outcome.change_count, outcome.latest_version, &outcome.etag), (0, 1, &first.etag));
    }
    assert_eq!(client.log().await.versions[0].message, "Add Ruleset `site`");
}

async fn a_delete_deploys_nothing_but_itself(harness: &Harness) {
    let client = Client::of(&harness.store);
    client.apply(rest("api", "a")).await.unwrap();
    client.save(ruleset("waiting", "json")).await.unwrap();
    assert_refused(client.delete("collector", "api", true).await, Code::FailedPrecondition, "Ruleset `waiting`");
    assert_warns(client.delete("collector", "api", false).await, "stays in effect");
    client.delete("ruleset", "waiting", true).await.unwrap();
    assert_eq!(client.running("api").await, rest("api", "a"));
    assert_eq!(client.delete("collector", "api", true).await.unwrap().deployed_version, 2);
    assert_eq!(client.running("api").await, Value::Null);
    assert_refused(client.delete("collector", "api", true).await, Code::NotFound, "Collector `api`");
}

async fn an_object_of_another_environment_is_not_in_effect(harness: &Harness) {
    let (plain, prod) = (Client::of(&harness.store), Client::of(&harness.store.clone().in_environment("prod")));
    let limited = with(rest("api", "a"), "environment", json!("prod"));
    let destination = json!({"kind": "Destination", "id": "out", "type": "devnull", "environment": "test"});
    assert_warns(prod.apply(json!([limited, destination, rest("everywhere", "a")])).await, "`out` is inactive");
    assert_eq!((prod.running("api").await, prod.running("out").await), (limited.clone(), Value::Null));
    assert_eq!((plain.running("api").await, plain.running("everywhere").await), (Value::Null, rest("everywhere", "a")));
    let stranded = with(limited, "input.output", json!("out"));
    assert_refused(prod.apply(stranded).await, Code::FailedPrecondition, "Destination `out`");
}

async fn saved_state_is_loaded_only_when_asked_for(harness: &Harness) {
    let client = Client::of(&harness.store);
    let state = async || {
        let request = GetStateRequest { collector: "api".into(), ..Default::default() };
        answer(StateServiceClient::new(client.0.clone()).get_state(request).await).state.unwrap().json
    };
    let importing = |saved: Value| ApplyObjectsRequest {
        files: file(with(rest("api", "a"), "savedState", saved)),
        import_state: true,
        ..Default::default()
    };
    let request = importing(json!({"restCollectorState": {"data": {"cursor": 30000000000000001_u64}}}));
    client.send(ApplyObjectsRequest { import_state: false, ..request.clone() }).await.unwrap();
    assert_eq!(state().await, "");
    client.send(request).await.unwrap();
    client.send(importing(json!({"restCollectorState": {"data": {}}}))).await.unwrap();
    assert_refused(client.send(importing(json!({"cursor": 5}))).await, Code::InvalidArgument, "savedState");
    assert_eq!(state().await, r#"{"cursor":30000000000000001}"#);
}

async fn pasted_json_and_placeholders_are_taken(harness: &Harness) {
    let client = Client::of(&harness.store);
    let fields = [("kind", "Variable"), ("id", "tenant"), ("type", "string"), ("value", "<Tenant|Yours>")];
    let pasted =
        prost_types::Struct { fields: fields.into_iter().map(|(name, text)| (name.into(), text.into())).collect() };
    let placeholders = [("Tenant".into(), "acme".into())].into();
    client.send(ApplyObjectsRequest { objects: vec![pasted], placeholders, ..Default::default() }).await.unwrap();
    assert!(client.running("tenant").await["value"].as_str().unwrap().contains("acme"));
}

async fn listings_and_diffs_come_in_pages(harness: &Harness) {
    let client = Client::of(&harness.store);
    let collectors = ["B", "a", "a b", "a-a", "é"];
    let objects = collectors.iter().map(|id| rest(id, "a")).chain([ruleset("rules", "json")]).collect();
    client.save(Value::Array(objects)).await.unwrap();
    let mut request = ListObjectsRequest { kind: "collectors".into(), page_size: 2, ..Default::default() };
    let mut diff = DiffConfigRequest { page_size: 2, ..Default::default() };
    let (mut listed, mut changed) = (Vec::new(), Vec::new());
    for is_last in [false, false, true] {
        let page = answer(client.public().list_objects(request.clone()).await);
        let changes = answer(client.public().diff_config(diff.clone()).await);
        listed.extend(page.objects.into_iter().map(|object| object.id));
        changed.extend(changes.changes.into_iter().map(|change| change.id));
        (request.page_token, diff.page_token) = (page.next_page_token, changes.next_page_token);
        assert_eq!([request.page_token.is_empty(), diff.page_token.is_empty()], [is_last; 2]);
    }
    assert_eq!(listed, collectors);
    assert_eq!(changed, [&collectors[..], &["rules"]].concat());
    request.page_token = "12".into();
    assert_refused(client.public().list_objects(request).await, Code::InvalidArgument, "page_token");
}

/// Compares the store with a model that copies everything for each version.
async fn any_history_of_edits_reads_back_as_it_was(harness: &Harness) {
    let (client, mut random) = (Client::of(&harness.store), fastrand::Rng::with_seed(7));
    let mut draft = std::collections::BTreeMap::new();
    let mut versions = vec![draft.clone()];
    let listed = async |version: usize| -> Vec<Value> {
        let request = ListObjectsRequest { version: version as u64, ..Default::default() };
        let objects = answer(client.public().list_objects(request).await).objects;
        objects.iter().map(|object| serde_json::from_str(&object.json).unwrap()).collect()
    };
    for _ in 0..120 {
        let (id, latest) = (["a", "b", "c"][random.usize(..3)], versions.last().unwrap().clone());
        match random.u8(..10) {
            0..4 => {
                draft.insert(id, ruleset(id, ["json", "csv"][random.usize(..2)]));
                client.save(draft[id].clone()).await.unwrap();
            }
            4..6 => assert_eq!(client.delete("ruleset", id, false).await.is_ok(), draft.remove(id).is_some()),
            6 => draft = (client.undo().await, latest).1,
            step => {
                if step == 7 && draft == latest && versions.len() > 1 {
                    let version = random.usize(1..versions.len());
                    client.roll_back(version as u64).await.unwrap();
                    draft = versions[version].clone();
                }
                versions.extend((draft != latest).then(|| draft.clone()));
                assert_eq!(client.commit("").await.latest_version as usize, versions.len() - 1);
            }
        }
        assert_eq!(listed(0).await, Vec::from_iter(draft.values().cloned()));
        assert_eq!(client.diff().await.is_empty(), Some(&draft) == versions.last());
    }
    assert!(versions.len() > 10);
    for (number, objects) in versions.into_iter().enumerate().skip(1) {
        assert_eq!(listed(number).await, Vec::from_iter(objects.into_values()));
    }
}
