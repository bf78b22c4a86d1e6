//! `trawl import`.

use std::collections::BTreeSet;
use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::Context;
use trawl_model::import;
use trawl_proto::v1::SetStateRequest;
use walkdir::WalkDir;

use super::print::count;
use super::{Global, files};
use crate::connection::Connection;
use crate::exit::Usage;
use crate::say;

/// Convert a Cribl worker group's folder into Trawl files
#[derive(clap::Args)]
pub struct Import {
    /// $CRIBL_HOME/groups/GROUP, or $CRIBL_HOME for a single instance
    #[arg(value_name = "CRIBL_GROUP_DIR")]
    group_dir: PathBuf,
    /// A new or empty folder for the files
    #[arg(long, short, value_name = "DIR", default_value = "trawl-config")]
    output: PathBuf,
    /// Also replace each collector's state with its `savedState`
    #[arg(long)]
    import_state: bool,
}

impl Import {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let output = self.output.display();
        if self.output.is_file() || self.output.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Usage(format!("{output} is not empty, and is never overwritten: give another --output")).into());
        }
        let paths = list(&self.group_dir).map_err(|error| Usage(format!("{}: {error}", self.group_dir.display())))?;
        let read = |path: &str| files::read_limited(&self.group_dir.join(path));
        let import = import::from_cribl(&paths, read, self.import_state)?;
        // State comes first, so that files are never there without it.
        if !import.states.is_empty() {
            let connection = Connection::open(global).await?;
            let mut states = connection.state();
            for (collector, json) in import.states.clone() {
                let group = connection.group.clone();
                states.set_state(SetStateRequest { group, collector, json, ..Default::default() }).await?;
            }
        }
        for (name, content) in &import.files {
            let path = self.output.join(name);
            write_new(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
        }

        let unsupported =
            import.unsupported.iter().map(|(name, reasons)| format!("{name}: {}", reasons.join("\n    ")));
        section("Not supported, and left out", unsupported);
        section("To fill in, in the files or with --set", import.placeholders.iter().map(|open| open.label.clone()));
        section("To see to", import.notes.iter().cloned());
        say!(
            "{} written to {output}, {} left out, {} stored",
            count(import.objects.len() as u64, "object"),
            import.unsupported.len(),
            count(import.states.len() as u64, "state")
        );
        Ok(())
    }
}

fn section(title: &str, lines: impl ExactSizeIterator<Item = String>) {
    if lines.len() > 0 {
        say!("{title}:");
        lines.for_each(|line| say!("  {line}"));
    }
}

/// The files that can hold configuration. A single instance has its logs and queues beside them.
fn list(group_dir: &Path) -> io::Result<BTreeSet<String>> {
    group_dir.read_dir()?;
    let folders = ["default", "local", "data/lookups"].map(|name| group_dir.join(name));
    let mut paths = BTreeSet::new();
    for folder in folders.iter().filter(|folder| folder.exists()) {
        let walk = WalkDir::new(folder).follow_links(true).max_depth(4).into_iter();
        // Cribl's keys are of no use here, and may be unreadable.
        for entry in walk.filter_entry(|entry| !entry.path().ends_with("cribl/auth")) {
            let entry = entry?;
            let path = entry.path().strip_prefix(group_dir).ok().filter(|_| entry.file_type().is_file());
            paths.extend(path.map(|path| path.to_string_lossy().into_owned()));
        }
    }
    Ok(paths)
}

/// For its owner only, since Cribl keeps some credentials in the clear.
fn write_new(path: &Path, content: &[u8]) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    File::options().write(true).create_new(true).mode(0o600).open(path)?.write_all(content)
}
