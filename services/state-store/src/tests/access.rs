//! Tokens, roles and the audit log, through the gate of a real listener.

use std::collections::BTreeMap;

use prost::Message;
use tokio::net::TcpListener;
use tonic::service::{Routes, RoutesBuilder};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};
use tonic::{Code, Request, Status};
use trawl_proto::v1::access_service_client::AccessServiceClient;
use trawl_proto::v1::config_service_client::ConfigServiceClient;
use trawl_proto::v1::*;
use trawl_runtime::Channel;
use trawl_runtime::auth::{self, Gate, ServerTokens};

use super::{Harness, on_both_databases};
use crate::db::args;

on_both_databases!(
    every_rpc_refuses_a_missing_token_and_too_low_a_role,
    a_token_is_shown_once_and_stored_as_a_hash,
    a_revoked_token_is_refused_at_once_and_its_streams_end,
    changes_and_refused_changes_are_audited,
    a_caller_cannot_be_forged_and_survives_forwarding,
    a_local_change_is_audited_without_a_token,
    only_an_oversized_request_is_refused_for_its_size,
);

const ADMIN: &str = "the-first-admin-token";
const CLUSTER: &str = "the-cluster-token";

/// A listener with the store behind its gate.
struct Door(String);

fn routes(harness: &Harness) -> Routes {
    let mut routes = RoutesBuilder::default();
    harness.store.mount(&mut routes);
    routes.add_service(tonic_health::server::health_reporter().1);
    let reflection = tonic_reflection::server::Builder::configure();
    routes.add_service(reflection.register_encoded_file_descriptor_set(trawl_proto::DESCRIPTORS).build_v1().unwrap());
    routes.routes()
}

impl Door {
    async fn open(harness: &Harness) -> Self {
        Self::before(Channel::new(routes(harness))).await
    }

    async fn before(services: Channel) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let gate = Gate::new(services.clone(), ServerTokens::new(Some(ADMIN), Some(CLUSTER)).unwrap());
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        tokio::spawn(Server::builder().serve_with_incoming(gate.guard(services), incoming));
        Self(url)
    }

    fn with(&self, token: &str) -> Channel {
        Channel::remote(&self.0, token).unwrap()
    }

    fn access(&self) -> AccessServiceClient<Channel> {
        AccessServiceClient::new(self.with(ADMIN))
    }

    /// A channel with a new token.
    async fn issue(&self, name: &str, role: Role) -> Channel {
        let request = CreateTokenRequest { name: name.into(), role: role.into(), ..Default::default() };
        self.with(&self.access().create_token(request).await.unwrap().into_inner().secret)
    }

    /// The audit log, oldest first.
    async fn audit(&self, caller: &str) -> Vec<String> {
        let request = ListAuditEntriesRequest { caller: caller.into(), ..Default::default() };
        let entries = self.access().list_audit_entries(request).await.unwrap().into_inner().entries;
        entries.iter().rev().map(|e| format!("{} | {} | {} | {}", e.caller, e.rpc, e.subject, e.outcome)).collect()
    }
}

/// The code with which any RPC answers an empty message.
async fn call(channel: &Channel, path: &str) -> Code {
    let mut client = tonic::client::Grpc::new(channel.clone());
    client.ready().await.unwrap();
    let codec = tonic_prost::ProstCodec::<(), ()>::default();
    client
        .server_streaming(Request::new(()), path.parse().unwrap(), codec)
        .await
        .map_or_else(|e| e.code(), |_| Code::Ok)
}

fn secret_file(text: &str) -> ApplyObjectsRequest {
    let text = format!(r#"{{"kind": "Secret", "id": "key", {text}}}"#);
    ApplyObjectsRequest { files: vec![ConfigFile { name: "key.json".into(), text }], ..Default::default() }
}

/// Who should be the first that may call an RPC, judged by its name alone.
fn least_caller(service: &str, method: &str) -> &'static str {
    let reads = ["Get", "List", "Watch", "Read", "Download", "Diff", "PreviewSchedule"];
    match service {
        _ if ["Store", "Intake", "Dispatch"].iter().any(|word| service.contains(word)) => "cluster",
        "AccessService" if method != "GetCaller" => "admin",
        _ if reads.iter().any(|verb| method.starts_with(verb)) => "viewer",
        "ConfigService" | "ClusterService" => "admin",
        _ => "operator",
    }
}

