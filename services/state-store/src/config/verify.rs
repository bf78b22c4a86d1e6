//! Whether objects may be saved, and whether they can run.

use std::collections::{BTreeMap, BTreeSet};

use tonic::Status;
use trawl_model::config::{Collector, Mode};
use trawl_model::{Catalog, Kind, Object, Problem, Problems};
use trawl_runtime::problems::{line, refusal};

use super::edit::BATCH;
use super::name::Name;

/// Checks objects for the draft, whose other objects, collectors aside, are `others`. Returns the warnings.
pub fn savable<'a>(others: Vec<Object>, objects: impl Iterator<Item = &'a Object>) -> Result<Vec<String>, Status> {
    // What was already wrong with the others is not this request's concern.
    let mut seen: BTreeSet<_> = trawl_model::check(&others).iter().map(Problem::to_string).collect();
    let (collectors, shared): (Vec<_>, Vec<_>) = objects.partition(|object| object.kind == Kind::Collector);
    let mut surroundings = Surroundings::new(others.into_iter().chain(shared.into_iter().cloned()).collect());
    let mut problems = trawl_model::check(&surroundings.objects);
    for batch in collectors.chunks(surroundings.batch()) {
        problems.extend(surroundings.with(batch.iter().copied().cloned().collect(), trawl_model::check));
    }
    problems.retain(|problem| seen.insert(problem.to_string()));
    let (errors, warnings): (Vec<_>, Vec<_>) = problems.into_iter().partition(Problem::is_error);
    if errors.is_empty() { Ok(warnings.iter().map(line).collect()) } else { Err(refusal(Problems(errors))) }
}

/// The objects that collectors can use, against which collectors are checked a batch at a time.
pub struct Surroundings {
    objects: Vec<Object>,
}

impl Surroundings {
    pub fn new(objects: Vec<Object>) -> Self {
        Self { objects }
    }

    /// How many collectors to check at once: so many that checking the surroundings again at most doubles the work.
    pub fn batch(&self) -> usize {
        BATCH.max(self.objects.len())
    }

    fn with<T>(&mut self, collectors: Vec<Object>, look: impl FnOnce(&[Object]) -> T) -> T {
        let length = self.objects.len();
        self.objects.extend(collectors);
        let found = look(&self.objects);
        self.objects.truncate(length);
        found
    }

    /// What keeps these collectors, or the surroundings, from running.
    pub fn faults(&mut self, collectors: Vec<Object>) -> Vec<Problem> {
        self.with(collectors, |objects| match Catalog::ready(objects) {
            Ok(catalog) => objects.iter().flat_map(|object| server_faults(&catalog, object)).collect(),
            Err(problems) => problems.0,
        })
    }

    /// Takes out the collectors that cannot run, and says why for each.
    pub fn remove_unsound(&mut self, collectors: &mut BTreeMap<Name, Object>) -> Vec<(Name, String)> {
        let mut removed = Vec::new();
        while !collectors.is_empty() {
            // A problem tells only its file, so each collector is given its name for one.
            let tagged = |(name, object): (&Name, &Object)| Object { origin: name.as_str().into(), ..object.clone() };
            let faults = self.faults(collectors.iter().map(tagged).collect());
            let Some(first) = faults.first() else { break };
            let count = removed.len();
            for fault in &faults {
                let culprit = collectors.remove_entry(&Name::stored(&fault.origin));
                removed.extend(culprit.map(|(name, _)| (name, format!("{}: {}", fault.path, fault.message))));
            }
            // The fault lies in the surroundings.
            if removed.len() == count {
                removed.extend(std::mem::take(collectors).into_keys().map(|name| (name, line(first))));
            }
        }
        removed
    }
}

/// What a local run can do without, but a server cannot.
fn server_faults(catalog: &Catalog, object: &Object) -> Vec<Problem> {
    let fault = |path, why: String| Problem::error(&object.origin, path, format!("{why} (in {})", Name::of(object)));
    let secrets = trawl_model::secrets_named(std::slice::from_ref(object));
    let missing = secrets.iter().filter(|id| !catalog.secrets.contains_key(*id));
    let mut faults: Vec<_> = missing.map(|id| fault("", format!("there is no Secret `{id}`"))).collect();
    if object.kind == Kind::Collector && delivers_nowhere(catalog, &catalog.collectors[&object.id]) {
        let advice = "set `input.output` with `sendToRoutes: false`, or add Routes or a Destination `default`";
        faults.push(fault("schedule.enabled", format!("the schedule has no destination: {advice}")));
    }
    faults
}

fn delivers_nowhere(catalog: &Catalog, collector: &Collector) -> bool {
    collector.schedule.enabled && collector.schedule.run.mode == Mode::Run && !catalog.has_destination(collector)
}
