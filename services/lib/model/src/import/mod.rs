//! Turns the folder of a Cribl worker group into Trawl files.
//!
//! [`layout`] finds the objects, [`convert`] rewrites each, and [`check`](crate::check()) alone decides which of them
//! Trawl supports.

mod convert;
mod layout;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use serde_json::json;

use self::layout::{Entry, Layout};
use crate::placeholder::{self, Placeholder};
use crate::schema::Syntax;
use crate::{Kind, Object, Problem, Problems, check, needs, resolve_secret_sources, schema};

/// The ending of a file that was left out, which no command reads.
const UNSUPPORTED: &str = ".unsupported";

/// The result of an import.
#[derive(Default)]
pub struct Import {
    /// The content of each file to write, by its relative path.
    pub files: BTreeMap<String, Vec<u8>>,
    /// The objects among them that Trawl can use.
    pub objects: Vec<Object>,
    /// What was left out: its name, and each reason.
    pub unsupported: Vec<(String, Vec<String>)>,
    /// What the user has to see to before a run, beside the placeholders.
    pub notes: Vec<String>,
    /// The credentials to fill in.
    pub placeholders: Vec<Placeholder>,
    /// The state to store, as JSON, by collector id.
    pub states: BTreeMap<String, String>,
}

/// Converts a worker group. `paths` lists its files, relative to its folder and with slashes; `read` is asked only for
/// those that hold configuration. Without `keeps_state`, every `savedState` is dropped.
pub fn from_cribl(
    paths: &BTreeSet<String>,
    read: impl Fn(&str) -> io::Result<Vec<u8>>,
    keeps_state: bool,
) -> Result<Import, Problems> {
    let Layout { entries, foreign } = layout::find(paths, &read)?;
    let mut import = Import { unsupported: foreign, ..Import::default() };
    let mut candidates = Vec::new();
    for entry in entries {
        let (name, is_shipped) = (format!("{} `{}`", entry.kind, entry.id), entry.is_shipped);
        match Candidate::new(entry, keeps_state) {
            Ok(candidate) => candidates.push(candidate),
            Err(_) if is_shipped => {}
            Err(problems) => import.unsupported.push((name, problems.0.iter().map(reason).collect())),
        }
    }
    let mut kept = in_use(candidates);
    import.add_datasets(&mut kept)?;
    import.leave_out_unsupported(&mut kept, &read);
    for candidate in kept {
        import.add(candidate, keeps_state);
    }
    import.placeholders = placeholder::open(&import.objects);
    let warnings = check(&import.objects).into_iter().filter(|warning| !warning.message.starts_with("the placeholder"));
    for warning in warnings {
        // What is missing was left out, not misspelt.
        let note = format!("{}: {}", warning.origin, reason(&warning));
        import.notes.extend(note.split("; the nearest is").next().map(str::to_owned));
    }
    Ok(import)
}

/// An object on its way. Its origin is the file that it is written to.
struct Candidate {
    object: Object,
    is_shipped: bool,
    was_scheduled: bool,
    /// Where a Lookup's table is, and then its content.
    table_path: Option<String>,
    table: Vec<u8>,
}

impl Candidate {
    fn new(entry: Entry, keeps_state: bool) -> Result<Self, Problems> {
        let Entry { kind, id, body, is_shipped, table_path } = entry;
        let was_scheduled = body["schedule"]["enabled"] == true;
        // A name that starts with a dot would be skipped as hidden.
        let name = if id.starts_with('.') { format!("_{id}") } else { id.clone() };
        let origin = format!("{}s/{name}.json", kind.to_string().to_lowercase().trim_end_matches('s'));
        let mut object = Object::from_value(&origin, convert::body(kind, &id, body, keeps_state))?;
        // In a script that Cribl ran, `<in|sort >out` is the shell's own.
        for site in schema::read(&object).sites {
            if site.syntax == Syntax::Shell && !placeholder::find(&site.text).is_empty() {
                placeholder::mark_verbatim(&mut object, &site.path);
            }
        }
        Ok(Self { object, is_shipped, was_scheduled, table_path, table: Vec::new() })
    }

    fn text(&self) -> Vec<u8> {
        format!("{:#}\n", self.object.body).into_bytes()
    }

    /// The object as a command would read it from the files.
    fn resolved(&mut self, read: impl Fn(&str) -> io::Result<Vec<u8>>) -> Result<Object, Problems> {
        let mut objects = [self.object.clone()];
        if let Some(path) = &self.table_path {
            self.table = read(path).map_err(|error| Problem::error(path, "", error.to_string()))?;
            resolve_secret_sources(&mut objects, |_, _| Ok(self.table.clone()), |_| None)?;
        }
        let [object] = objects;
        Ok(object)
    }
}

