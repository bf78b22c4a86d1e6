//! A job's data path, compiled once.

use std::sync::Arc;

use trawl_expr::{Env, Expr};
use trawl_model::Catalog;
use trawl_model::config::{Collector, Destination, SourceConf};
use trawl_model::time::TimeRange;

use crate::format::Format;
use crate::formula::Expression;
use crate::lake::{ColumnRegistry, Sieve};
use crate::pipeline::Pipeline;
use crate::read::{Rule, Rules};
use crate::routes::Routes;
use crate::rows::{Dating, Rows};
use crate::tracking::{Memory, Tracker};

/// What a [`Plan`] is made from.
pub struct Settings<'a> {
    /// Holds the rulesets, pipelines, routes and destinations.
    pub catalog: &'a Catalog,
    /// The job's collector.
    pub collector: &'a Collector,
    /// What expressions see as `C`. It is given the catalog's lookup tables.
    pub env: Env,
    /// The job's time range.
    pub range: TimeRange,
    /// The job's filter.
    pub filter: Option<&'a str>,
    /// Replaces the routes and `input.output`.
    pub output: Option<&'a Destination>,
    /// The events' `__inputId`.
    pub input_id: String,
    /// When the job was created. State never moves past it.
    pub created_ms: i64,
    /// The run starts from saved state, so no event is too early.
    pub from_saved_state: bool,
    /// A stateful collector of files or objects: bookmarks remember the events past `latest`.
    pub tracks_objects: bool,
    /// For other stateful collectors, the state and fingerprints that the job started with.
    pub tracking: Option<Memory>,
}

/// One job's compiled data path, which all its sessions share.
pub struct Plan {
    pub(crate) env: Env,
    pub(crate) rules: Rules,
    /// In a replay, the rules that break each stored `_raw` again.
    pub(crate) reparsing: Option<Rules>,
    pub(crate) input_id: String,
    /// The part of the job's range that drops events.
    pub(crate) range: TimeRange,
    pub(crate) tracks_objects: bool,
    pub(crate) reads_objects: bool,
    pub(crate) filter: Option<Expression>,
    pub(crate) metadata: Vec<(String, Expr)>,
    pub(crate) tracker: Option<Tracker>,
    pub(crate) pipeline: Pipeline,
    pub(crate) routes: Routes,
}

impl Plan {
    /// Compiles the rules, expressions, pipelines and routes. The error names what is wrong.
    pub fn new(settings: Settings<'_>) -> Result<Plan, String> {
        let Settings { catalog, collector, env, range, .. } = settings;
        let range = match collector.disable_time_filter() {
            true => TimeRange::default(),
            false => TimeRange { earliest_ms: range.earliest_ms.filter(|_| !settings.from_saved_state), ..range },
        };
        let (input, state_tracking) = (&collector.input, &collector.schedule.run.state_tracking);
        let tracker = settings.tracking.map(|frozen| Tracker::new(state_tracking, frozen, settings.created_ms));
        let (mut rules, mut reparsing) = (Rules::new(catalog, collector, &env)?, None);
        if let SourceConf::Lake(_) = collector.collector.source {
            let sieve = Sieve::new(collector, settings.filter, &env).within(range, settings.tracks_objects);
            let own = std::mem::replace(&mut rules, Rules::for_lake(sieve));
            reparsing = (!input.breaker_rulesets.is_empty()).then_some(own);
        }
        for (id, lookup) in &catalog.lookups {
            env.set_table(id, crate::read::table(lookup.content.as_deref().unwrap_or_default()));
        }
        Ok(Plan {
            rules,
            reparsing,
            env: env.clone(),
            input_id: settings.input_id,
            range,
            tracks_objects: settings.tracks_objects,
            reads_objects: collector.reads_objects(),
            filter: Expression::filter(settings.filter.unwrap_or_default(), "filter".into())?,
            metadata: input.metadata.iter().map(|field| (field.name.clone(), Expr::or_literal(&field.value))).collect(),
            tracker: tracker.transpose()?,
            pipeline: Pipeline::compile(catalog, &env, input.pipeline.as_deref())?,
            routes: Routes::compile(catalog, &env, input, settings.output)?,
        })
    }

    /// Has a `lake` destination agree on its Parquet columns with the dataset's other writers.
    pub fn share_columns(&self, destination: &str, registry: Box<dyn ColumnRegistry>) {
        let found = self.routes.destinations.iter().find(|known| known.id == destination);
        if let Some(Format::Pinned(_, pins)) = found.map(|destination| &destination.format) {
            pins.registry.get_or_init(|| registry);
        }
    }

    /// Gives fields the types that their source knows them to have, for the formats that keep types.
    pub fn declare(&self, fields: &[(String, crate::DeclaredType)]) {
        self.routes.destinations.iter().for_each(|destination| destination.format.declare(fields));
    }

    /// Whether [`Session::add_rows`](crate::Session::add_rows) can take these rows. If not, they are read as JSON lines.
    pub fn takes_rows(&self, rows: &Rows) -> bool {
        // The id that an event has on the network derives from its text.
        let needs_text = self.routes.destinations.iter().any(crate::destination::Destination::is_network);
        // The order of day and month in a written date is settled by the reader.
        let is_dated = |rule: &Arc<Rule>| Dating::new(rows.shape(), rule)?.time(rows, 0);
        !needs_text && rows.is_direct() && self.rules.for_json_lines().and_then(is_dated).is_some()
    }

    /// The ids of the destinations that events can reach.
    pub fn destinations(&self) -> impl Iterator<Item = &str> {
        self.routes.destinations.iter().map(|destination| destination.id.as_str())
    }
}
