//! A process's place in the cluster, or in a cluster of one.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use trawl_proto::v1::{Member, OfficeHolder};

use super::etcd::{Etcd, EtcdSettings};
use super::view::{Office, Term, View};

/// Publishes this process's description, and follows everyone's. Cheap to clone.
#[derive(Clone)]
pub struct Membership {
    id: Arc<str>,
    own: watch::Sender<Member>,
    view: watch::Sender<Arc<View>>,
    /// `None` in a cluster of one.
    etcd: Option<Arc<Etcd>>,
}

impl Membership {
    /// A member of nothing but itself, which wins every election that it enters.
    pub fn alone(own: Member) -> Self {
        let view = View { members: [(own.id.clone(), own.clone())].into(), ..View::default() };
        Self {
            id: own.id.as_str().into(),
            own: watch::Sender::new(own),
            view: watch::Sender::new(view.into()),
            etcd: None,
        }
    }

    /// A member of the cluster in etcd. It sees and is seen once it has been [`start`](Self::start)ed.
    pub fn in_etcd(own: Member, settings: EtcdSettings) -> Self {
        Self { view: watch::Sender::default(), etcd: Some(Arc::new(Etcd::new(settings))), ..Self::alone(own) }
    }

    /// Takes a lease and keeps it, through any outage, until [`leave`](Self::leave).
    pub fn start(&self) {
        if let Some(etcd) = self.etcd.clone() {
            tokio::spawn(etcd.attend(self.own.subscribe(), self.view.clone()));
        }
    }

    /// Gives up the lease, and with it every office, so that nobody waits for it to run out.
    pub async fn leave(&self) {
        if let Some(etcd) = &self.etcd {
            etcd.leave().await;
        }
    }

    /// This process's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// This process's description.
    pub fn own(&self) -> Member {
        self.own.borrow().clone()
    }

    /// Changes this process's description.
    pub fn describe(&self, change: impl FnOnce(&mut Member)) {
        self.own.send_if_modified(|own| {
            let before = own.clone();
            change(own);
            *own != before
        });
    }

    /// The cluster as last heard of.
    pub fn view(&self) -> Arc<View> {
        self.view.borrow().clone()
    }

    /// The view, as it changes.
    pub fn views(&self) -> watch::Receiver<Arc<View>> {
        self.view.subscribe()
    }

    /// Waits until `find` finds something in the view.
    pub async fn wait_for<T>(&self, mut find: impl FnMut(&View) -> Option<T>) -> T {
        let mut views = self.views();
        loop {
            if let Some(found) = find(&views.borrow_and_update().clone()) {
                return found;
            }
            // The sender is a field of `self`, so the wait cannot fail.
            let _ = views.changed().await;
        }
    }

    /// Why this process knows of no Leader, for this group or for any.
    pub fn leader_absence(&self, group: Option<&str>) -> Option<String> {
        if self.etcd.as_ref().is_some_and(|etcd| !etcd.is_in_touch()) {
            return Some(format!("{} cannot reach etcd", self.id));
        }
        self.view().leader_absence(group)
    }

    /// How long a silent member is taken to be alive. `None` in a cluster of one.
    pub fn lease_ttl(&self) -> Option<Duration> {
        self.etcd.as_ref().map(|etcd| etcd.ttl())
    }

    /// What the other members are called with.
    pub(super) fn tls(&self) -> crate::Tls {
        self.etcd.as_ref().map_or_default(|etcd| etcd.tls().clone())
    }

    /// Gives an office to `holder`, or vacates it, unless its term is no longer the one of revision `seen` (0 for
    /// none). The view shows what came of it.
    pub(super) async fn replace(
        &self,
        office: &Office,
        seen: i64,
        holder: Option<&OfficeHolder>,
    ) -> Result<(), etcd_client::Error> {
        if let Some(etcd) = &self.etcd {
            return etcd.replace(office, seen, holder).await;
        }
        self.view.send_modify(|view| {
            let terms = &mut Arc::make_mut(view).terms;
            terms.remove(office);
            terms.extend(holder.map(|holder| (office.clone(), Term { holder: holder.clone(), revision: seen + 1 })));
        });
        Ok(())
    }
}
