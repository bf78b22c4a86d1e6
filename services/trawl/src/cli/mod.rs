//! The command line: one file a command, and a few for what they share.

mod apply;
mod artifacts;
mod backfill;
mod check;
mod config;
mod dataset;
mod files;
mod follow;
mod generate;
mod import;
mod job;
mod job_list;
mod log_level;
mod logs;
mod objects;
mod print;
mod run;
mod schedule;
mod state;
mod status;
mod summary;
mod token;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use trawl_model::LogLevel;

use crate::logging::{self, LogFormat};
use crate::server::Serve;
use crate::telemetry::Telemetry;
use crate::tls::TlsArgs;

#[derive(Parser)]
#[command(name = "trawl", version, about)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

/// What every command takes.
#[derive(Args)]
#[command(next_help_heading = "Every command")]
pub struct Global {
    /// Where embedded state is kept [default: the platform's data folder]
    #[arg(long, global = true, env = "TRAWL_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// Send the command to a running Trawl, with the token in TRAWL_TOKEN
    #[arg(long, global = true, env = "TRAWL_SERVER", value_name = "URL")]
    pub server: Option<String>,
    /// The worker group
    #[arg(long, global = true, env = "TRAWL_GROUP", value_name = "NAME", default_value = "default", value_parser = group)]
    pub group: String,
    /// Stored objects that state another `environment` are inactive. A server goes by its own
    #[arg(long, global = true, env = "TRAWL_ENVIRONMENT", value_name = "NAME")]
    pub environment: Option<String>,
    /// error, warn, info, debug (each request and decision) or silly
    #[arg(long, global = true, env = "TRAWL_LOG_LEVEL", value_name = "LEVEL")]
    pub log_level: Option<LogLevel>,
    /// The format of the log on stderr
    #[arg(
        long,
        global = true,
        env = "TRAWL_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    log_format: LogFormat,
    #[command(flatten)]
    pub tls: TlsArgs,
}

fn group(name: &str) -> Result<String, String> {
    trawl_runtime::request::group(name).map(str::to_owned).map_err(|status| status.message().to_owned())
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Check(check::Check),
    Serve(Serve),
    Apply(apply::Apply),
    Import(import::Import),
    Get(objects::Get),
    Export(objects::Export),
    Delete(objects::Delete),
    #[command(subcommand)]
    Config(config::ConfigCommand),
    #[command(subcommand)]
    Job(job::JobCommand),
    #[command(subcommand)]
    Schedule(schedule::ScheduleCommand),
    Backfill(backfill::Backfill),
    #[command(subcommand)]
    State(state::StateCommand),
    Status(status::ShowStatus),
    LogLevel(log_level::LogLevels),
    #[command(subcommand)]
    Dataset(dataset::DatasetCommand),
    #[command(subcommand)]
    Token(token::TokenCommand),
    #[command(flatten)]
    Generate(generate::Generate),
}

impl Cli {
    pub async fn run(self) -> anyhow::Result<()> {
        let service = if let Command::Serve(serve) = &self.command { Some(serve.service_name()) } else { None };
        let (global, is_server) = (&self.global, service.is_some());
        logging::start(
            global.log_level.unwrap_or(if is_server { LogLevel::Info } else { LogLevel::Warn }),
            !is_server,
            global.log_format,
        );
        let telemetry = Telemetry::start(service)?;
        let result = self.dispatch().await;
        telemetry.stop().await;
        result
    }

    async fn dispatch(self) -> anyhow::Result<()> {
        let global = &self.global;
        match self.command {
            Command::Run(command) => command.run(global).await,
            Command::Check(command) => command.run(global).await,
            Command::Serve(command) => command.run(global).await,
            Command::Apply(command) => command.run(global).await,
            Command::Import(command) => command.run(global).await,
            Command::Get(command) => command.run(global).await,
            Command::Export(command) => command.run(global).await,
            Command::Delete(command) => command.run(global).await,
            Command::Config(command) => command.run(global).await,
            Command::Job(command) => command.run(global).await,
            Command::Schedule(command) => command.run(global).await,
            Command::Backfill(command) => command.run(global).await,
            Command::State(command) => command.run(global).await,
            Command::Status(command) => command.run(global).await,
            Command::LogLevel(command) => command.run(global).await,
            Command::Dataset(command) => command.run(global).await,
            Command::Token(command) => command.run(global).await,
            Command::Generate(command) => command.run(),
        }
    }
}
