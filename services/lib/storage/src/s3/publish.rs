//! Completes, aborts and sweeps multipart uploads.

use aws_sdk_s3::Client;
use aws_sdk_s3::config::http::HttpRequest;
use aws_sdk_s3::error::ProvideErrorMetadata;
use aws_sdk_s3::types::{CompletedMultipartUpload, CompletedPart};
use http::header::CONTENT_LENGTH;

use super::Bucket;
use super::errors::{NOT_IMPLEMENTED, PRECONDITION_FAILED, failed, status};
use crate::error::optional;
use crate::staging::{StagedUpload, is_from_earlier_attempt};
use crate::{Error, Result};

/// The metadata entry that holds [`StagedUpload::mark`].
pub const MARK: &str = "trawl-upload";
/// Twice what Go's XML decoder reads ahead.
const PADDING: [u8; 8192] = [b' '; _];

pub fn url(upload: &StagedUpload) -> String {
    format!("s3://{}/{}", upload.bucket, upload.key)
}

pub async fn complete(client: &Client, upload: &StagedUpload) -> Result<()> {
    let parts = (1..).zip(&upload.parts);
    let parts = parts.map(|(number, etag)| CompletedPart::builder().part_number(number).e_tag(etag).build()).collect();
    let request = client.complete_multipart_upload().bucket(&upload.bucket).key(&upload.key);
    let request = request.upload_id(&upload.upload_id);
    let request = request.multipart_upload(CompletedMultipartUpload::builder().set_parts(Some(parts)).build());
    let mut answer = request.clone().if_none_match("*").customize().mutate_request(pad).send().await;
    // A service without conditional writes gets a look first instead.
    if answer.as_ref().is_err_and(|error| status(error) == Some(NOT_IMPLEMENTED)) {
        if is_published(client, upload).await? {
            return Ok(());
        }
        answer = request.customize().mutate_request(pad).send().await;
    }
    match answer {
        Ok(_) => Ok(()),
        Err(error)
            if matches!(status(&error), Some(404 | PRECONDITION_FAILED)) || error.code() == Some("InvalidPart") =>
        {
            let lost =
                || Error::permanent(format!("cannot publish {}: it is neither staged nor published", url(upload)));
            is_published(client, upload).await?.ok_or_else(lost)
        }
        Err(error) => Err(failed("publish", &url(upload), &error)),
    }
}

/// Ends the body with white space, so that MinIO finishes a completion whose caller dies or is cut off.
///
/// It forgets the parts before it moves them into place, and gives up between the two if the connection has closed,
/// which destroys the upload. Its HTTP server watches for that only once a body has been read to the end, and its
/// XML decoder stops at the closing tag.
fn pad(request: &mut HttpRequest) {
    let body = [request.body().bytes().expect("the SDK writes the list of parts in memory"), &PADDING].concat();
    request.headers_mut().insert(CONTENT_LENGTH, body.len().to_string());
    *request.body_mut() = body.into();
}

/// Fails if the key holds some other object.
async fn is_published(client: &Client, upload: &StagedUpload) -> Result<bool> {
    let head = client.head_object().bucket(&upload.bucket).key(&upload.key).send().await;
    let Some(head) = optional(head.map_err(|error| failed("check", &url(upload), &error)))? else { return Ok(false) };
    if head.metadata().and_then(|metadata| metadata.get(MARK)) != Some(&upload.mark) {
        return Err(Error::permanent(format!("cannot publish {}: another file has that name", url(upload))));
    }
    Ok(true)
}

pub async fn abort(client: &Client, upload: &StagedUpload) -> Result<()> {
    abort_by_id(client, &upload.bucket, &upload.key, &upload.upload_id).await
}

async fn abort_by_id(client: &Client, bucket: &str, key: &str, id: &str) -> Result<()> {
    let answer = client.abort_multipart_upload().bucket(bucket).key(key).upload_id(id).send().await;
    optional(answer.map_err(|error| failed("discard", &format!("s3://{bucket}/{key}"), &error))).map(drop)
}

pub async fn sweep(bucket: &Bucket, tag: &str, attempt: u32) -> Result<()> {
    // AWS lists uploads by prefix. MinIO takes a prefix for a whole key, but lists them all when given none.
    if !sweep_listing(bucket, &bucket.prefix, tag, attempt).await? && !bucket.prefix.is_empty() {
        sweep_listing(bucket, "", tag, attempt).await?;
    }
    Ok(())
}

/// False if the service says that there is no upload at all under `prefix`.
async fn sweep_listing(bucket: &Bucket, prefix: &str, tag: &str, attempt: u32) -> Result<bool> {
    let client = bucket.client().await?;
    let mut request = client.list_multipart_uploads().bucket(bucket.name()).prefix(prefix);
    let mut any = false;
    loop {
        let page = match request.clone().send().await {
            Ok(page) => page,
            // Leftover uploads are invisible, so they are no reason to hold up delivery.
            Err(error) if error.code() == Some("AccessDenied") => {
                tracing::warn!("{}", failed("look for abandoned uploads in", &bucket.root, &error));
                return Ok(true);
            }
            Err(error) => return Err(failed("look for abandoned uploads in", &bucket.root, &error)),
        };
        for upload in page.uploads() {
            any = true;
            if let (Some(key), Some(id)) = (upload.key(), upload.upload_id())
                && key.starts_with(&bucket.prefix)
                && is_from_earlier_attempt(key, tag, attempt)
            {
                abort_by_id(client, bucket.name(), key, id).await?;
            }
        }
        if page.is_truncated != Some(true) || page.next_key_marker.is_none() {
            return Ok(any);
        }
        request = request.set_key_marker(page.next_key_marker).set_upload_id_marker(page.next_upload_id_marker);
    }
}
