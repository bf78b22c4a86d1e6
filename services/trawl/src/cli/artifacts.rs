//! `trawl job artifacts`.

use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::json;
use trawl_proto::v1::{DeleteArtifactsRequest, DownloadArtifactsRequest, ListArtifactsRequest, ReadArtifactRequest};
use trawl_runtime::request::{FULL_PAGE, pages};

use super::print;
use crate::connection::{Connection, request_id};
use crate::exit::Usage;
use crate::say;

#[derive(clap::Args)]
pub struct Artifacts {
    /// The job's id
    id: String,
    /// Print this file, such as status.json or logs/task/tasklog.log
    #[arg(group = "action")]
    path: Option<String>,
    /// Save all the files as a .tar.gz, in a new file or, with `-`, on stdout [default: ID.tar.gz]
    #[arg(long, group = "action", value_name = "FILE")]
    download: Option<Option<PathBuf>>,
    /// Remove the files. The job stays listed
    #[arg(long, group = "action")]
    delete: bool,
    /// Print one JSON object a line
    #[arg(long, group = "action")]
    json: bool,
}

impl Artifacts {
    pub async fn run(self, connection: &mut Connection) -> anyhow::Result<()> {
        // An earlier run may have left lines that it could not store.
        connection.stop_work().await;
        let (mut artifacts, job_id) = (connection.artifacts(), self.id);
        if let Some(path) = self.path {
            let mut runs = artifacts.read_artifact(ReadArtifactRequest { job_id, path }).await?.into_inner();
            while let Some(run) = runs.message().await? {
                print::lines(run.text.strip_suffix('\n'))?;
            }
        } else if let Some(file) = self.download {
            save(connection, &job_id, &file.unwrap_or_else(|| format!("{job_id}.tar.gz").into())).await?;
        } else if self.delete {
            let request = DeleteArtifactsRequest { job_id: job_id.clone(), request_id: request_id() };
            artifacts.delete_artifacts(request).await?;
            say!("job {job_id}: artifacts deleted");
        } else {
            let files = pages(usize::MAX, async |page_token| {
                let request = ListArtifactsRequest { job_id: job_id.clone(), page_size: FULL_PAGE, page_token };
                let page = connection.artifacts().list_artifacts(request).await?.into_inner();
                Ok((page.artifacts, page.next_page_token))
            });
            let rows: Vec<_> = files.await?.iter().map(|file| json!({"path": file.path, "size": file.size})).collect();
            print::listing(self.json, &rows, &[("PATH", "/path"), ("BYTES", "/size")])?;
        }
        Ok(())
    }
}

/// The file appears whole or not at all, and replaces nothing.
async fn save(connection: &Connection, job_id: &str, file: &Path) -> anyhow::Result<()> {
    if file == Path::new("-") {
        if io::stdout().is_terminal() {
            return Err(Usage("--download: an archive is not for a terminal: name a file, or use a pipe".into()).into());
        }
        return download(connection, job_id, &mut io::stdout()).await;
    }
    let failed = || format!("cannot write {}", file.display());
    let folder = std::path::absolute(file).with_context(failed)?.parent().map_or_default(Path::to_owned);
    let draft = tempfile::Builder::new().permissions(std::fs::Permissions::from_mode(0o666)).tempfile_in(folder);
    let mut draft = draft.with_context(failed)?;
    download(connection, job_id, &mut draft).await?;
    draft.persist_noclobber(file).map_err(|failure| failure.error).with_context(failed)?;
    say!("saved {}", file.display());
    Ok(())
}

async fn download(connection: &Connection, job_id: &str, out: &mut impl Write) -> anyhow::Result<()> {
    let request = DownloadArtifactsRequest { job_id: job_id.into() };
    let mut chunks = connection.artifacts().download_artifacts(request).await?.into_inner();
    while let Some(chunk) = chunks.message().await? {
        out.write_all(&chunk.data)?;
    }
    Ok(out.flush()?)
}
