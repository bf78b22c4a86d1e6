//! Sends each call, whoever makes it, to a member that can answer it. It reads no more than the path and headers.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderValue, Request, Response};
use http_body_util::BodyExt;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::body::Body;
use tower::{BoxError, ServiceExt, service_fn};
use trawl_proto::v1::{Member, MemberRole};

use super::links::{Links, Reach};
use super::{Membership, Office, View, admission, role_name};
use crate::{Channel, body};

/// The member that a call was sent to, which answers it itself or not at all. So no call goes round in circles.
const ADDRESSEE: &str = "trawl-addressee";
/// The group whose orchestrator a call is for.
const GROUP: &str = "trawl-group";
/// Added to the lease, for the time that a call waits for someone to take it. That covers a failover.
const ELECTION: Duration = Duration::from_secs(2);

/// A channel whose calls to the DispatchService go to a group's orchestrator, and not to the active coordinator.
pub fn to_group(channel: Channel, group: &str) -> Channel {
    let group = HeaderValue::try_from(group).ok();
    Channel::new(channel.map_request(move |mut request: Request<Body>| {
        request.headers_mut().extend(group.clone().map(|group| (http::HeaderName::from_static(GROUP), group)));
        request
    }))
}

/// Who can answer a call.
enum Target {
    Here,
    Any(MemberRole),
    Holder(Office),
    /// The active coordinator or, while it is away, this process: the call needs only the store.
    CoordinatorOrHere,
}

/// Where a call goes.
enum Way {
    Here,
    There { id: String, channel: Channel, lost: CancellationToken },
}

/// The way from one process to all the services. Cheap to clone.
#[derive(Clone)]
pub struct Router(Arc<Shared>);

struct Shared {
    membership: Membership,
    roles: Vec<i32>,
    here: Channel,
    links: Arc<Links>,
    patience: Duration,
}

impl Router {
    /// `here` reaches this process's own services, and `token` is the cluster's. A member that is alone has no router.
    pub fn new(membership: Membership, here: Channel, token: String) -> Option<Self> {
        let ttl = membership.lease_ttl()?;
        let (links, roles) = (Links::start(membership.clone(), token, ttl), membership.own().roles);
        Some(Self(Arc::new(Shared { membership, roles, here, links, patience: ttl + ELECTION })))
    }

    /// A channel to every service.
    pub fn channel(self) -> Channel {
        Channel::new(service_fn(move |request| {
            let router = self.0.clone();
            async move { Ok::<_, BoxError>(router.call(request).await.unwrap_or_else(Status::into_http)) }
        }))
    }
}

impl Shared {
    fn target(&self, request: &Request<Body>) -> Result<Target, Status> {
        let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
        match header(ADDRESSEE) {
            Some(id) if id == self.membership.id() => return Ok(Target::Here),
            Some(id) => return Err(Status::unavailable(format!("{id} is no longer at this address"))),
            None => {}
        }
        let path = request.uri().path();
        let Some((service, _)) = path.strip_prefix("/trawl.v1.").and_then(|rest| rest.split_once('/')) else {
            return Ok(Target::Here);
        };
        Ok(match service {
            "ClusterService" => Target::Here,
            "DispatchService" => {
                Target::Holder(header(GROUP).map_or(Office::Coordinator, |group| Office::Orchestrator(group.into())))
            }
            "JobService" | "LakeService" if admission::needs_leader(path) => Target::Holder(Office::Coordinator),
            "JobService" | "LakeService" => Target::CoordinatorOrHere,
            "ScheduleService" => Target::Any(MemberRole::Scheduler),
            "ArtifactService" | "ArtifactIntakeService" => Target::Any(MemberRole::Artifact),
            _ => Target::Any(MemberRole::StateStore),
        })
    }

    async fn call(self: Arc<Self>, mut request: Request<Body>) -> Result<Response<Body>, Status> {
        let target = self.target(&request)?;
        let Way::There { id, channel, lost } = self.find(&target).await? else {
            return self.here.clone().oneshot(request).await.map_err(Status::from_error);
        };
        request
            .headers_mut()
            .extend(HeaderValue::try_from(&id).ok().map(|id| (http::HeaderName::from_static(ADDRESSEE), id)));
        let callee = id.clone();
        let failed =
            move |status: Status| Status::unavailable(format!("{callee} does not answer: {}", status.message()));
        let mut cut = Box::pin(self.cut(target, id.clone(), lost));
        tokio::select! {
            response = channel.oneshot(request) => {
                let response = response.map_err(|error| failed(Status::from_error(error)))?;
                Ok(response.map(|body| body::until(Body::new(body.map_err(failed)), cut)))
            }
            status = &mut cut => Err(status),
        }
    }

    /// Waits until a call to a member should be given up.
    async fn cut(self: Arc<Self>, target: Target, id: String, lost: CancellationToken) -> Status {
        let Target::Holder(office) = target else {
            lost.cancelled().await;
            return Status::unavailable(format!("{id} is no longer serving"));
        };
        let deposed =
            self.membership.wait_for(|view| view.holder(&office).is_none_or(|now| now.member != id).then_some(()));
        lost.run_until_cancelled(deposed).await;
        Status::unavailable(format!("{id} is no longer serving as {office}"))
    }

    async fn find(&self, target: &Target) -> Result<Way, Status> {
        let (mut views, mut links) = (self.membership.views(), self.links.changes());
        let deadline = Instant::now() + self.patience;
        loop {
            let view = views.borrow_and_update().clone();
            if let Some(way) = self.choose(target, &view) {
                return Ok(way);
            }
            tokio::select! {
                _ = views.changed() => {}
                _ = links.changed() => {}
                () = sleep_until(deadline) => break,
            }
        }
        Err(Status::unavailable(match target {
            Target::Any(role) => format!("no {} is serving", role_name(*role)),
            Target::Holder(office) => format!("no {office} is within reach"),
            Target::Here | Target::CoordinatorOrHere => "the active coordinator does not answer".into(),
        }))
    }

    fn choose(&self, target: &Target, view: &View) -> Option<Way> {
        match target {
            Target::Here => Some(Way::Here),
            Target::Any(role) if self.roles.contains(&(*role).into()) => Some(Way::Here),
            Target::Any(role) => {
                let mut ready: Vec<_> = view.with_role(*role).filter_map(|member| self.way_to(member)).collect();
                (!ready.is_empty()).then(|| ready.swap_remove(fastrand::usize(..ready.len())))
            }
            Target::Holder(office) => self.way_to(view.incumbent(office)?),
            Target::CoordinatorOrHere => match view.incumbent(&Office::Coordinator) {
                None => Some(Way::Here),
                Some(active) => {
                    self.way_to(active).or_else(|| matches!(self.links.reach(active), Reach::Down).then_some(Way::Here))
                }
            },
        }
    }

    fn way_to(&self, member: &Member) -> Option<Way> {
        if member.id == self.membership.id() {
            return Some(Way::Here);
        }
        let Reach::Ready(channel, lost) = self.links.reach(member) else { return None };
        Some(Way::There { id: member.id.clone(), channel, lost })
    }
}
