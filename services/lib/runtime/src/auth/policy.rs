//! Who may call each RPC, and which ones the audit log records. An RPC that is not named here is refused.

use prost::Message;
use trawl_proto::v1::*;

use super::MAX_NAME_BYTES;
use super::Role::{Admin, Operator, Viewer};
use crate::request::DEFAULT_GROUP;

/// The most objects that an audit entry names.
const MAX_NAMED: usize = 10;

/// Says what a change was about, given its request and its response, both encoded. Either may be empty.
pub type Subject = fn(&[u8], &[u8]) -> String;

/// How an RPC is guarded.
#[derive(Clone, Copy)]
pub enum Rule {
    /// Anyone may call it.
    Open,
    /// Any token may. Unlike the other public RPCs, it takes a stream of requests.
    Reflection,
    /// A token of at least this role may.
    Read(Role),
    /// A token of at least this role may, and each call goes to the audit log. It has one response.
    Change(Role, Subject),
    /// Only services may.
    Internal,
}

/// A [`Rule::Change`] whose subject is made from its decoded request and, if asked for, its decoded response.
macro_rules! change {
    ($role:expr, |$request:ident: $asked:ty $(, $response:ident: $answered:ty)?| $subject:expr) => {
        Rule::Change($role, |request, _response| {
            let $request = <$asked>::decode(request).unwrap_or_default();
            $(let $response = <$answered>::decode(_response).unwrap_or_default();)?
            $subject
        })
    };
}

/// The rule for a request's path.
pub fn rule(path: &str) -> Option<Rule> {
    let (service, method) = path.strip_prefix('/')?.split_once('/')?;
    match service {
        "grpc.health.v1.Health" => Some(Rule::Open),
        "grpc.reflection.v1.ServerReflection" | "grpc.reflection.v1alpha.ServerReflection" => Some(Rule::Reflection),
        _ => match service.strip_prefix("trawl.v1.")? {
            "AccessService" => access(method),
            "ArtifactService" => artifacts(method),
            "ClusterService" => cluster(method),
            "ConfigService" => config(method),
            "JobService" => jobs(method),
            "LakeService" => lake(method),
            "ScheduleService" => schedules(method),
            "StateService" => state(method),
            "AccessStoreService"
            | "ArtifactIntakeService"
            | "ConfigStoreService"
            | "DispatchService"
            | "JobStoreService"
            | "LakeStoreService"
            | "ReapStoreService"
            | "ScheduleStoreService"
            | "TaskStoreService" => Some(Rule::Internal),
            _ => None,
        },
    }
}

/// Whether a path is that of an RPC for users.
pub fn is_public(path: &str) -> bool {
    matches!(rule(path), Some(Rule::Read(_) | Rule::Change(..)))
}

fn access(method: &str) -> Option<Rule> {
    Some(match method {
        "GetCaller" => Rule::Read(Viewer),
        "ListTokens" | "ListAuditEntries" => Rule::Read(Admin),
        "CreateToken" => {
            change!(Admin, |r: CreateTokenRequest| format!("{} ({})", token(&r.name), super::role_name(r.role())))
        }
        "RevokeToken" => change!(Admin, |r: RevokeTokenRequest| token(&r.name)),
        _ => return None,
    })
}

fn cluster(method: &str) -> Option<Rule> {
    Some(match method {
        "GetStatus" | "GetLogLevels" => Rule::Read(Viewer),
        "SetLogLevel" => change!(Admin, |r: SetLogLevelRequest| format!("channel {}: {}", r.channel, r.level)),
        _ => return None,
    })
}

fn artifacts(method: &str) -> Option<Rule> {
    Some(match method {
        "ListArtifacts" | "ReadArtifact" | "ReadLogs" | "DownloadArtifacts" => Rule::Read(Viewer),
        "DeleteArtifacts" => change!(Operator, |r: DeleteArtifactsRequest| job(&r.job_id)),
        _ => return None,
    })
}

