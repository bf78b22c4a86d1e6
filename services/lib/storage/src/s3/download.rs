//! Asks for one version of an object.

use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_s3::error::ProvideErrorMetadata;
use aws_sdk_s3::operation::get_object::GetObjectOutput;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};

use super::errors::{PRECONDITION_FAILED, RANGE_NOT_SATISFIABLE, failed, status};
use super::{Bucket, object};
use crate::download::{Body, Pinned, Version};
use crate::error::causes;
use crate::{Error, Reader, Result};

struct Tagged {
    bucket: Bucket,
    key: String,
    etag: Option<String>,
}

#[async_trait]
impl Version for Tagged {
    async fn resume(&self, offset: u64) -> Result<Option<Body>> {
        let answer = request(&self.bucket, &self.key, offset, self.etag.clone()).await?;
        Ok(answer.filter(|answer| answer.e_tag == self.etag).map(body))
    }
}

fn pin(bucket: &Bucket, key: &str, answer: &GetObjectOutput) -> Result<Pinned> {
    let url = bucket.url(key);
    let length = answer.content_length.and_then(|length| u64::try_from(length).ok());
    let length = length.ok_or_else(|| Error::permanent(format!("cannot read {url}: the server states no length")))?;
    let version = Arc::new(Tagged { bucket: bucket.clone(), key: key.to_owned(), etag: answer.e_tag.clone() });
    Ok(Pinned { version, url, size: length })
}

fn body(answer: GetObjectOutput) -> Body {
    stream::unfold(answer.body, async |mut body| Some((body.next().await?.map_err(|error| causes(&error)), body)))
        .boxed()
}

/// `None` if the object does not have that ETag, or has no byte at a non-zero `offset`.
async fn request(bucket: &Bucket, key: &str, offset: u64, etag: Option<String>) -> Result<Option<GetObjectOutput>> {
    let request = bucket.client().await?.get_object().bucket(bucket.name()).key(bucket.full_key(key));
    let request = request.set_if_match(etag).set_range((offset > 0).then(|| format!("bytes={offset}-")));
    let answer = match request.send().await {
        Ok(answer) => answer,
        Err(error) if matches!(status(&error), Some(PRECONDITION_FAILED | RANGE_NOT_SATISFIABLE)) => return Ok(None),
        Err(error) if error.code() == Some("InvalidObjectState") => return Err(archived(bucket, key).await),
        Err(error) => return Err(failed("read", &bucket.url(key), &error)),
    };
    if offset > 0 && !answer.content_range().is_some_and(|range| range.starts_with(&format!("bytes {offset}-"))) {
        return Err(Error::transient(format!("cannot read {}: the server ignored a byte range", bucket.url(key))));
    }
    Ok(Some(answer))
}

/// Waiting helps only once someone has asked for the object to be restored.
async fn archived(bucket: &Bucket, key: &str) -> Error {
    let url = bucket.url(key);
    let restore = bucket.head(key).await.ok().and_then(|head| head.restore);
    if restore.is_some_and(|state| state.contains(r#"ongoing-request="true""#)) {
        Error::transient(format!("cannot read {url} yet: it is archived, and being restored"))
    } else {
        Error::permanent(format!("cannot read {url}: it is archived; restore it, then retry"))
    }
}

async fn start(bucket: &Bucket, key: &str) -> Result<GetObjectOutput> {
    let refused = || Error::transient(format!("cannot read {}: the server refused the request", bucket.url(key)));
    request(bucket, key, 0, None).await?.ok_or_else(refused)
}

pub async fn stream(bucket: &Bucket, key: &str) -> Result<BoxStream<'static, Result<Bytes>>> {
    let answer = start(bucket, key).await?;
    Ok(pin(bucket, key, &answer)?.chunks(0, Some(body(answer))))
}

pub async fn reader(bucket: &Bucket, key: &str) -> Result<Reader> {
    let answer = start(bucket, key).await?;
    let object = object(key, answer.e_tag(), answer.content_length, answer.last_modified);
    Ok(pin(bucket, key, &answer)?.reader(object, body(answer)))
}
