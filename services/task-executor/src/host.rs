//! Gives sources what a collector's tasks share through the store: secrets, tokens and request budgets.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use tonic::Status;
use trawl_connectors::{Catalogue, Credential, Failure, Host};
use trawl_expr::{Env, Secret};
use trawl_model::{Catalog, Redactor};
use trawl_proto::v1::{
    JobRecord, PutCredentialRequest, ReadSecretsRequest, ReserveRequest, SharedKey, TakeCredentialRequest,
};
use trawl_runtime::{Backoff, Peers, persist};

use crate::catalogue::StoreCatalogue;

pub struct StoreHost {
    peers: Peers,
    group: String,
    collector: String,
    job_tag: String,
    tracks_objects: bool,
    /// The secrets that came with the run, which hide stored ones.
    own_secrets: BTreeMap<String, Secret>,
    env: Env,
    redactor: Arc<Redactor>,
}

fn refused(status: Status) -> Failure {
    Failure::transient(status.message())
}

impl StoreHost {
    pub fn new(
        peers: &Peers,
        record: &JobRecord,
        job_tag: String,
        catalog: &Catalog,
        env: Env,
        redactor: Arc<Redactor>,
    ) -> Self {
        let (group, collector) = (record.job().group.clone(), record.job().collector.clone());
        Self {
            peers: peers.clone(),
            group,
            collector,
            job_tag,
            tracks_objects: record.spec().tracks_objects,
            own_secrets: catalog.secrets.clone(),
            env,
            redactor,
        }
    }

    pub fn dataset(&self, dataset: &str, root: &str) -> Arc<StoreCatalogue> {
        Arc::new(StoreCatalogue {
            peers: self.peers.clone(),
            group: self.group.clone(),
            job_tag: self.job_tag.clone(),
            tracks_objects: self.tracks_objects,
            dataset: dataset.to_owned(),
            root: root.to_owned(),
        })
    }

    fn key(&self, name: &str) -> Option<SharedKey> {
        Some(SharedKey { group: self.group.clone(), collector: self.collector.clone(), name: name.to_owned() })
    }
}

#[async_trait]
impl Host for StoreHost {
    fn catalogue(&self, dataset: &str, root: &str) -> Result<Arc<dyn Catalogue>, Failure> {
        Ok(self.dataset(dataset, root))
    }

    async fn refresh_secrets(&self) -> Result<(), Failure> {
        let stored = persist("read secrets", || async {
            let mut store = self.peers.config_store();
            store.read_secrets(ReadSecretsRequest { group: self.group.clone() }).await
        });
        let mut secrets = self.own_secrets.clone();
        for (id, json) in stored.await.map_err(refused)?.secrets_json {
            let secret =
                serde_json::from_str(&json).map_err(|_| Failure::transient(format!("the Secret `{id}` is damaged")))?;
            self.redactor.add_secret(secrets.entry(id).or_insert(secret));
        }
        self.env.set_secrets(secrets);
        Ok(())
    }

    async fn credential(&self, key: &str, stale: Option<u64>) -> Result<Credential, Failure> {
        let request = TakeCredentialRequest { key: self.key(key), stale };
        let mut backoff = Backoff::default();
        loop {
            let taken =
                persist("take a token", || async { self.peers.task_store().take_credential(request.clone()).await });
            let taken = taken.await.map_err(refused)?;
            let value = serde_json::from_str::<Value>(&taken.value_json).ok();
            match (taken.turn, value) {
                (Some(turn), previous) => return Ok(Credential::Renew { turn, previous }),
                (None, Some(value)) => return Ok(Credential::Current { version: taken.version, value }),
                (None, None) => backoff.wait().await,
            }
        }
    }

    async fn renewed(&self, key: &str, turn: u64, value: Option<Value>) -> Result<u64, Failure> {
        let request = PutCredentialRequest {
            key: self.key(key),
            turn,
            value_json: value.map_or_default(|value| value.to_string()),
        };
        let stored =
            persist("store a token", || async { self.peers.task_store().put_credential(request.clone()).await });
        Ok(stored.await.map_err(refused)?.version)
    }

    async fn pace(&self, budget: &str, cost: Duration) -> Result<(), Failure> {
        let request = ReserveRequest { key: self.key(budget), cost_us: cost.as_micros() as u64 };
        let booked = persist("book a request", || async { self.peers.task_store().reserve(request.clone()).await });
        tokio::time::sleep(Duration::from_micros(booked.await.map_err(refused)?.wait_us)).await;
        Ok(())
    }
}
