//! A job's destinations, opened.

use std::collections::BTreeMap;
use std::sync::Arc;

use trawl_connectors::{
    Failure, Outlet, Sender, SourceContext, dataset_root, dead_letter_place, open_outlet, open_sender, output_root,
};
use trawl_engine::Plan;
use trawl_model::config::{Destination, Target};

use crate::catalogue::StoreCatalogue;
use crate::host::StoreHost;

pub struct Opened {
    /// For a network destination, this takes its dead letters.
    pub outlet: Arc<dyn Outlet>,
    /// Of a network destination.
    pub sender: Option<Arc<Sender>>,
    /// Of a `lake` destination.
    pub dataset: Option<Arc<StoreCatalogue>>,
}

/// By id.
#[derive(Default)]
pub struct Destinations(BTreeMap<String, Opened>);

impl Destinations {
    /// Opens one more. `plan` learns a dataset's columns, and `source` where the job writes.
    pub async fn open(
        &mut self,
        destination: &Destination,
        plan: &Plan,
        host: &StoreHost,
        source: &mut SourceContext,
    ) -> Result<(), Failure> {
        let SourceContext { catalog, env, policy, outputs, .. } = source;
        let dead_letters = dead_letter_place(destination, catalog, policy)?;
        let outlet = open_outlet(dead_letters.as_ref().unwrap_or(destination), env, policy).await?;
        outputs.extend(output_root(destination, env));
        let mut dataset = None;
        if let Target::Lake(lake) = &destination.target
            && let Some(location) = &lake.location
        {
            let catalogue = host.dataset(&lake.dataset, &dataset_root(&lake.dataset, location, env, policy)?);
            plan.share_columns(&destination.id, catalogue.registry());
            outputs.push(catalogue.root.clone());
            dataset = Some(catalogue);
        }
        let sender = open_sender(destination, source)?.map(Arc::new);
        self.0.insert(destination.id.clone(), Opened { outlet, sender, dataset });
        Ok(())
    }

    pub fn get(&self, id: &str) -> Result<&Opened, Failure> {
        let gone =
            || format!("files are staged for destination `{id}`, which the collector no longer uses: restore it");
        self.0.get(id).ok_or_else(|| Failure::transient(gone()))
    }

    pub fn outlets(&self) -> impl Iterator<Item = &Arc<dyn Outlet>> {
        self.0.values().map(|opened| &opened.outlet)
    }
}
