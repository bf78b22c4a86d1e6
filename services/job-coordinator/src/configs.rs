//! Each group's stored configuration, fetched again only when its version changes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tonic::Status;
use trawl_model::config::{Collector, Group, Schedule};
use trawl_model::{Catalog, Kind, Object, needed_by};
use trawl_proto::v1::{ReadSecretsRequest, ResolveConfigRequest};
use trawl_runtime::{Peers, objects};

/// One collector and all that it can use, checked and ready to run.
pub struct Runnable {
    pub catalog: Catalog,
    pub collector: Collector,
    pub objects: Vec<Object>,
    pub objects_json: String,
}

impl Runnable {
    /// `output` is a run's own, if it has one.
    pub fn new(all: &[Object], id: &str, output: &str) -> Result<Self, Status> {
        let objects = needed_by(all, id, Some(output).filter(|output| !output.is_empty()));
        let catalog = Catalog::ready(&objects).map_err(objects::refusal)?;
        let collector = catalog
            .collectors
            .get(id)
            .cloned()
            .ok_or_else(|| Status::not_found(format!("there is no collector `{id}`")))?;
        Ok(Self { catalog, collector, objects_json: objects::encode(&objects), objects })
    }
}

/// What is in effect in one group.
#[derive(Default)]
pub struct Stored {
    version: u64,
    collectors: HashMap<String, Object>,
    others: Vec<Object>,
    pub limits: Group,
    /// A slot of each of thousands of schedules may fall in the same second.
    runnable: Mutex<HashMap<String, Arc<Runnable>>>,
}

impl Stored {
    /// The stored objects that collector `id` may use, less those that `inline` hides, and `inline` itself.
    pub fn under(&self, inline: Vec<Object>, id: &str) -> Vec<Object> {
        let hidden: HashSet<_> = inline.iter().map(|object| (object.kind, object.id.as_str())).collect();
        let stored = self.collectors.get(id).into_iter().chain(&self.others);
        let stored: Vec<_> =
            stored.filter(|object| !hidden.contains(&(object.kind, object.id.as_str()))).cloned().collect();
        [inline, stored].concat()
    }

    /// A stored collector as its schedule runs it.
    pub fn runnable(&self, id: &str) -> Result<Arc<Runnable>, Status> {
        if let Some(known) = self.runnable.lock().get(id) {
            return Ok(known.clone());
        }
        let runnable = Arc::new(Runnable::new(&self.under(Vec::new(), id), id, "")?);
        self.runnable.lock().insert(id.to_owned(), runnable.clone());
        Ok(runnable)
    }

    /// Does ahead of time what the next slots would wait for. A collector that cannot run says so at its slot.
    pub fn prepare_schedules(&self) {
        let is_scheduled = |object: &&Object| Schedule::of(object).is_some_and(|schedule| schedule.enabled);
        self.collectors.values().filter(is_scheduled).for_each(|object| drop(self.runnable(&object.id)));
    }
}

pub struct Configs {
    peers: Peers,
    groups: Mutex<HashMap<String, Arc<Stored>>>,
}

impl Configs {
    pub fn new(peers: Peers) -> Self {
        Self { peers, groups: Mutex::default() }
    }

    /// What is in effect now.
    pub async fn current(&self, group: &str) -> Result<Arc<Stored>, Status> {
        let known = self.groups.lock().get(group).cloned().unwrap_or_default();
        let request = ResolveConfigRequest { group: group.to_owned(), known_version: known.version };
        let reply = self.peers.config_store().resolve_config(request).await?.into_inner();
        if reply.version == known.version {
            return Ok(known);
        }
        let (collectors, others): (Vec<_>, Vec<_>) =
            objects::decode(&reply.objects_json)?.into_iter().partition(|object| object.kind == Kind::Collector);
        let settings: Vec<_> = others.iter().filter(|object| object.kind == Kind::Group).cloned().collect();
        let collectors: HashMap<_, _> = collectors.into_iter().map(|object| (object.id.clone(), object)).collect();
        // Editing one collector leaves the others as they were prepared.
        let mut runnable = if others == known.others { known.runnable.lock().clone() } else { HashMap::new() };
        runnable.retain(|id, _| collectors.get(id) == known.collectors.get(id));
        let limits = Catalog::ready(&settings).map_err(objects::refusal)?.group;
        let stored =
            Arc::new(Stored { version: reply.version, collectors, others, limits, runnable: Mutex::new(runnable) });
        self.groups.lock().insert(group.to_owned(), stored.clone());
        Ok(stored)
    }

    /// Refuses a run that names a secret which is neither among its objects nor stored.
    pub async fn check_secrets(&self, group: &str, runnable: &Runnable) -> Result<(), Status> {
        let mut missing = trawl_model::secrets_named(&runnable.objects);
        missing.retain(|id| !runnable.catalog.secrets.contains_key(id));
        if !missing.is_empty() {
            let stored = self
                .peers
                .config_store()
                .read_secrets(ReadSecretsRequest { group: group.to_owned() })
                .await?
                .into_inner();
            missing.retain(|id| !stored.secrets_json.contains_key(id));
        }
        match missing.first() {
            None => Ok(()),
            Some(id) => Err(Status::invalid_argument(format!(
                "collector `{}` uses the Secret `{id}`, and there is none",
                runnable.collector.id
            ))),
        }
    }
}
