//! What an executor builds once for a job, and all the job's tasks there share.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use trawl_connectors::{CustomCommand, Failure, Fault, Host, Item, Source, SourceContext, open_source, open_upkeep};
use trawl_engine::tracking::Memory;
use trawl_engine::{Plan, Settings};
use trawl_expr::{Env, Map};
use trawl_model::config::Target;
use trawl_model::job::Upkeep;
use trawl_model::{Catalog, Redactor, TimeRange};
use trawl_proto::millis;
use trawl_proto::v1::{GetPlanRequest, GetPlanResponse, JobCategory, JobMode, JobRecord};
use trawl_runtime::{JobFiles, objects, persist};

use crate::Executor;
use crate::body::Throttle;
use crate::destinations::Destinations;
use crate::host::StoreHost;
use crate::items;

pub struct Job {
    pub record: JobRecord,
    pub plan: Arc<Plan>,
    pub source: Arc<dyn Source>,
    pub command: Option<CustomCommand>,
    /// What `__collectible` says of the job.
    pub collectible: Map,
    /// Stands for the events that the source no longer has.
    pub gap: Option<Item>,
    pub destinations: Destinations,
    pub redactor: Arc<Redactor>,
    pub files: JobFiles,
    pub throttle: Option<Arc<Throttle>>,
    /// Whether objects are deleted once they are delivered.
    pub is_destructive: bool,
    /// Whether the source, and not the engine, gives the tasks' shares of the state.
    pub source_tracks: bool,
    /// What is doubtful about its routes, for the log.
    pub warnings: Vec<String>,
    /// Names the installation and the job.
    tag: String,
}

/// The first task to need a job loads it, and the others wait.
type Loading = Arc<OnceCell<Arc<Job>>>;

/// By job id and revision.
#[derive(Default)]
pub struct Jobs(Mutex<HashMap<(String, u32), Loading>>);

impl Jobs {
    pub async fn get(&self, executor: &Executor, job_id: &str, revision: u32) -> Result<Arc<Job>, Failure> {
        let cell = self.0.lock().entry((job_id.to_owned(), revision)).or_default().clone();
        cell.get_or_try_init(|| Job::load(executor, job_id)).await.cloned()
    }

    pub fn forget(&self, is_over: impl Fn(&str) -> bool) {
        self.0.lock().retain(|(job_id, _), _| !is_over(job_id));
    }
}

/// Nothing that this job's tasks could do would get past the fault.
pub fn halt(why: impl ToString) -> Failure {
    Failure::new(Fault::Halt, why)
}

impl Job {
    async fn load(executor: &Executor, job_id: &str) -> Result<Arc<Self>, Failure> {
        let store = executor.peers.task_store();
        let request = GetPlanRequest { job_id: job_id.to_owned() };
        let loaded = persist("load a job", || async { store.clone().get_plan(request.clone()).await }).await;
        let loaded = loaded.map_err(|status| halt(status.message()))?;
        let objects = objects::decode(&loaded.objects_json).map_err(|status| halt(status.message()))?;
        let catalog = Arc::new(Catalog::ready(&objects).map_err(halt)?);
        let redactor = Arc::new(Redactor::new());
        redactor.add_catalog(&catalog);
        let built = Self::build(executor, loaded, catalog, redactor.clone()).await;
        built.map(Arc::new).map_err(|failure| halt(redactor.clean(&failure.message)))
    }