async fn every_rpc_refuses_a_missing_token_and_too_low_a_role(harness: &Harness) {
    let door = Door::open(harness).await;
    let strangers = [Channel::new(Endpoint::from_shared(door.0.clone()).unwrap().connect_lazy()), door.with("wrong")];
    let callers = [
        ("viewer", door.issue("v", Role::Viewer).await),
        ("operator", door.issue("o", Role::Operator).await),
        ("admin", door.issue("a", Role::Admin).await),
        ("admin", door.with(ADMIN)),
        ("cluster", door.with(CLUSTER)),
    ];
    let mut rpcs = BTreeMap::from([
        ("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo".to_owned(), "viewer"),
        ("/trawl.v1.JobService/Undeclared".to_owned(), "nobody"),
        ("/trawl.v1.UndeclaredService/Get".to_owned(), "nobody"),
    ]);
    let files = prost_types::FileDescriptorSet::decode(trawl_proto::DESCRIPTORS).unwrap().file;
    for service in files.iter().flat_map(|file| &file.service) {
        for method in service.method.iter().map(|method| method.name()) {
            rpcs.insert(format!("/trawl.v1.{}/{method}", service.name()), least_caller(service.name(), method));
        }
    }
    assert!(rpcs.len() > 60);
    for (path, least) in rpcs {
        for stranger in &strangers {
            assert_eq!(call(stranger, &path).await, Code::Unauthenticated, "{path}");
        }
        let mut may = false;
        for (role, channel) in &callers {
            may |= *role == least;
            let code = call(channel, &path).await;
            assert!(
                (code != Code::PermissionDenied) == may && code != Code::Unauthenticated,
                "{path} {role}: {code:?}"
            );
        }
    }
    assert_eq!(call(&strangers[0], "/grpc.health.v1.Health/Check").await, Code::Ok);
}

async fn a_token_is_shown_once_and_stored_as_a_hash(harness: &Harness) {
    let door = Door::open(harness).await;
    let create = async |name: &str, role: Role, request_id: &str| -> Result<_, Status> {
        let request = CreateTokenRequest { name: name.into(), role: role.into(), request_id: request_id.into() };
        Ok(door.access().create_token(request).await?.into_inner())
    };
    let first = create("ci", Role::Viewer, "1").await.unwrap();
    assert_eq!(
        create("ci", Role::Viewer, "1").await.unwrap(),
        CreateTokenResponse { secret: "".into(), ..first.clone() }
    );
    assert_eq!(create("ci", Role::Admin, "2").await.unwrap_err().code(), Code::AlreadyExists);
    for (name, role) in
        [("Admin", Role::Viewer), ("two words", Role::Viewer), ("", Role::Viewer), ("x", Role::Unspecified)]
    {
        assert_eq!(create(name, role, "").await.unwrap_err().code(), Code::InvalidArgument, "{name}");
    }
    let listed = door.access().list_tokens(ListTokensRequest::default()).await.unwrap().into_inner();
    assert_eq!((listed.tokens[0].creator.as_str(), &listed.tokens), ("admin", &Vec::from_iter(first.token)));

    let mut tx = harness.store.db.read().await.unwrap();
    assert_eq!(tx.row("SELECT hash FROM tokens", args![]).await.unwrap(), Some((auth::hash(&first.secret),)));
    let (reply,) = tx.row("SELECT reply FROM requests", args![]).await.unwrap().unwrap();
    assert!(!tx.unseal_text(reply).unwrap().contains(&first.secret));
}

async fn a_revoked_token_is_refused_at_once_and_its_streams_end(harness: &Harness) {
    use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;

    let door = Door::open(harness).await;
    let (channel, path) = (door.issue("leaver", Role::Viewer).await, "/trawl.v1.ConfigService/ListObjects");
    assert_eq!(call(&channel, path).await, Code::Ok);
    let mut reflection = ServerReflectionClient::new(channel.clone());
    let mut stream = reflection.server_reflection_info(tokio_stream::pending()).await.unwrap().into_inner();
    let revoke = RevokeTokenRequest { name: "leaver".into(), ..Default::default() };
    door.access().revoke_token(revoke.clone()).await.unwrap();
    assert_eq!(call(&channel, path).await, Code::Unauthenticated);
    assert_eq!(stream.message().await.unwrap_err().code(), Code::Unauthenticated);
    assert_eq!(door.access().revoke_token(revoke).await.unwrap_err().code(), Code::NotFound);
}

