//! A command's way to the API: a server, or else the services started in this process.

use std::time::Duration;

use anyhow::{anyhow, bail};
use tokio::time::Instant;
use tonic::Status;
use tower::{BoxError, ServiceExt};
use trawl_runtime::Channel;

use crate::cli::Global;
use crate::data_dir::{DataDir, Holder, Lock};
use crate::executor_args::ExecutorArgs;
use crate::exit::Usage;
use crate::node::Node;
use crate::roles::{RoleArgs, variable};
use crate::workers::Workers;

/// How long a command waits for another to finish with the data directory.
const LOCK_WAIT: Duration = Duration::from_secs(3);

pub struct Connection {
    channel: Channel,
    pub group: String,
    node: Option<Node>,
    workers: Option<(Workers, Lock)>,
}

impl Connection {
    /// For a command that runs no job.
    pub async fn open(global: &Global) -> anyhow::Result<Self> {
        Self::new(global, None).await
    }

    /// For a command about a server.
    pub async fn to_server(global: &Global) -> anyhow::Result<Self> {
        let connection = Self::open(global).await?;
        anyhow::ensure!(
            connection.is_remote(),
            "no server is running from this data directory: start `trawl serve`, or give --server"
        );
        Ok(connection)
    }

    /// For a command that needs jobs run: in this process, if there is no server.
    pub async fn with_executor(global: &Global, executor: &ExecutorArgs) -> anyhow::Result<Self> {
        let connection = Self::new(global, Some(executor)).await?;
        if connection.is_remote() && executor.any() {
            crate::say!("warning: the executor's options have no effect here: the server runs this job with its own");
        }
        Ok(connection)
    }

    async fn new(global: &Global, executor: Option<&ExecutorArgs>) -> anyhow::Result<Self> {
        if let Some(url) = global.server.as_deref().filter(|url| !url.trim().is_empty()) {
            return Self::remote(global, url);
        }
        let data = DataDir::open(global.data_dir.as_deref())?;
        let deadline = Instant::now() + LOCK_WAIT;
        let lock = loop {
            match data.try_lock()? {
                Ok(lock) => break executor.zip(Some(lock)),
                Err(Holder::Server(url)) => return Self::remote(global, &url),
                Err(Holder::Command(_)) if executor.is_none() => break None,
                Err(Holder::Command(holder)) if Instant::now() >= deadline => bail!(
                    "another trawl ({holder}) is running jobs from the data directory {}: wait for it to end, give this \
                     run its own --data-dir, or start `trawl serve`, which runs many at once",
                    data.root().display()
                ),
                Err(Holder::Command(_)) => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        };
        let node = Node::open(&data, global, &RoleArgs::default(), None).await?;
        let workers = match lock {
            Some((executor, lock)) => Some((Workers::start(&node, &data, &global.group, executor).await?, lock)),
            None => None,
        };
        Ok(Self { channel: node.channel(), group: global.group.clone(), node: Some(node), workers })
    }

    fn remote(global: &Global, url: &str) -> anyhow::Result<Self> {
        let saved = || {
            Ok::<_, anyhow::Error>(std::fs::read_to_string(
                DataDir::locate(global.data_dir.as_deref())?.join("private/token"),
            )?)
        };
        let token = variable("TRAWL_TOKEN").map_or_else(saved, Ok);
        let token = token.map_err(|_| {
            Usage("set TRAWL_TOKEN to a token of the server: there is none in the data directory".into())
        })?;
        let url = if url.contains("://") { url.to_owned() } else { format!("{}://{url}", global.tls.scheme()) };
        let channel = Channel::with_tls(&url, token.trim(), &global.tls.load(false)?)
            .map_err(|error| Usage(format!("--server or TRAWL_TOKEN: {error}")))?;
        let channel = Channel::new(channel.map_err(move |error| unanswered(&url, error)));
        Ok(Self { channel, group: global.group.clone(), node: None, workers: None })
    }

    /// Whether jobs go on when this command ends.
    pub fn is_remote(&self) -> bool {
        self.node.is_none()
    }

    trawl_runtime::clients!(channel);

    /// Returns only if this process can run no more jobs.
    pub async fn failure(&mut self) -> anyhow::Error {
        match &mut self.workers {
            Some((workers, _)) => anyhow!(workers.failure().await),
            None => std::future::pending().await,
        }
    }

    /// Checkpoints what is running here, and stores its logs. The API still answers afterwards.
    pub async fn stop_work(&mut self) {
        let Some(node) = &self.node else { return };
        if let Some((workers, _lock)) = self.workers.take() {
            workers.stop().await;
            node.flush().await;
            node.reap_once().await;
        } else {
            node.flush().await;
        }
    }
}

/// Says which server a call did not reach, and what to try. Its source tells it from a server's own refusal.
fn unanswered(url: &str, error: BoxError) -> Status {
    let cause = anyhow::Chain::new(&*error).last().unwrap_or(&*error);
    let advice = url.starts_with("https://").then(|| crate::tls::advice(&*error)).flatten();
    let advice = advice.map_or_default(|advice| format!(". {advice}"));
    let mut status = Status::unavailable(format!("no answer from {url}: {cause}{advice}"));
    status.set_source(error.into());
    status
}

/// Makes a mutation safe to repeat.
pub fn request_id() -> String {
    uuid::Uuid::new_v4().to_string()
}
