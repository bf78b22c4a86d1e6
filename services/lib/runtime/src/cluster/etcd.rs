//! What is kept in etcd: a key for each member and each office, all under the members' leases.

use std::sync::Arc;
use std::time::Duration;

use etcd_client::{
    Client, Compare, CompareOp, ConnectOptions, Error, EventType, GetOptions, KeyValue, PutOptions, Txn, TxnOp,
    WatchOptions,
};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tonic::transport::Endpoint;
use trawl_proto::v1::{Member, OfficeHolder};

use super::view::{Office, Term, View};
use crate::{Backoff, Tls};

const ROOT: &str = "/trawl/";
const MEMBERS: &str = "/trawl/members/";
const SCHEDULER: &str = "/trawl/offices/scheduler";
const COORDINATOR: &str = "/trawl/offices/coordinator";
const ORCHESTRATORS: &str = "/trawl/offices/groups/";
/// A lease that cannot be given up in this time is left to run out.
const FAREWELL: Duration = Duration::from_millis(500);

/// Where etcd is, and how soon it gives up on a member.
#[derive(Clone)]
pub struct EtcdSettings {
    /// The URLs of its servers, which are tried in turn. At least one.
    pub endpoints: Vec<String>,
    /// In whole seconds.
    pub lease_ttl: Duration,
    /// For `https` URLs, be they etcd's or other members'.
    pub tls: Tls,
}

pub struct Etcd {
    settings: EtcdSettings,
    /// The last connection, and the lease, which outlives it.
    session: Mutex<Option<(Client, i64)>>,
    renewed_at: Mutex<Option<Instant>>,
    left: CancellationToken,
}

fn silent<T>(_: T) -> Error {
    Error::IoError(std::io::Error::other("it does not answer"))
}

fn key_of(office: &Office) -> String {
    match office {
        Office::Scheduler => SCHEDULER.into(),
        Office::Coordinator => COORDINATOR.into(),
        Office::Orchestrator(group) => format!("{ORCHESTRATORS}{group}"),
    }
}

/// Keys and values that this version cannot read are passed over.
fn apply(view: &mut View, entry: &KeyValue, exists: bool) {
    let key = entry.key_str().unwrap_or_default();
    if let Some(id) = key.strip_prefix(MEMBERS) {
        view.members.remove(id);
        view.members.extend(Member::decode(entry.value()).ok().filter(|_| exists).map(|member| (id.into(), member)));
        return;
    }
    let office = match (key, key.strip_prefix(ORCHESTRATORS)) {
        (SCHEDULER, _) => Office::Scheduler,
        (COORDINATOR, _) => Office::Coordinator,
        (_, Some(group)) => Office::Orchestrator(group.into()),
        _ => return,
    };
    view.terms.remove(&office);
    let holder = OfficeHolder::decode(entry.value()).ok().filter(|_| exists);
    view.terms.extend(holder.map(|holder| (office, Term { holder, revision: entry.mod_revision() })));
}

impl Etcd {
    pub fn new(settings: EtcdSettings) -> Self {
        Self { settings, session: Mutex::default(), renewed_at: Mutex::default(), left: CancellationToken::new() }
    }

    pub fn tls(&self) -> &Tls {
        &self.settings.tls
    }

    pub fn ttl(&self) -> Duration {
        self.settings.lease_ttl
    }

    /// Whether the lease is known to hold, and so the view to be recent.
    pub fn is_in_touch(&self) -> bool {
        self.renewed_at.lock().is_some_and(|time| time.elapsed() < self.ttl())
    }

    /// Keeps `own` in etcd and `view` up to date, until [`leave`](Self::leave).
    pub async fn attend(self: Arc<Self>, own: watch::Receiver<Member>, view: watch::Sender<Arc<View>>) {
        let attending = async {
            let (mut backoff, mut warned_after) = (Backoff::default(), None);
            for endpoint in self.settings.endpoints.iter().cycle() {
                let Err(error) = self.attend_at(endpoint, own.clone(), &view).await;
                let renewed_at = Some(*self.renewed_at.lock());
                if std::mem::replace(&mut warned_after, renewed_at) != renewed_at {
                    tracing::warn!("waiting for etcd at {endpoint}: {error}");
                    backoff = Backoff::default();
                }
                backoff.wait().await;
            }
        };
        self.left.run_until_cancelled(attending).await;
    }

