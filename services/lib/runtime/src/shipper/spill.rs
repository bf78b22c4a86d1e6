//! Batches that wait on disk for the artifact service, a file each.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use prost::Message;
use tokio::fs;
use trawl_proto::v1::ShipArtifactsRequest;

const EXTENSION: &str = "batch";
/// The least room that a file takes, however small.
const BLOCK: u64 = 4096;

pub struct Spill {
    pub folder: PathBuf,
    limit: u64,
    /// Counted afresh at each listing, since other processes may share the folder. It is locked throughout a
    /// listing or an addition, or a file that is added during a listing would be counted twice, or not at all.
    used: tokio::sync::Mutex<u64>,
    /// Files that were sent and could not be removed.
    stuck: Mutex<HashSet<PathBuf>>,
}

impl Spill {
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit, used: Default::default(), stuck: Mutex::default() }
    }

    pub async fn add(&self, batch: &ShipArtifactsRequest) -> io::Result<()> {
        let size = (batch.encoded_len() as u64).max(BLOCK);
        let mut used = self.used.lock().await;
        if *used + size > self.limit {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        let draft = self.folder.join(format!("{:015}-{}", trawl_proto::now_ms(), batch.batch));
        fs::create_dir_all(&self.folder).await?;
        if let Err(error) = fs::write(&draft, batch.encode_to_vec()).await {
            return fs::remove_file(&draft).await.and(Err(error));
        }
        fs::rename(&draft, draft.with_extension(EXTENSION)).await?;
        *used += size;
        Ok(())
    }

    /// The waiting batches, oldest first. A folder that cannot be read has none.
    pub async fn files(&self) -> Vec<PathBuf> {
        let (mut files, mut used) = (Vec::new(), self.used.lock().await);
        *used = 0;
        if let Ok(mut entries) = fs::read_dir(&self.folder).await {
            while let Ok(Some(entry)) = entries.next_entry().await {
                let path = entry.path();
                if path.extension().is_some_and(|extension| extension == EXTENSION) {
                    *used += entry.metadata().await.map_or(0, |metadata| metadata.len().max(BLOCK));
                    files.extend((!self.stuck.lock().contains(&path)).then_some(path));
                }
            }
        }
        files.sort();
        files
    }

    /// `None` if another process has sent the batch, or a power cut damaged it.
    pub async fn read(&self, file: &Path) -> Option<ShipArtifactsRequest> {
        let decoded = ShipArtifactsRequest::decode(fs::read(file).await.ok()?.as_slice());
        decoded.inspect_err(|error| tracing::warn!("the job logs in {} are lost: {error}", file.display())).ok()
    }

    pub async fn remove(&self, file: PathBuf) {
        if fs::remove_file(&file).await.is_err_and(|error| error.kind() != io::ErrorKind::NotFound) {
            self.stuck.lock().insert(file);
        }
    }
}
