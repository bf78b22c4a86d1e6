//! Refuses configuration changes and ad hoc runs while there is no Leader, and says why.

use http::Request;
use prost::Message;
use tonic::Status;
use tonic::body::Body;
use trawl_proto::v1::*;

use super::Membership;
use crate::auth::MAX_PUBLIC_REQUEST;
use crate::body::Whole;
use crate::{Channel, request};

/// Finds the group in an encoded request, if it names one.
type GroupOf = fn(&[u8]) -> Option<String>;

macro_rules! group_of {
    ($asked:ty $(, $run:ident)?) => {
        |request| Some(<$asked>::decode(request).ok()?$(.$run?)?.group)
    };
}

fn rule(path: &str) -> Option<GroupOf> {
    Some(match path.strip_prefix("/trawl.v1.")? {
        "ConfigService/SaveObjects" => group_of!(SaveObjectsRequest),
        "ConfigService/ApplyObjects" => group_of!(ApplyObjectsRequest),
        "ConfigService/DeleteObject" => group_of!(DeleteObjectRequest),
        "ConfigService/UndoConfig" => group_of!(UndoConfigRequest),
        "ConfigService/CommitConfig" => group_of!(CommitConfigRequest),
        "ConfigService/DeployConfig" => group_of!(DeployConfigRequest),
        "ConfigService/RollBackConfig" => group_of!(RollBackConfigRequest),
        "JobService/RunCollector" => group_of!(RunCollectorRequest, run),
        "JobService/PreviewCollector" => group_of!(PreviewCollectorRequest, run),
        "JobService/RerunJob" => |_| None,
        "LakeService/ExpireDatasets" => group_of!(ExpireDatasetsRequest),
        "LakeService/RebuildDataset" => group_of!(RebuildDatasetRequest),
        "ScheduleService/Backfill" => group_of!(BackfillRequest),
        _ => return None,
    })
}

pub(super) fn needs_leader(path: &str) -> bool {
    rule(path).is_some()
}

/// Puts the check in front of `inner`.
pub fn admit(membership: Membership, inner: Channel) -> Channel {
    inner.behind(move |request, inner| {
        let checked = check(membership.clone(), request);
        async { Ok(inner.send(checked.await?).await) }
    })
}

async fn check(membership: Membership, request: Request<Body>) -> Result<Request<Body>, Status> {
    let Some(group_of) = rule(request.uri().path()) else { return Ok(request) };
    let (head, body) = request.into_parts();
    let whole = Whole::read(body, MAX_PUBLIC_REQUEST).await?;
    let group = group_of(&whole.message());
    match membership.leader_absence(group.as_deref().map(request::group).transpose()?) {
        None => Ok(Request::from_parts(head, whole.into_body())),
        Some(reason) => Err(Status::unavailable(format!(
            "configuration changes and ad hoc runs need a Leader, and {reason}: see `trawl status`"
        ))),
    }
}
