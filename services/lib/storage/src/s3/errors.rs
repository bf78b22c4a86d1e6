//! Turns the SDK's errors into short messages, and decides which may pass.

use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};

use crate::error::causes;
use crate::{Error, ErrorKind};

pub const PRECONDITION_FAILED: u16 = 412;
pub const RANGE_NOT_SATISFIABLE: u16 = 416;
pub const NOT_IMPLEMENTED: u16 = 501;

pub fn status<E>(error: &SdkError<E>) -> Option<u16> {
    error.raw_response().map(|answer| answer.status().as_u16())
}

/// "cannot `verb` `url`: cause". It never quotes the response, which can echo a request's credentials.
pub fn failed<E>(verb: &str, url: &str, error: &SdkError<E>) -> Error
where
    E: std::error::Error + ProvideErrorMetadata + 'static,
{
    let (SdkError::ServiceError(_), Some(status)) = (error, status(error)) else {
        return Error::transient(format!("cannot {verb} {url}: {}", causes(error)));
    };
    let kind = match (status, error.code()) {
        (404, _) => ErrorKind::Missing,
        (_, Some("InvalidBucketName" | "KeyTooLongError" | "InvalidObjectState")) => ErrorKind::Permanent,
        _ => ErrorKind::Transient,
    };
    let region = error.raw_response().and_then(|answer| answer.headers().get("x-amz-bucket-region"));
    let hint = region.filter(|_| status == 301).map(|region| format!("The bucket is in {region}."));
    let details: Vec<_> = [error.code(), error.message(), hint.as_deref()].into_iter().flatten().collect();
    Error::new(kind, format!("cannot {verb} {url}: status {status} {}", details.join(": ")).trim_end())
}
