//! `trawl schema`, `trawl completions` and `trawl man`: files for editors, shells and packages.

use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;

use super::{Cli, print};

#[derive(clap::Subcommand)]
pub enum Generate {
    /// Print the JSON Schema of configuration files
    Schema,
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write a manual page for each command
    Man {
        /// The folder, which is created if need be
        dir: PathBuf,
    },
}

impl Generate {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Generate::Schema => Ok(print::lines([format!("{:#}", trawl_model::json_schema())])?),
            Generate::Completions { shell } => {
                // The generator panics if it cannot write, as on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "trawl", &mut script);
                Ok(print::lines([String::from_utf8(script)?])?)
            }
            Generate::Man { dir } => std::fs::create_dir_all(&dir)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &dir))
                .with_context(|| format!("cannot write to {}", dir.display())),
        }
    }
}
