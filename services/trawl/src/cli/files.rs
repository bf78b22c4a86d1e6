//! Reads the configuration files that a command names, and fills in their placeholders.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use trawl_model::placeholder::{self, Placeholder};
use trawl_model::{Kind, MAX_FILE_BYTES, Object, Problem, Problems, Severity, read_objects, resolve_secret_sources};
use trawl_proto::v1::ConfigFile;
use walkdir::{DirEntry, WalkDir};

use crate::say;

/// The values of placeholders.
#[derive(clap::Args)]
pub struct Placeholders {
    /// Fill the placeholder <Label|…>. On a terminal, the others are asked for
    #[arg(long = "set", value_name = "LABEL=VALUE")]
    values: Vec<String>,
}

impl Placeholders {
    pub fn fill(&self, objects: &mut [Object]) -> anyhow::Result<()> {
        // A label may hold `=`, and so may a value. Clap is not asked to split them, since its error would show a secret.
        let open = if self.values.is_empty() { Vec::new() } else { placeholder::open(objects) };
        let mut values = BTreeMap::new();
        for given in &self.values {
            let mut splits = given.match_indices('=').map(|(at, _)| (given[..at].trim(), &given[at + 1..]));
            let known = splits.clone().find(|(label, _)| open.iter().any(|open| open.label == *label));
            let (label, value) = known
                .or_else(|| splits.next())
                .ok_or_else(|| crate::exit::Usage("--set takes 'Label=value'".into()))?;
            values.insert(label.to_owned(), value.to_owned());
        }
        for label in placeholder::fill(objects, &values) {
            say!("warning: --set: no placeholder has the label `{label}`");
        }
        Ok(())
    }
}

/// On a terminal, asks for each placeholder that is still open in `needed`, and fills it in `objects`.
pub fn prompt(objects: &mut [Object], needed: &[Object]) -> anyhow::Result<()> {
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return Ok(());
    }
    let mut values = BTreeMap::new();
    for Placeholder { label, description } in placeholder::open(needed) {
        if !description.trim().is_empty() {
            say!("{}", description.trim());
        }
        // Most are credentials, and nothing says which.
        let value = dialoguer::Password::new()
            .with_prompt(format!("{label} (not shown as you type)"))
            .allow_empty_password(true)
            .interact()?;
        values.insert(label, value);
    }
    placeholder::fill(objects, &values);
    Ok(())
}

/// Reads one byte more than a configuration file may have, at most.
pub fn read_limited(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A file that is named is read whatever it is called. In a folder, only JSON and YAML that is not hidden.
fn is_wanted(entry: &DirEntry) -> bool {
    let extension = entry.path().extension().unwrap_or_default().to_ascii_lowercase();
    let is_config = entry.file_type().is_dir() || ["json", "yaml", "yml"].iter().any(|known| extension == *known);
    entry.depth() == 0 || (is_config && !entry.file_name().as_encoded_bytes().starts_with(b"."))
}

/// The objects that could be read, and the problems with those that could not.
pub fn read_all(paths: &[PathBuf]) -> (Vec<Object>, Vec<Problem>) {
    let (mut objects, mut problems) = (Vec::new(), Vec::new());
    for path in paths {
        let before = objects.len() + problems.len();
        for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted) {
            let (file, bytes) = match entry {
                Ok(entry) if entry.file_type().is_dir() => continue,
                Ok(entry) => (entry.path().to_owned(), read_limited(entry.path())),
                Err(error) => (
                    error.path().unwrap_or(path).to_owned(),
                    Err(error.into_io_error().unwrap_or_else(|| io::Error::other("a loop of links"))),
                ),
            };
            let origin = file.to_string_lossy();
            match bytes
                .map_err(|error| Problem::error(&origin, "", error.to_string()).into())
                .and_then(|bytes| read_objects(&origin, &bytes))
            {
                Ok(more) => objects.extend(more),
                Err(Problems(more)) => problems.extend(more),
            }
        }
        if objects.len() + problems.len() == before {
            problems.push(Problem::error(&path.to_string_lossy(), "", "holds no configuration"));
        }
    }
    (objects, problems)
}

/// The objects, with the secrets that come from files and variables read here, so that a server never reads its own.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Object>, Problems> {
    let (mut objects, problems) = read_all(paths);
    if !problems.is_empty() {
        return Err(Problems(problems));
    }
    resolve_secret_sources(&mut objects, read_beside, |name| std::env::var(name).ok())?;
    Ok(objects)
}

/// Reads only the Lookups' files. One that cannot be read here is a warning, since it may be there for a run.
pub fn read_tables(objects: &mut [Object]) -> Vec<Problem> {
    let lookups = objects.iter_mut().filter(|object| object.kind == Kind::Lookup);
    let failures =
        lookups.filter_map(|it| resolve_secret_sources(std::slice::from_mut(it), read_beside, |_| None).err());
    failures.flat_map(|problems| problems.0).map(|problem| Problem { severity: Severity::Warning, ..problem }).collect()
}

fn read_beside(origin: &str, file: &str) -> io::Result<Vec<u8>> {
    read_limited(&Path::new(origin).with_file_name("").join(file))
}

/// The objects as a request carries them.
pub fn for_request(objects: &[Object]) -> Vec<ConfigFile> {
    objects.iter().map(|object| ConfigFile { name: object.origin.clone(), text: object.body.to_string() }).collect()
}