    /// One server at a time, so that the lease is renewed only while the view is followed too.
    async fn attend_at(
        &self,
        endpoint: &str,
        own: watch::Receiver<Member>,
        view: &watch::Sender<Arc<View>>,
    ) -> Result<!, Error> {
        // A server that is cut off from its peers then ends the watch, instead of going quiet.
        let options = ConnectOptions::new().with_require_leader(true);
        let opening = async {
            let channel = self.tls().connect(&Endpoint::from_shared(endpoint.to_owned())?);
            let mut client = Client::from_channel(etcd_client::Channel::Tonic(channel), Some(options)).await?;
            let lease = self.lease(&mut client).await?;
            *self.session.lock() = Some((client.clone(), lease));
            let all = client.get(ROOT, Some(GetOptions::new().with_prefix())).await?;
            Ok::<_, Error>((client, lease, all))
        };
        let (client, lease, all) = timeout(self.ttl(), opening).await.map_err(silent)??;
        let mut first = View::default();
        all.kvs().iter().for_each(|entry| apply(&mut first, entry, true));
        view.send_replace(first.into());
        let revision = all.header().map_or(0, |header| header.revision());
        tokio::select! {
            failed = self.renew(client.clone(), lease) => failed,
            failed = publish(client.clone(), lease, own) => failed,
            failed = follow(client, revision, view) => failed,
        }
    }

    /// The lease that this process has, or else a new one.
    async fn lease(&self, client: &mut Client) -> Result<i64, Error> {
        let held = self.session.lock().as_ref().map(|(_, lease)| *lease);
        if let Some(lease) = held {
            match client.lease_keep_alive(lease).await {
                Err(Error::LeaseKeepAliveError(_)) => tracing::warn!("the lease ran out: joining the cluster again"),
                kept => return kept.map(|_| lease),
            }
        }
        Ok(client.lease_grant(self.ttl().as_secs() as i64, None).await?.id())
    }

    async fn renew(&self, mut client: Client, lease: i64) -> Result<!, Error> {
        let pause = self.ttl() / 3;
        let (mut keeper, mut answers) = timeout(pause, client.lease_keep_alive(lease)).await.map_err(silent)??;
        loop {
            *self.renewed_at.lock() = Some(Instant::now());
            sleep(pause).await;
            keeper.keep_alive().await?;
            // Giving up this soon leaves time to renew it through another server.
            if timeout(pause, answers.message()).await.map_err(silent)??.is_none_or(|answer| answer.ttl() <= 0) {
                return Err(Error::LeaseKeepAliveError("the lease was not renewed".into()));
            }
        }
    }

    pub async fn replace(&self, office: &Office, seen: i64, holder: Option<&OfficeHolder>) -> Result<(), Error> {
        let (mut client, lease) = self.session.lock().clone().ok_or_else(|| silent(()))?;
        let key = key_of(office);
        let change = match holder {
            Some(holder) => TxnOp::put(key.clone(), holder.encode_to_vec(), Some(PutOptions::new().with_lease(lease))),
            None => TxnOp::delete(key.clone(), None),
        };
        let swap = Txn::new().when([Compare::mod_revision(key, CompareOp::Equal, seen)]).and_then([change]);
        timeout(self.ttl(), client.txn(swap)).await.map_err(silent)?.map(drop)
    }

    pub async fn leave(&self) {
        self.left.cancel();
        let Some((mut client, lease)) = self.session.lock().take() else { return };
        let _ = timeout(FAREWELL, client.lease_revoke(lease)).await;
    }
}

async fn publish(mut client: Client, lease: i64, mut own: watch::Receiver<Member>) -> Result<!, Error> {
    loop {
        let member = own.borrow_and_update().clone();
        let options = PutOptions::new().with_lease(lease);
        client.put(format!("{MEMBERS}{}", member.id), member.encode_to_vec(), Some(options)).await?;
        own.changed().await.map_err(silent)?;
    }
}

async fn follow(mut client: Client, revision: i64, view: &watch::Sender<Arc<View>>) -> Result<!, Error> {
    let options = WatchOptions::new().with_prefix().with_start_revision(revision + 1);
    let mut changes = client.watch(ROOT, Some(options)).await?;
    // A watch whose revision was compacted away is cancelled, with no error.
    while let Some(change) = changes.message().await?.filter(|change| !change.canceled()) {
        view.send_modify(|view| {
            for event in change.events() {
                let exists = event.event_type() == EventType::Put;
                event.kv().into_iter().for_each(|entry| apply(Arc::make_mut(view), entry, exists));
            }
        });
    }
    Err(Error::WatchError("the watch has ended".into()))
}