    async fn build(
        executor: &Executor,
        loaded: GetPlanResponse,
        catalog: Arc<Catalog>,
        redactor: Arc<Redactor>,
    ) -> Result<Self, Failure> {
        let record = loaded.record.unwrap_or_default();
        let (job, spec, options) = (record.job(), record.spec(), &executor.options);
        let collector = catalog
            .collectors
            .get(&job.collector)
            .ok_or_else(|| halt("the job's configuration lacks its collector"))?;
        let env = Env::new(catalog.variables.clone(), options.exposed_env.clone(), catalog.group.zone());
        let tag = format!("{}-{}-", loaded.installation, job.id.replace('.', ""));
        let host =
            Arc::new(StoreHost::new(&executor.peers, &record, tag.clone(), &catalog, env.clone(), redactor.clone()));
        host.refresh_secrets().await?;

        let output = trawl_model::job::output(&catalog, &spec.output, &spec.format).map_err(halt)?;
        let range = TimeRange { earliest_ms: job.earliest.map(millis), latest_ms: job.latest.map(millis) };
        let frozen = record.frozen.clone().unwrap_or_default();
        let saved: Value = serde_json::from_str(&frozen.json).unwrap_or(json!({}));
        let mut state = saved.clone();
        let gap = collector.schedule.run.state_tracking.retention.zip(job.create_time).and_then(|(retention, now)| {
            crate::retention::clamp(&mut state, retention, millis(now), frozen.horizon_ms)
        });
        let filter = Some(spec.filter.as_str()).filter(|filter| !filter.is_empty());
        // A source that tracks a column moves its state past every row that it reads, so none may be left for later.
        let source_tracks = job.tracks_state && collector.tracking_column().is_some();
        let kept_range = TimeRange { latest_ms: range.latest_ms.filter(|_| !source_tracks), ..range };
        let mut shaping = if spec.routes_items { items::collector_of(collector) } else { collector.clone() };
        shaping.input.pipeline.take_if(|_| spec.before_pipeline);
        let plan = Plan::new(Settings {
            catalog: &catalog,
            collector: &shaping,
            env: env.clone(),
            // For items, these have done their work in the discovery.
            range: if spec.routes_items { TimeRange::default() } else { kept_range },
            filter: filter.filter(|_| !spec.routes_items),
            output: output.as_ref(),
            input_id: match job.category() {
                JobCategory::Adhoc => format!("collection:{}.adhoc.{}", job.id, job.collector),
                _ => format!("collection:{}", job.collector),
            },
            created_ms: job.create_time.map_or(0, millis),
            from_saved_state: if spec.tracks_objects { !frozen.json.is_empty() } else { state != json!({}) },
            tracks_objects: spec.tracks_objects,
            tracking: (job.tracks_state && !spec.tracks_objects && !source_tracks)
                .then(|| Memory { state: saved, fingerprints: loaded.fingerprints.clone() }),
        })
        .map_err(halt)?;

        // Objects may have appeared in the last job's range since that was listed.
        let horizon_ms = frozen.horizon_ms.filter(|_| spec.lists_everything);
        let earliest_ms =
            range.earliest_ms.map(|earliest| horizon_ms.map_or(earliest, |horizon| horizon.min(earliest)));
        let mut context = SourceContext {
            catalog: catalog.clone(),
            collector: collector.clone(),
            env,
            range,
            listing_range: TimeRange { earliest_ms, ..range },
            filter: filter.map(str::to_owned),
            state,
            // A source's own fingerprints make sense only beside the state that they were saved with.
            fingerprints: source_tracks.then(|| if record.state_moved { Vec::new() } else { loaded.fingerprints }),
            outputs: Vec::new(),
            host: host.clone(),
            policy: options.policy.clone(),
            redactor: redactor.clone(),
        };
        let is_routed = job.mode() == JobMode::Run && output.is_none() && collector.input.send_to_routes;
        let warnings = if is_routed { trawl_model::route_warnings(&catalog) } else { Vec::new() };
        let mut destinations = Destinations::default();
        let by_id = |id: &str| output.as_ref().filter(|own| own.id == id).or(catalog.destinations.get(id));
        for destination in plan.destinations().filter(|_| job.mode() == JobMode::Run).filter_map(by_id) {
            if matches!(destination.target, Target::Stdout) && !options.has_stdout {
                return Err(halt(
                    "this job prints to stdout, which a server does not have: resume it with `trawl run`, or cancel it",
                ));
            }
            destinations.open(destination, &plan, &host, &mut context).await?;
        }
        let command = if spec.routes_items { None } else { CustomCommand::new(&context)? };
        let mut collectible = Map::new();
        collectible.insert("collectorId".into(), json!(collector.id));
        collectible.insert("collectorType".into(), json!(collector.collector.source.type_name()));
        if !spec.tracks_objects && context.state != json!({}) {
            collectible.insert("state".into(), context.state.clone());
        }
        let source = match Upkeep::of(&job.collector) {
            Some((upkeep, _)) => open_upkeep(&context, upkeep)?,
            None => open_source(context).await?,
        };
        Ok(Self {
            plan: Arc::new(plan),
            source,
            command,
            collectible,
            gap,
            warnings,
            destinations,
            redactor,
            files: executor.shipper.job_of(&record),
            throttle: collector.input.throttle_rate_per_sec.map(|rate| Arc::new(Throttle::new(rate))),
            source_tracks,
            is_destructive: shaping.collector.destructive && job.mode() == JobMode::Run,
            tag,
            record,
        })
    }

    /// What the names of a task's files have in common, and no other file has.
    pub fn tag(&self, task: u32) -> String {
        format!("{}{task}", self.tag)
    }
}
