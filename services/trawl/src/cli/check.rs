//! `trawl check`.

use std::path::PathBuf;

use trawl_model::Problems;

use super::files::{self, Placeholders};
use crate::say;

/// Check configuration files, without running or storing anything
#[derive(clap::Args)]
pub struct Check {
    /// Files or folders of JSON or YAML
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    placeholders: Placeholders,
}

impl Check {
    pub fn run(self) -> anyhow::Result<()> {
        let (mut objects, mut problems) = files::read_all(&self.paths);
        self.placeholders.fill(&mut objects)?;
        problems.extend(trawl_model::check(&objects));
        if problems.iter().any(|problem| problem.is_error()) {
            return Err(Problems(problems).into());
        }
        problems.iter().for_each(|warning| say!("{warning}"));
        say!(
            "{} checked: no errors, {}",
            super::print::count(objects.len() as u64, "object"),
            super::print::count(problems.len() as u64, "warning")
        );
        Ok(())
    }
}
