//! What users may read of the configuration. Every object that leaves here is redacted.

use trawl_proto::timestamp;
use trawl_proto::v1::{
    ConfigChange, ConfigObject, ConfigStage, ConfigVersion, DiffConfigRequest, DiffConfigResponse, GetObjectRequest,
    GetObjectResponse, ListConfigVersionsRequest, ListConfigVersionsResponse, ListObjectsRequest, ListObjectsResponse,
};
use trawl_runtime::request::{self, invalid};

use super::name::{Name, asked_kind};
use super::patch::patch;
use super::rows::{self, Head, Reader, Stored};
use crate::db::{Result, args};

/// A page ends once it has this much text, so that it fits the 4 MiB that clients take by default.
const PAGE_BYTES: usize = 2 << 20;

fn shown(Stored { object, versions, etag }: &Stored, head: Head) -> ConfigObject {
    let stage = if versions.contains(&head.deployed) {
        ConfigStage::Deployed
    } else if versions.start <= head.latest {
        ConfigStage::Committed
    } else {
        ConfigStage::Saved
    };
    let json = trawl_model::redact(object).body.to_string();
    ConfigObject { kind: object.kind.to_string(), id: object.id.clone(), json, etag: etag.clone(), stage: stage.into() }
}

/// The name after which a page starts.
fn start(page_token: &str) -> Result<Name> {
    let name = Name::stored(page_token);
    if page_token.is_empty() || asked_kind(name.parts().0).is_ok() {
        return Ok(name);
    }
    Err(invalid("page_token", "is not a token that this call returned").into())
}

/// Shows rows, fetched with a limit of `size + 1`, until the page is full. Returns it, and the next one's token.
fn page<T, S>(rows: &[(Name, T)], size: usize, show: impl Fn(&Name, &T) -> Option<(S, usize)>) -> (Vec<S>, String) {
    let (mut entries, mut bytes) = (Vec::new(), 0);
    for (index, (name, row)) in rows.iter().enumerate() {
        if index == size || bytes >= PAGE_BYTES {
            return (entries, rows[index - 1].0.as_str().into());
        }
        if let Some((entry, length)) = show(name, row) {
            entries.push(entry);
            bytes += length;
        }
    }
    (entries, String::new())
}

pub async fn get(mut reader: Reader, request: GetObjectRequest) -> Result<GetObjectResponse> {
    let (name, version) = (Name::asked(&request.kind, &request.id)?, reader.head.version_or_draft(request.version)?);
    Ok(GetObjectResponse { object: Some(shown(&reader.one(version, &name).await?, reader.head)) })
}

pub async fn list(mut reader: Reader, request: ListObjectsRequest) -> Result<ListObjectsResponse> {
    let (size, version) = (request::page_size(request.page_size), reader.head.version_or_draft(request.version)?);
    let mut span = Name::span((!request.kind.is_empty()).then(|| asked_kind(&request.kind)).transpose()?);
    span.start = span.start.max(start(&request.page_token)?);
    let stored = reader.between(version, &span, size as i64 + 1).await?;
    let rows: Vec<_> = stored.into_iter().map(|stored| (Name::of(&stored.object), stored)).collect();
    let (objects, next_page_token) = page(&rows, size, |_, stored| {
        let object = shown(stored, reader.head);
        let length = object.json.len();
        Some((object, length))
    });
    Ok(ListObjectsResponse { objects, next_page_token })
}

pub async fn diff(mut reader: Reader, request: DiffConfigRequest) -> Result<DiffConfigResponse> {
    let (head, size) = (reader.head, request::page_size(request.page_size));
    // Where neither exists, the error names the version that is being looked at.
    let to = head.version_or_draft(request.to_version)?;
    let from = request.from_version.map_or(Ok(head.latest), |number| head.version(number))?;
    let rows = reader.differing([from, to], &start(&request.page_token)?, size as i64 + 1).await?;
    let names: Vec<_> = rows.iter().map(|(name, _)| name).collect();
    let versions = [reader.named(from, names.clone()).await?, reader.named(to, names).await?];
    let (changes, next_page_token) = page(&rows, size, |name, _| {
        let [before, after] = versions.each_ref().map(|all| all.get(name).map(|stored| &stored.object));
        let (action, patch) = (rows::compare(before, after)?, patch(before, after));
        let length = patch.len();
        Some((ConfigChange { patch, ..name.change(action) }, length))
    });
    Ok(DiffConfigResponse { changes, next_page_token, etag: head.revision.to_string() })
}

pub async fn log(mut reader: Reader, request: ListConfigVersionsRequest) -> Result<ListConfigVersionsResponse> {
    let size = request::page_size(request.page_size);
    let before = request::page_token(&request.page_token)?.unwrap_or(i64::MAX);
    let sql = "SELECT number, message, author, created_ms, deployed_ms, changes FROM config_versions \
        WHERE grp = $1 AND number < $2 ORDER BY number DESC LIMIT $3";
    let rows: Vec<(i64, String, String, i64, i64, i64)> =
        reader.tx.rows(sql, args![&reader.group, before, size + 1]).await?;
    let shown = |(number, message, author, created_ms, deployed_ms, changes)| ConfigVersion {
        number: number as u64,
        message,
        author,
        create_time: Some(timestamp(created_ms)),
        deploy_time: (deployed_ms > 0).then(|| timestamp(deployed_ms)),
        changes: changes as u32,
    };
    let mut versions: Vec<_> = rows.into_iter().map(shown).collect();
    let next_page_token = request::end_page(&mut versions, size, |version| version.number.to_string());
    Ok(ListConfigVersionsResponse { versions, next_page_token, deployed_version: reader.head.deployed as u64 })
}
