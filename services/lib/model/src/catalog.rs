//! A configuration that is ready to run.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;
use trawl_expr::{Map, Secret};

use crate::check::{self, Purpose};
use crate::config::default_destination::DefaultDestination;
use crate::config::variable::Variable;
use crate::config::{
    self, Collector, Dataset, DatasetFormat, Destination, Format, Group, Hidden, HmacFunction, Pipeline, Routes,
    Ruleset, SourceConf, StorageLocation, Target,
};
use crate::{Kind, Object, Problem, Problems, Severity, builtin, schema};

/// Checked objects by id, the built-in ones included. Every id that a collector can reach is here, save a Secret's.
#[derive(Clone, Default)]
pub struct Catalog {
    /// The collectors.
    pub collectors: BTreeMap<String, Collector>,
    /// The event breaker rulesets.
    pub rulesets: BTreeMap<String, Ruleset>,
    /// The pipelines.
    pub pipelines: BTreeMap<String, Pipeline>,
    /// The destinations. The one named `default` gets the events that no route takes.
    pub destinations: BTreeMap<String, Destination>,
    /// The folders and buckets of the Lake.
    pub storage_locations: BTreeMap<String, StorageLocation>,
    /// The Lake's datasets.
    pub datasets: BTreeMap<String, Dataset>,
    /// The destinations of type `default`, each with the id that it stands for. `destinations` has that under both.
    pub aliases: BTreeMap<String, String>,
    /// The lookup tables.
    pub lookups: BTreeMap<String, config::LookupTable>,
    /// The functions that sign requests.
    pub hmac_functions: BTreeMap<String, HmacFunction>,
    /// The connections to databases.
    pub connections: BTreeMap<String, config::Connection>,
    /// The Secrets that were among the objects.
    pub secrets: BTreeMap<String, Secret>,
    /// The routing table.
    pub routes: Option<Routes>,
    /// What expressions see as `C.vars`.
    pub variables: Map,
    /// The group's settings.
    pub group: Group,
    /// The credentials written in the objects' fields, for a [`Redactor`](crate::Redactor).
    pub credentials: Vec<Hidden>,
}

impl Catalog {
    /// Checks objects for a run or a deploy: open placeholders and missing references are errors. Only errors are
    /// returned; [`check`](crate::check) gives the warnings.
    pub fn ready(objects: &[Object]) -> Result<Catalog, Problems> {
        let mut catalog = Catalog::default();
        for object in builtin::objects() {
            catalog.insert(&object, &schema::read(&object).tidy)?;
        }
        Problems::refuse_errors(check::review(objects, Purpose::Run, &mut catalog))?;
        for (alias, id) in &catalog.aliases {
            let meant = catalog.destinations.get(id).cloned();
            catalog.destinations.extend(meant.map(|meant| (alias.clone(), meant)));
        }
        catalog.link_datasets();
        Ok(catalog)
    }

    /// A dataset, and where it is kept.
    pub fn dataset(&self, id: &str) -> Option<(&Dataset, &StorageLocation)> {
        let dataset = self.datasets.get(id)?;
        Some((dataset, self.storage_locations.get(&dataset.storage_location_id)?))
    }

    /// Gives each `lake` destination the place and format of its dataset.
    fn link_datasets(&mut self) {
        let mut destinations = std::mem::take(&mut self.destinations);
        for destination in destinations.values_mut() {
            if let Target::Lake(lake) = &mut destination.target
                && let Some((dataset, location)) = self.dataset(&lake.dataset)
            {
                lake.location = Some(Box::new(location.clone()));
                destination.format = if dataset.format == DatasetFormat::Json { Format::Json } else { Format::Parquet };
                (destination.compress, destination.partition_expr) = (config::Compression::Gzip, None);
            }
        }
        self.destinations = destinations;
    }

    /// Whether a collector's events have anywhere to go: a route, its own output, or the destination `default`.
    pub fn has_destination(&self, Collector { input, .. }: &Collector) -> bool {
        let is_routed = input.send_to_routes && self.routes.as_ref().is_some_and(|table| !table.routes.is_empty());
        is_routed || input.output.is_some() || self.destinations.contains_key("default")
    }

    /// Adds an object, given the tidy form of its body.
    pub(crate) fn insert(&mut self, object: &Object, tidy: &Value) -> Result<(), Problem> {
        let id = object.id.clone();
        match object.kind {
            Kind::Collector => {
                let mut collector: Collector = typed(object, tidy)?;
                let rulesets = &mut collector.input.breaker_rulesets;
                match collector.collector.source {
                    SourceConf::HealthCheck(_) if rulesets.is_empty() => rulesets.push("Cribl".into()),
                    SourceConf::Database(_) if rulesets.is_empty() => rulesets.push("Cribl".into()),
                    SourceConf::Splunk(_) if rulesets.is_empty() => rulesets.push("Splunk Search Ruleset".into()),
                    _ => {}
                }
                self.collectors.insert(id, collector);
            }
            Kind::Ruleset => _ = self.rulesets.insert(id, typed(object, tidy)?),
            Kind::Pipeline => _ = self.pipelines.insert(id, typed(object, tidy)?),
            Kind::Destination if DefaultDestination::describes(object) => {
                self.aliases.insert(id, typed::<DefaultDestination>(object, tidy)?.default_id);
            }
            Kind::Lookup => _ = self.lookups.insert(id, typed(object, tidy)?),
            Kind::Destination => _ = self.destinations.insert(id, typed(object, tidy)?),
            Kind::StorageLocation => _ = self.storage_locations.insert(id, typed(object, tidy)?),
            Kind::Dataset => _ = self.datasets.insert(id, typed(object, tidy)?),
            Kind::HmacFunction => _ = self.hmac_functions.insert(id, typed(object, tidy)?),
            Kind::Connection => _ = self.connections.insert(id, typed(object, tidy)?),
            Kind::Secret => _ = self.secrets.insert(id, typed::<config::secret::Secret>(object, tidy)?.into()),
            Kind::Variable => {
                let value = typed::<Variable>(object, tidy)?.into_value();
                self.variables.insert(id, value.map_err(|why| object.problem(Severity::Error, "value", why))?);
            }
            Kind::Routes => self.routes = Some(typed(object, tidy)?),
            Kind::Group => self.group = typed(object, tidy)?,
        }
        Ok(())
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Variables and expressions may hold credentials.
        f.debug_struct("Catalog").field("collectors", &self.collectors.keys()).finish_non_exhaustive()
    }
}

fn typed<T: DeserializeOwned>(object: &Object, tidy: &Value) -> Result<T, Problem> {
    // The walk has vouched for the value, and serde's message could quote a credential.
    T::deserialize(tidy).map_err(|_| object.problem(Severity::Error, "", "cannot be read, though no field is at fault"))
}
