//! Where Cribl keeps a worker group's objects: YAML files in two layers, most of them keyed by id.

use std::collections::BTreeSet;
use std::io;

use serde_json::{Value, json};

use crate::{Kind, Problem, Problems, file};

/// What Cribl ships, and the user's changes to it.
const LAYERS: [&str; 2] = ["default/cribl/", "local/cribl/"];
/// Each file, the member that holds its objects, and their kind.
const KEYED_FILES: [(&str, &str, Kind); 7] = [
    ("jobs.yml", "", Kind::Collector),
    ("breakers.yml", "", Kind::Ruleset),
    ("outputs.yml", "/outputs", Kind::Destination),
    ("database-connections.yml", "", Kind::Connection),
    ("hmac-functions.yml", "", Kind::HmacFunction),
    ("secrets.yml", "", Kind::Secret),
    ("vars.yml", "", Kind::Variable),
];
/// Installations have the first name, and the manual the second.
const ROUTE_FILES: [&str; 2] = ["pipelines/route.yml", "pipelines/routes.yml"];
const LOOKUPS: &str = "data/lookups/";
const SHIPPED_LOOKUPS: [&str; 2] = ["model_relative_entropy_top_domains.csv", "service_names_port_numbers.csv"];

/// One object, as Cribl has it.
pub struct Entry {
    pub kind: Kind,
    pub id: String,
    pub body: Value,
    /// It came with Cribl, and the user has not touched it.
    pub is_shipped: bool,
    /// The file of a Lookup's table.
    pub table_path: Option<String>,
}

#[derive(Default)]
pub struct Layout {
    pub entries: Vec<Entry>,
    /// The things that Trawl has no kind for: a name, and why.
    pub foreign: Vec<(String, Vec<String>)>,
}

/// Reads files through both layers, and keeps what is wrong with them.
struct Layers<'a> {
    paths: &'a BTreeSet<String>,
    read: &'a dyn Fn(&str) -> io::Result<Vec<u8>>,
    problems: Vec<Problem>,
}

impl Layers<'_> {
    /// The file with its local changes applied, and those changes. Each is `null` if it is missing.
    fn file(&mut self, name: &str) -> (Value, Value) {
        let [mut merged, local] = LAYERS.map(|layer| {
            let path = format!("{layer}{name}");
            if !self.paths.contains(&path) {
                return Value::Null;
            }
            let bytes = (self.read)(&path).map_err(|error| Problem::error(&path, "", error.to_string()));
            let read = bytes.and_then(|bytes| file::read_mapping(&path, &bytes));
            read.map_err(|problem| self.problems.push(problem)).unwrap_or_default()
        });
        if !local.is_null() {
            overlay(&mut merged, &local);
        }
        (merged, local)
    }

    /// The objects of a file that is keyed by id, each with whether the user has left it alone.
    fn keyed(&mut self, name: &str, member: &str) -> Vec<(String, Value, bool)> {
        let (merged, local) = self.file(name);
        let is_local = |id: &str| local.pointer(member).is_some_and(|objects| objects.get(id).is_some());
        let objects = merged.pointer(member).and_then(Value::as_object).into_iter().flatten();
        objects
            .filter(|(_, body)| !body.is_null())
            .map(|(id, body)| (id.clone(), body.clone(), !is_local(id)))
            .collect()
    }
}

/// Objects are merged at any depth. Anything else is replaced, and `null` takes an object away.
fn overlay(base: &mut Value, changes: &Value) {
    match (base, changes) {
        (Value::Object(base), Value::Object(changes)) => {
            changes.iter().for_each(|(name, change)| overlay(base.entry(name).or_insert(Value::Null), change));
        }
        (base, _) => base.clone_from(changes),
    }
}