fn reason(problem: &Problem) -> String {
    let message = problem.message.rsplit_once(" (in ").map_or(problem.message.as_str(), |(message, _object)| message);
    if problem.path.is_empty() { message.to_owned() } else { format!("{}: {message}", problem.path) }
}

fn named_by(object: &Object) -> Vec<(Kind, String)> {
    schema::read(object).sites.iter().filter(|site| site.in_use).flat_map(needs::named_at).collect()
}

/// The user's own objects, and those of Cribl's samples and built-ins that they lead to.
fn in_use(candidates: Vec<Candidate>) -> Vec<Candidate> {
    let is_reached =
        |object: &Object| object.kind == Kind::Routes || (object.kind, &*object.id) == (Kind::Destination, "default");
    let (mut kept, shipped): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|candidate| !candidate.is_shipped || is_reached(&candidate.object));
    let mut shipped: BTreeMap<_, _> =
        shipped.into_iter().map(|it| ((it.object.kind, it.object.id.clone()), it)).collect();
    let mut next = 0;
    while let Some(candidate) = kept.get(next) {
        kept.extend(named_by(&candidate.object).iter().filter_map(|name| shipped.remove(name)));
        next += 1;
    }
    kept
}

impl Import {
    /// Cribl keeps its datasets outside any group.
    fn add_datasets(&mut self, kept: &mut Vec<Candidate>) -> Result<(), Problems> {
        let named = kept.iter().flat_map(|candidate| named_by(&candidate.object));
        for (kind, id) in named.filter(|(kind, _)| *kind == Kind::Dataset).collect::<BTreeSet<_>>() {
            self.notes.push(format!(
                "Dataset `{id}` starts empty, as JSON with no retention: Cribl Lake's events stay there"
            ));
            kept.push(Candidate::new(Entry { kind, id, body: json!({}), is_shipped: false, table_path: None }, false)?);
        }
        Ok(())
    }

    fn leave_out_unsupported(&mut self, kept: &mut Vec<Candidate>, read: impl Fn(&str) -> io::Result<Vec<u8>>) {
        let mut reasons: BTreeMap<String, Vec<String>> = BTreeMap::new();
        let mut objects = Vec::new();
        for candidate in kept.iter_mut() {
            match candidate.resolved(&read) {
                Ok(object) => objects.push(object),
                Err(problems) => {
                    _ = reasons.insert(candidate.object.origin.clone(), problems.0.iter().map(reason).collect())
                }
            }
        }
        for error in check(&objects).iter().filter(|problem| problem.is_error()) {
            reasons.entry(error.origin.clone()).or_default().push(reason(error));
        }
        kept.retain(|candidate| {
            let Object { kind, id, origin, .. } = &candidate.object;
            let Some(reasons) = reasons.remove(origin) else { return true };
            self.unsupported.push((format!("{kind} `{id}`"), reasons));
            self.files.insert(format!("{origin}{UNSUPPORTED}"), candidate.text());
            false
        });
    }

    fn add(&mut self, candidate: Candidate, keeps_state: bool) {
        self.files.insert(candidate.object.origin.clone(), candidate.text());
        let Candidate { object, was_scheduled, table_path, table, .. } = candidate;
        if let Some(name) = object.body["file"].as_str().filter(|_| table_path.is_some()) {
            self.files.insert(format!("lookups/{name}"), table);
        }
        let id = &object.id;
        if was_scheduled {
            self.notes.push(format!("Collector `{id}` runs on a schedule in Cribl, which is disabled here"));
        }
        let by_hand = format!("copy it from Cribl's Manage State into `trawl state set {id}`");
        match object.saved_state() {
            Ok(Some(state)) => _ = self.states.insert(id.clone(), state),
            Ok(None) if object.body["schedule"]["run"]["stateTracking"]["enabled"] != true => {}
            Ok(None) if keeps_state => {
                self.notes.push(format!("Collector `{id}` tracks state, but has no `savedState`: {by_hand}"));
            }
            Ok(None) => {
                self.notes.push(format!("Collector `{id}` starts with no state: use --import-state, or {by_hand}"))
            }
            Err(problem) => self.notes.push(format!("Collector `{id}`: {}; or {by_hand}", reason(&problem))),
        }
        self.objects.push(object);
    }
}
