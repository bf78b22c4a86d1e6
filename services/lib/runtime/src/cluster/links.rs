//! Connections to other members, each watched, so that no call waits on one that is frozen or cut off.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tonic::Streaming;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};
use trawl_proto::v1::{Member, MemberRole};

use super::{Membership, Office, View};
use crate::{Backoff, Channel};

/// Added to the lease before a member is called unreachable. One that has died has left the view by then.
const BENEFIT_OF_DOUBT: Duration = Duration::from_secs(1);

/// What a member can be asked at present.
#[derive(Clone, Default)]
pub enum Reach {
    /// It has not been tried yet.
    #[default]
    Unknown,
    /// It takes calls, until the token is cancelled.
    Ready(Channel, CancellationToken),
    /// It does not answer, or says that it cannot serve.
    Down,
}

pub struct Links {
    membership: Membership,
    token: String,
    ttl: Duration,
    /// By member id. A link is kept for as long as its member is, so a deposed Captain is still known to be away.
    reach: Mutex<HashMap<String, Reach>>,
    changed: watch::Sender<()>,
}

impl Links {
    pub fn start(membership: Membership, token: String, ttl: Duration) -> Arc<Self> {
        let links =
            Arc::new(Self { membership, token, ttl, reach: Mutex::default(), changed: watch::Sender::default() });
        tokio::spawn(links.clone().open_ahead());
        links
    }

    /// Told of each change in a member's reach.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// The first question about a member opens the link to it.
    pub fn reach(self: &Arc<Self>, member: &Member) -> Reach {
        let mut known = self.reach.lock();
        if let Some(reach) = known.get(&member.id) {
            return reach.clone();
        }
        tokio::spawn(self.clone().keep(member.clone()));
        known.entry(member.id.clone()).or_default().clone()
    }

    /// Elections go by who reaches the stores and the active coordinator, whether or not anyone is calling them.
    async fn open_ahead(self: Arc<Self>) {
        let own = self.membership.own();
        let open = |view: &View| {
            let coordinator = view.incumbent(&Office::Coordinator).filter(|_| !own.group.is_empty());
            for member in view.with_role(MemberRole::StateStore).chain(coordinator).filter(|other| other.id != own.id) {
                self.reach(member);
            }
            None
        };
        self.membership.wait_for(open).await
    }

    async fn keep(self: Arc<Self>, member: Member) {
        let gone = self.membership.wait_for(|view| (!view.members.contains_key(&member.id)).then_some(()));
        tokio::select! {
            () = gone => {}
            () = self.follow(&member) => {}
        }
        self.reach.lock().remove(&member.id);
        self.changed.send_replace(());
        self.report(&member, false);
    }

    async fn follow(&self, member: &Member) {
        let Ok(channel) = Channel::watchful(&member.url, &self.token, &self.membership.tls(), self.ttl) else {
            tracing::warn!("{} advertises {}, which is not a URL", member.id, member.url);
            self.set(member, Reach::Down);
            return std::future::pending().await;
        };
        loop {
            let doubt = async {
                sleep(self.ttl + BENEFIT_OF_DOUBT).await;
                tracing::warn!("cannot reach {} at {}", member.id, member.url);
                self.report(member, true);
                std::future::pending().await
            };
            let mut health = tokio::select! {
                health = self.connect(member, &channel) => health,
                never = doubt => never,
            };
            self.report(member, false);
            let mut _calls = None;
            while let Ok(Some(said)) = health.message().await {
                let lost = CancellationToken::new();
                let is_serving = said.status() == ServingStatus::Serving;
                self.set(member, if is_serving { Reach::Ready(channel.clone(), lost.clone()) } else { Reach::Down });
                _calls = Some(lost.drop_guard());
            }
            self.set(member, Reach::Down);
        }
    }

    /// A member's health goes by its id, so a new process at a dead one's address is not taken for it.
    async fn connect(&self, member: &Member, channel: &Channel) -> Streaming<HealthCheckResponse> {
        let mut backoff = Backoff::default();
        loop {
            match HealthClient::new(channel.clone()).watch(HealthCheckRequest { service: member.id.clone() }).await {
                Ok(health) => return health.into_inner(),
                Err(_) => self.set(member, Reach::Down),
            }
            backoff.wait().await;
        }
    }

    fn set(&self, member: &Member, reach: Reach) {
        self.reach.lock().insert(member.id.clone(), reach);
        self.changed.send_replace(());
    }

    fn report(&self, member: &Member, is_unreachable: bool) {
        self.membership.describe(|own| {
            own.unreachable.retain(|id| *id != member.id);
            own.unreachable.extend(is_unreachable.then(|| member.id.clone()));
        });
    }
}
