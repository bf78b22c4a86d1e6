//! Configuration, through its gRPC services.

mod live;
mod secrets;
mod sharing;
mod versions;

use serde_json::{Value, json};
use tonic::service::RoutesBuilder;
use tonic::{Code, Response, Status};
use trawl_proto::v1::config_service_client::ConfigServiceClient;
use trawl_proto::v1::config_store_service_client::ConfigStoreServiceClient;
use trawl_proto::v1::*;
use trawl_runtime::{Channel, objects, roomy};

use crate::Store;

type Outcome = Result<ConfigOutcome, Status>;

/// A user of the default group, and the services that run what they configure.
struct Client(Channel);

impl Client {
    fn of(store: &Store) -> Self {
        let mut routes = RoutesBuilder::default();
        store.mount(&mut routes);
        Self(Channel::new(routes.routes()))
    }

    fn public(&self) -> ConfigServiceClient<Channel> {
        ConfigServiceClient::new(self.0.clone())
    }

    fn internal(&self) -> ConfigStoreServiceClient<Channel> {
        roomy!(ConfigStoreServiceClient::new(self.0.clone()))
    }

    async fn save(&self, objects: Value) -> Outcome {
        let request = SaveObjectsRequest { files: file(objects), ..Default::default() };
        Ok(self.public().save_objects(request).await?.into_inner().outcome.unwrap())
    }

    async fn apply(&self, objects: Value) -> Outcome {
        self.send(ApplyObjectsRequest { files: file(objects), ..Default::default() }).await
    }

    async fn send(&self, request: ApplyObjectsRequest) -> Outcome {
        Ok(self.public().apply_objects(request).await?.into_inner().outcome.unwrap())
    }

    async fn delete(&self, kind: &str, id: &str, deploy: bool) -> Outcome {
        let request = DeleteObjectRequest { kind: kind.into(), id: id.into(), deploy, ..Default::default() };
        Ok(self.public().delete_object(request).await?.into_inner().outcome.unwrap())
    }

    async fn commit(&self, message: &str) -> ConfigOutcome {
        let request = CommitConfigRequest { message: message.into(), ..Default::default() };
        answer(self.public().commit_config(request).await).outcome.unwrap()
    }

    async fn deploy(&self) -> Outcome {
        Ok(self.public().deploy_config(DeployConfigRequest::default()).await?.into_inner().outcome.unwrap())
    }

    async fn undo(&self) -> ConfigOutcome {
        answer(self.public().undo_config(UndoConfigRequest::default()).await).outcome.unwrap()
    }

    async fn roll_back(&self, version: u64) -> Outcome {
        let request = RollBackConfigRequest { version, ..Default::default() };
        Ok(self.public().roll_back_config(request).await?.into_inner().outcome.unwrap())
    }

    async fn get(&self, kind: &str, id: &str) -> Result<ConfigObject, Status> {
        let request = GetObjectRequest { kind: kind.into(), id: id.into(), ..Default::default() };
        Ok(self.public().get_object(request).await?.into_inner().object.unwrap())
    }

    async fn export(&self, kind: &str, id: &str) -> Value {
        serde_json::from_str(&self.get(kind, id).await.unwrap().json).unwrap()
    }

    async fn diff(&self) -> Vec<ConfigChange> {
        answer(self.public().diff_config(DiffConfigRequest::default()).await).changes
    }

    async fn log(&self) -> ListConfigVersionsResponse {
        answer(self.public().list_config_versions(ListConfigVersionsRequest::default()).await)
    }

    async fn resolve(&self) -> ResolveConfigResponse {
        answer(self.internal().resolve_config(ResolveConfigRequest::default()).await)
    }

    /// The body that a run would get; null if there is no object of that id.
    async fn running(&self, id: &str) -> Value {
        let json = self.resolve().await.objects_json;
        let objects = if json.is_empty() { Vec::new() } else { objects::decode(&json).unwrap() };
        objects.into_iter().find(|object| object.id == id).map_or_default(|object| object.body)
    }
}

fn answer<T>(response: Result<Response<T>, Status>) -> T {
    response.unwrap().into_inner()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Status>, code: Code, naming: &str) {
    let status = result.unwrap_err();
    assert!(status.code() == code && status.message().contains(naming), "{status:?}");
}

#[track_caller]
fn assert_warns(outcome: Outcome, naming: &str) {
    let warnings = outcome.unwrap().warnings;
    assert!(warnings.iter().any(|warning| warning.contains(naming)), "{warnings:?}");
}

fn file(objects: Value) -> Vec<ConfigFile> {
    vec![ConfigFile { name: "site.json".into(), text: objects.to_string() }]
}

/// A REST collector that discards its events. It is never run.
fn rest(id: &str, page: &str) -> Value {
    let conf = json!({"collectUrl": format!("'http://127.0.0.1:1/{page}'")});
    json!({"id": id, "collector": {"type": "rest", "conf": conf}, "input": {"sendToRoutes": false, "output": "devnull"}})
}

fn folder(id: &str, path: &str) -> Value {
    with(rest(id, ""), "collector", json!({"type": "filesystem", "conf": {"path": path}}))
}

fn ruleset(id: &str, rule_type: &str) -> Value {
    json!({"id": id, "rules": [{"name": "only", "type": rule_type}]})
}

fn scheduled(collector: Value, cron: &str) -> Value {
    with(collector, "schedule", json!({"enabled": true, "cronSchedule": cron}))
}

/// An object with one field, at a dotted path, set.
fn with(mut object: Value, path: &str, value: Value) -> Value {
    *path.split('.').fold(&mut object, |holder, key| &mut holder[key]) = value;
    object
}
