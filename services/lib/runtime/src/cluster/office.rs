//! Standing for an office, and doing its work for as long as it is held.

use std::pin::pin;
use std::time::Duration;

use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use trawl_proto::v1::OfficeHolder;

use super::view::{Office, Stance, View};
use super::{CAPTAIN, Membership};
use crate::Backoff;
use crate::telemetry::metrics;

/// How long work has to wind up when its term ends, and a member that is stopping has to resign.
const HANDOVER: Duration = Duration::from_millis(400);

struct Candidacy<'a, S> {
    membership: &'a Membership,
    office: Office,
    holder: OfficeHolder,
    stance: S,
    stop: &'a CancellationToken,
}

impl Membership {
    /// Takes and gives up an office as `stance` says, until `stop`. In each term it runs `work`, whose token is
    /// cancelled when the term ends. Work that ends sooner is started again, if etcd confirms the office.
    pub async fn stand_for<F: Future<Output = Result<(), Status>>>(
        &self,
        office: Office,
        as_captain: bool,
        stop: &CancellationToken,
        stance: impl Fn(&View) -> Stance,
        mut work: impl FnMut(CancellationToken) -> F,
    ) {
        let holder = OfficeHolder { member: self.id().to_owned(), captain: as_captain };
        let candidacy = Candidacy { membership: self, office, holder, stance, stop };
        let (office, holder) = (&candidacy.office, &candidacy.holder);
        let (mut views, mut backoff, mut served) = (self.views(), Backoff::default(), None);
        while !stop.is_cancelled() {
            let view = views.borrow_and_update().clone();
            let seen = view.terms.get(office).map_or(0, |term| term.revision);
            let change = match (candidacy.term_in(&view), (candidacy.stance)(&view)) {
                (Some(_), Stance::Leave(_)) => Some(None),
                (Some(term), _) if served.replace(term) != Some(term) => {
                    if candidacy.serve(term, &mut work).await {
                        backoff = Backoff::default();
                    } else {
                        backoff.wait().await;
                    }
                    continue;
                }
                (Some(_), _) | (None, Stance::Seek) => Some(Some(holder)),
                (None, _) => None,
            };
            let step = async {
                match change {
                    Some(holder) if self.replace(office, seen, holder).await.is_err() => backoff.wait().await,
                    _ => drop(views.changed().await),
                }
            };
            stop.run_until_cancelled(step).await;
        }
        if let Some(term) = candidacy.term_in(&self.view()) {
            // Failing that, it goes with the lease.
            let _ = timeout(HANDOVER, self.replace(office, term, None)).await;
        }
    }
}

impl<S: Fn(&View) -> Stance> Candidacy<'_, S> {
    fn term_in(&self, view: &View) -> Option<i64> {
        view.terms.get(&self.office).filter(|term| term.holder == self.holder).map(|term| term.revision)
    }

    /// Returns whether the work lasted the whole term.
    async fn serve<F: Future<Output = Result<(), Status>>>(
        &self,
        term: i64,
        work: impl FnOnce(CancellationToken) -> F,
    ) -> bool {
        let title = if self.holder.captain { format!("Captain, the {}", self.office) } else { self.office.to_string() };
        self.log(&format!("elected {title}"));
        let office = match self.office {
            Office::Scheduler => "scheduler",
            Office::Coordinator => "coordinator",
            Office::Orchestrator(_) => "orchestrator",
        };
        metrics::elected(office, self.holder.captain);
        let end = self.membership.wait_for(|view| match ((self.stance)(view), view.holder(&self.office)) {
            (_, Some(holder)) if *holder != self.holder => Some(format!("{} has taken over", holder.member)),
            (Stance::Leave(reason), _) => Some(reason),
            _ => (self.term_in(view) != Some(term)).then(|| "its term is over".into()),
        });
        let over = CancellationToken::new();
        let mut work = pin!(work(over.clone()));
        tokio::select! {
            ended = &mut work => {
                self.log(&format!("refused as {title}: {}", ended.err().as_ref().map_or("", Status::message)));
                false
            }
            reason = self.stop.run_until_cancelled(end) => {
                self.log(&format!("stepping down as {title}{}", reason.map_or_default(|why| format!(": {why}"))));
                over.cancel();
                let _ = timeout(HANDOVER, work).await;
                true
            }
        }
    }

    fn log(&self, step: &str) {
        if self.holder.captain {
            tracing::info!(target: CAPTAIN, "{step}");
        } else if self.membership.lease_ttl().is_some() {
            tracing::info!("{step}");
        }
    }
}
