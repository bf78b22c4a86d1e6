//! The files that a job leaves.

use std::sync::Arc;

use axum::body::Body;
use futures::TryStreamExt;
use maud::html;
use tonic::Code;
use trawl_proto::v1::{DownloadArtifactsRequest, ListArtifactsRequest, ReadArtifactRequest};

use crate::fields::query;
use crate::view::{parts, words};
use crate::visit::{Answer, Visit, download};

pub async fn show(visit: Arc<Visit>) -> Answer {
    let job = super::current(&visit).await?;
    let export = visit.link(&["jobs", &job.id, "artifacts", "export"]);
    let request =
        ListArtifactsRequest { job_id: job.id.clone(), page_size: 100, page_token: visit.fields.text("page").into() };
    let content = match visit.api.artifacts().list_artifacts(request).await.map(tonic::Response::into_inner) {
        Err(status) if status.code() == Code::NotFound => {
            html! { section.card { (parts::empty("There are no artifacts", html! { (status.message()) })) } }
        }
        found => {
            let found = found?;
            let rows = html! {
                @for file in &found.artifacts { tr {
                    td { a.mono href={ (export) (query(&[("path", &file.path)])) } { (file.path) } }
                    td.number { (words::size(file.size)) }
                } }
            };
            let list =
                html! { (parts::table(&["File", "Size#"], rows)) (parts::pager(&visit, &found.next_page_token)) };
            parts::card("Files", html! { a.button.small href=(export) { "Download all" } }, list)
        }
    };
    Ok(super::job_page(&visit, &job, "Artifacts").show(&visit, content))
}

/// The file at the query's `path`, or else an archive of all.
pub async fn export(visit: Arc<Visit>) -> Answer {
    let (mut artifacts, id) = (visit.api.artifacts(), visit.param("id"));
    let Some(path) = visit.fields.filled("path") else {
        let archive = artifacts.download_artifacts(DownloadArtifactsRequest { job_id: id.into() }).await?.into_inner();
        return Ok(download(&format!("{id}.tar.gz"), Body::from_stream(archive.map_ok(|part| part.data))));
    };
    let file =
        artifacts.read_artifact(ReadArtifactRequest { job_id: id.into(), path: path.into() }).await?.into_inner();
    Ok(download(&format!("{id}-{}", path.replace('/', "-")), Body::from_stream(file.map_ok(|part| part.text))))
}
