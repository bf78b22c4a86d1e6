//! The orchestrator and the executor of a command that runs jobs with no server.

use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::data_dir::DataDir;
use crate::executor_args::ExecutorArgs;
use crate::node::Node;

pub struct Workers {
    drain: CancellationToken,
    stop: CancellationToken,
    executor: JoinHandle<()>,
    orchestrator: Option<JoinHandle<Result<(), Status>>>,
}

impl Workers {
    /// The caller must hold the data directory's lock.
    pub async fn start(node: &Node, data: &DataDir, group: &str, executor: &ExecutorArgs) -> anyhow::Result<Self> {
        let (drain, stop) = (CancellationToken::new(), CancellationToken::new());
        let orchestrator = tokio::spawn(node.coordinator.lead(group, "trawl run", stop.clone()).await?);
        let executor = node.execute(data, group, executor, drain.clone());
        Ok(Self { drain, stop, executor, orchestrator: Some(orchestrator) })
    }

    /// Returns only if the orchestrator cannot go on.
    pub async fn failure(&mut self) -> anyhow::Error {
        let Some(orchestrator) = &mut self.orchestrator else { return std::future::pending().await };
        let ended = orchestrator.await;
        self.orchestrator = None;
        match ended {
            Ok(ended) => ended.err().unwrap_or_else(|| Status::cancelled("the orchestrator has stopped")).into(),
            Err(panic) => panic.into(),
        }
    }

    /// The executor checkpoints and hands back its tasks, and then the orchestrator records that.
    pub async fn stop(self) {
        self.drain.cancel();
        let _ = self.executor.await;
        self.stop.cancel();
        if let Some(orchestrator) = self.orchestrator {
            let _ = tokio::time::timeout(Duration::from_millis(500), orchestrator).await;
        }
    }
}
