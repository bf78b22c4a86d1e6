//! `trawl check`.

use std::path::PathBuf;

use trawl_expr::Env;
use trawl_model::{Catalog, Kind, Problems};
use trawl_task_executor::test_connection;

use super::Global;
use super::files::{self, Placeholders};
use crate::data_dir::DataDir;
use crate::executor_args::ExecutorArgs;
use crate::say;

/// Check configuration files, without running or storing anything
#[derive(clap::Args)]
pub struct Check {
    /// Files or folders of JSON or YAML
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    placeholders: Placeholders,
    /// Also log in, from this machine, to the database of each Connection in the files
    #[arg(long)]
    connect: bool,
    #[command(flatten)]
    executor: ExecutorArgs,
}

impl Check {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let (mut objects, mut problems) = files::read_all(&self.paths);
        self.placeholders.fill(&mut objects)?;
        problems.extend(files::read_tables(&mut objects));
        problems.extend(trawl_task_executor::check(&objects));
        if problems.iter().any(|problem| problem.is_error()) {
            return Err(Problems(problems).into());
        }
        problems.iter().for_each(|warning| say!("{warning}"));
        say!(
            "{} checked: no errors, {}",
            super::print::count(objects.len() as u64, "object"),
            super::print::count(problems.len() as u64, "warning")
        );
        if self.connect { self.test_connections(global).await } else { Ok(()) }
    }

    async fn test_connections(&self, global: &Global) -> anyhow::Result<()> {
        let mut objects = files::read(&self.paths)?;
        self.placeholders.fill(&mut objects)?;
        objects.retain(|object| matches!(object.kind, Kind::Connection | Kind::Secret));
        let (catalog, env) = (Catalog::ready(&objects)?, Env::default());
        anyhow::ensure!(!catalog.connections.is_empty(), "there is no Connection in these files");
        env.set_secrets(catalog.secrets.clone());
        let policy = self.executor.policy(&DataDir::open(global.data_dir.as_deref())?, true, true);
        let mut failed = 0;
        for (id, connection) in &catalog.connections {
            let result = test_connection(connection, &env, &policy).await;
            failed += u64::from(result.is_err());
            say!("Connection `{id}`: {}", result.err().as_deref().unwrap_or("works"));
        }
        anyhow::ensure!(failed == 0, "{} failed", super::print::count(failed, "Connection"));
        Ok(())
    }
}