pub fn find(paths: &BTreeSet<String>, read: &dyn Fn(&str) -> io::Result<Vec<u8>>) -> Result<Layout, Problems> {
    let in_layers = || paths.iter().filter_map(|path| LAYERS.iter().find_map(|layer| path.strip_prefix(layer)));
    if in_layers().next().is_none() {
        let message = "this is not a worker group's folder: it has no local/cribl or default/cribl. Give \
                       $CRIBL_HOME/groups/GROUP, or $CRIBL_HOME for a single instance";
        return Err(Problem::error("", "", message).into());
    }
    let (mut layers, mut layout) = (Layers { paths, read, problems: Vec::new() }, Layout::default());
    for (name, member, kind) in KEYED_FILES {
        for (id, body, is_shipped) in layers.keyed(name, member) {
            match body["type"].as_str().filter(|job| kind == Kind::Collector && *job != "collection") {
                Some(job) => layout.refuse(format!("Job `{id}`"), format!("it is of type `{job}`, not a collector")),
                // No collector comes with Cribl.
                None => layout.add(kind, &id, body, is_shipped && kind != Kind::Collector),
            }
        }
    }
    let pipelines = in_layers().filter_map(|name| name.strip_circumfix("pipelines/", "/conf.yml"));
    for id in pipelines.collect::<BTreeSet<_>>() {
        let (conf, local) = layers.file(&format!("pipelines/{id}/conf.yml"));
        layout.add(Kind::Pipeline, id, json!({"conf": conf}), local.is_null());
    }
    let routes = ROUTE_FILES.map(|name| layers.file(name)).into_iter().filter(|(routes, _)| !routes.is_null());
    if let Some((routes, local)) = routes.min_by_key(|(_, local)| local.is_null()) {
        layout.add(Kind::Routes, "default", routes, local.is_null());
    }
    if let (limits @ Value::Object(_), local) = layers.file("job-limits.yml") {
        layout.add(Kind::Group, "default", limits, local.is_null());
    }
    for (id, source, is_shipped) in layers.keyed("inputs.yml", "/inputs") {
        if !is_shipped && source["disabled"] != true {
            let kind = source["type"].as_str().unwrap_or_default();
            layout.refuse(format!("Source `{id}`"), format!("it is of type `{kind}`, and Trawl has collectors only"));
        }
    }
    layout.add_lookups(paths);
    layout.refuse_packs(paths);
    Problems::refuse_errors(layers.problems).map(|()| layout)
}

impl Layout {
    fn add(&mut self, kind: Kind, id: &str, body: Value, is_shipped: bool) {
        self.entries.push(Entry { kind, id: id.to_owned(), body, is_shipped, table_path: None });
    }

    fn refuse(&mut self, name: String, why: impl Into<String>) {
        self.foreign.push((name, vec![why.into()]));
    }

    /// Beside each table, a YAML file gives its size.
    fn add_lookups(&mut self, paths: &BTreeSet<String>) {
        for path in paths {
            let name = path.strip_prefix(LOOKUPS).filter(|name| !name.contains('/') && !name.starts_with('.'));
            let Some(name) = name.filter(|name| !name.ends_with(".yml")) else { continue };
            if name.to_lowercase().ends_with(".csv") {
                let (is_shipped, table_path) = (SHIPPED_LOOKUPS.contains(&name), Some(path.clone()));
                let body = json!({"file": name});
                self.entries.push(Entry { kind: Kind::Lookup, id: name.to_owned(), body, is_shipped, table_path });
            } else {
                self.refuse(format!("Lookup `{name}`"), "only a plain CSV file can be a table");
            }
        }
    }

    /// A pack that only processes events shows up as the missing pipeline of whatever uses it.
    fn refuse_packs(&mut self, paths: &BTreeSet<String>) {
        let packs = paths.iter().filter_map(|path| match path.split('/').collect::<Vec<_>>()[..] {
            ["default" | "local", pack, "jobs.yml"] if pack != "cribl" => Some(pack),
            _ => None,
        });
        for pack in packs.collect::<BTreeSet<_>>() {
            self.refuse(format!("Pack `{pack}`"), "it has collectors, and packs are not imported: export them as JSON");
        }
    }
}