/// Whoever can store an object can have any secret sent anywhere, so every edit takes an admin.
fn config(method: &str) -> Option<Rule> {
    Some(match method {
        "GetObject" | "ListObjects" | "DiffConfig" | "ListConfigVersions" => Rule::Read(Viewer),
        "SaveObjects" => change!(Admin, |r: SaveObjectsRequest, a: SaveObjectsResponse| edited(&r.group, a.outcome)),
        "ApplyObjects" => change!(Admin, |r: ApplyObjectsRequest, a: ApplyObjectsResponse| edited(&r.group, a.outcome)),
        "DeleteObject" => change!(Admin, |r: DeleteObjectRequest| within(&r.group, &format!("{} {}", r.kind, r.id))),
        "UndoConfig" => change!(Admin, |r: UndoConfigRequest, a: UndoConfigResponse| edited(&r.group, a.outcome)),
        "CommitConfig" => change!(Admin, |r: CommitConfigRequest, a: CommitConfigResponse| edited(&r.group, a.outcome)),
        "DeployConfig" => change!(Admin, |r: DeployConfigRequest, a: DeployConfigResponse| edited(&r.group, a.outcome)),
        "RollBackConfig" => {
            change!(Admin, |r: RollBackConfigRequest, a: RollBackConfigResponse| edited(&r.group, a.outcome))
        }
        _ => return None,
    })
}

/// The coordinator asks for an admin, besides, when a run brings objects, a filter or an output path of its own.
fn jobs(method: &str) -> Option<Rule> {
    Some(match method {
        "GetJob" | "ListJobs" | "WatchJob" | "ListTasks" => Rule::Read(Viewer),
        "PreviewCollector" => Rule::Read(Operator),
        "RunCollector" => change!(Operator, |r: RunCollectorRequest, a: RunCollectorResponse| match a.job {
            Some(job) => format!("{}, job {}", collector(&job.group, &job.collector), job.id),
            None => r.run.map_or_default(|run| collector(&run.group, &run.collector)),
        }),
        "PauseJob" => change!(Operator, |r: PauseJobRequest| job(&r.job_id)),
        "ResumeJob" => change!(Operator, |r: ResumeJobRequest| job(&r.job_id)),
        "CancelJob" => change!(Operator, |r: CancelJobRequest| job(&r.job_id)),
        "RerunJob" => change!(Operator, |r: RerunJobRequest| job(&r.job_id)),
        "RetryJob" => change!(Operator, |r: RetryJobRequest| job(&r.job_id)),
        "KeepJob" => change!(Operator, |r: KeepJobRequest| job(&r.job_id)),
        "DeleteJob" => change!(Operator, |r: DeleteJobRequest| job(&r.job_id)),
        _ => return None,
    })
}

/// The coordinator asks for an admin, besides, when a call brings objects of its own.
fn lake(method: &str) -> Option<Rule> {
    Some(match method {
        "ListDatasets" => Rule::Read(Viewer),
        "ExpireDatasets" => change!(Operator, |r: ExpireDatasetsRequest| within(&r.group, "")),
        "RebuildDataset" => {
            change!(Operator, |r: RebuildDatasetRequest| within(&r.group, &format!("Dataset {}", r.dataset)))
        }
        _ => return None,
    })
}

fn schedules(method: &str) -> Option<Rule> {
    Some(match method {
        "ListSchedules" | "PreviewSchedule" => Rule::Read(Viewer),
        "Backfill" => change!(Operator, |r: BackfillRequest| collector(&r.group, &r.collector)),
        _ => return None,
    })
}

fn state(method: &str) -> Option<Rule> {
    Some(match method {
        "GetState" | "ListStateHistory" => Rule::Read(Viewer),
        "SetState" => change!(Operator, |r: SetStateRequest| collector(&r.group, &r.collector)),
        "DeleteState" => change!(Operator, |r: DeleteStateRequest| collector(&r.group, &r.collector)),
        _ => return None,
    })
}

/// Someone who wants a leaked token gone may well give its secret for its name.
fn token(name: &str) -> String {
    format!("token {}", if name.len() > MAX_NAME_BYTES { "…" } else { name })
}

fn job(id: &str) -> String {
    format!("job {id}")
}

fn collector(group: &str, id: &str) -> String {
    within(group, &format!("Collector {id}"))
}

fn within(group: &str, what: &str) -> String {
    let group = if group.is_empty() { DEFAULT_GROUP } else { group };
    if what.is_empty() { format!("group {group}") } else { format!("group {group}: {what}") }
}

fn edited(group: &str, outcome: Option<ConfigOutcome>) -> String {
    let ConfigOutcome { changes, change_count, .. } = outcome.unwrap_or_default();
    let mut names: Vec<_> = changes.iter().take(MAX_NAMED).map(|one| format!("{} {}", one.kind, one.id)).collect();
    if change_count as usize > names.len() {
        names.push(format!("and {} more", change_count as usize - names.len()));
    }
    within(group, &names.join(", "))
}
