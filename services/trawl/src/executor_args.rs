//! The executor's flags, which `trawl serve` shares with the commands that run jobs.

use std::path::PathBuf;

use trawl_expr::Map;
use trawl_task_executor::Policy;

use crate::data_dir::DataDir;

/// What the operator of an executor allows, whatever a configuration says.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Executor")]
pub struct ExecutorArgs {
    /// Honour `rejectUnauthorized: false`
    #[arg(long, env = "TRAWL_ALLOW_INSECURE_TLS")]
    allow_insecure_tls: bool,
    /// Let collectors call link-local and cloud metadata addresses
    #[arg(long, env = "TRAWL_ALLOW_METADATA_ADDRESSES")]
    allow_metadata_addresses: bool,
    /// Let a server run script collectors and custom commands, as its own user. `trawl run` always does
    #[arg(long, env = "TRAWL_ALLOW_SCRIPTS")]
    allow_scripts: bool,
    /// Trust the certificate authorities in this PEM file too
    #[arg(long, env = "TRAWL_CA_FILE", value_name = "FILE", value_delimiter = ',')]
    ca_file: Vec<PathBuf>,
    /// Show this environment variable to expressions, in `C.env`
    #[arg(long, env = "TRAWL_EXPOSE_ENV", value_name = "NAME", value_delimiter = ',')]
    expose_env: Vec<String>,
}

impl ExecutorArgs {
    /// Whether any of them is set.
    pub fn any(&self) -> bool {
        self.allow_insecure_tls
            || self.allow_metadata_addresses
            || self.allow_scripts
            || !self.ca_file.is_empty()
            || !self.expose_env.is_empty()
    }

    /// A command may always run scripts: its user could run them anyway.
    pub fn policy(&self, data: &DataDir, is_command: bool, is_embedded: bool) -> Policy {
        Policy {
            allow_insecure_tls: self.allow_insecure_tls,
            allow_metadata_addresses: self.allow_metadata_addresses,
            allow_scripts: self.allow_scripts || is_command,
            ca_files: self.ca_file.clone(),
            private_paths: data.private_paths(),
            spill_dir: data.private("spill"),
            // A cluster's executors do not share their data directories.
            default_lake: is_embedded.then(|| data.root().join("lake").to_string_lossy().into()),
            dead_letter_dir: is_embedded.then(|| data.root().join("dead-letters")),
        }
    }

    /// The environment variables that expressions see.
    pub fn exposed_env(&self) -> Map {
        self.expose_env.iter().filter_map(|name| Some((name.clone(), std::env::var(name).ok()?.into()))).collect()
    }
}