async fn changes_and_refused_changes_are_audited(harness: &Harness) {
    let door = Door::open(harness).await;
    let mut viewer = ConfigServiceClient::new(door.issue("vera", Role::Viewer).await);
    let mut admin = ConfigServiceClient::new(door.with(ADMIN));
    admin.apply_objects(secret_file(r#""value": "marker""#)).await.unwrap();
    admin.apply_objects(secret_file(r#""marker": "marker""#)).await.unwrap_err();
    viewer.list_objects(ListObjectsRequest::default()).await.unwrap();
    let delete = DeleteObjectRequest { kind: "secret".into(), id: "key".into(), ..Default::default() };
    let refusal = viewer.delete_object(delete).await.unwrap_err();
    assert_eq!(refusal.message(), "DeleteObject needs the role admin; the token `vera` has the role viewer");
    let mistake = RevokeTokenRequest { name: auth::new_secret(), ..Default::default() };
    door.access().revoke_token(mistake).await.unwrap_err();
    let expected = [
        "admin | AccessService/CreateToken | token vera (viewer) | OK",
        "admin | ConfigService/ApplyObjects | group default: Secret key | OK",
        "admin | ConfigService/ApplyObjects | group default | INVALID_ARGUMENT",
        "vera | ConfigService/DeleteObject | group default: secret key | PERMISSION_DENIED",
        "admin | AccessService/RevokeToken | token … | NOT_FOUND",
    ];
    assert_eq!(door.audit("").await, expected);
    assert_eq!(door.audit("vera").await, expected[3..4]);
}

async fn a_caller_cannot_be_forged_and_survives_forwarding(harness: &Harness) {
    let back = Door::open(harness).await;
    let front = Door::before(back.with(CLUSTER)).await;
    let create = async |channel: Channel| {
        let mut request = Request::new(CreateTokenRequest { name: "new".into(), role: 1, ..Default::default() });
        request.metadata_mut().insert("trawl-caller", "someone-else".parse().unwrap());
        request.metadata_mut().insert("trawl-role", "ROLE_ADMIN".parse().unwrap());
        AccessServiceClient::new(channel).create_token(request).await
    };
    assert_eq!(create(front.issue("otto", Role::Operator).await).await.unwrap_err().code(), Code::PermissionDenied);
    let created = create(front.issue("ada", Role::Admin).await).await.unwrap().into_inner();
    assert_eq!(created.token.unwrap().creator, "ada");
    assert_eq!(back.audit("ada").await, ["ada | AccessService/CreateToken | token new (viewer) | OK"]);
    assert_eq!(back.audit("").await.len(), 4);
}

async fn a_local_change_is_audited_without_a_token(harness: &Harness) {
    let services = Channel::new(routes(harness));
    let mut local = ConfigServiceClient::new(Gate::local(services.clone()).guard(services));
    local.apply_objects(secret_file(r#""value": "v""#)).await.unwrap();
    let expected = ["local | ConfigService/ApplyObjects | group default: Secret key | OK"];
    assert_eq!(Door::open(harness).await.audit("").await, expected);
}

async fn only_an_oversized_request_is_refused_for_its_size(harness: &Harness) {
    let mut admin = ConfigServiceClient::new(Door::open(harness).await.with(ADMIN));
    let padded = |bytes: usize| DeployConfigRequest { group: "x".repeat(bytes), ..Default::default() };
    let refusal = admin.deploy_config(padded(auth::MAX_PUBLIC_REQUEST)).await.unwrap_err();
    assert_eq!((refusal.code(), refusal.message()), (Code::ResourceExhausted, "a request may have at most 16 MiB"));
    let refusal = admin.deploy_config(padded(auth::MAX_PUBLIC_REQUEST - 16)).await.unwrap_err();
    assert!(refusal.message().starts_with("group: "), "{refusal:?}");
}
