//! The little that the layers in front of the services need to know of gRPC's bodies.

use bytes::Bytes;
use http::HeaderMap;
use http_body::{Body as _, Frame};
use http_body_util::{BodyExt, Full, StreamBody};
use tonic::Status;
use tonic::body::Body;

/// A message follows one byte of flags and four of length.
const PREFIX: usize = 5;

/// A body of one message, read to its end.
pub struct Whole {
    framed: Bytes,
    pub trailers: Option<HeaderMap>,
}

impl Whole {
    /// Refuses a message of more than `limit` bytes as soon as its length is known.
    pub async fn read(mut body: Body, limit: usize) -> Result<Self, Status> {
        let (mut framed, mut trailers) = (Vec::new(), None);
        while let Some(frame) = body.frame().await {
            match frame?.into_data() {
                Ok(data) => framed.extend_from_slice(&data),
                Err(frame) => trailers = frame.into_trailers().ok(),
            }
            let Some(([_, length @ ..], message)) = framed.split_first_chunk::<PREFIX>() else { continue };
            if message.len().max(u32::from_be_bytes(*length) as usize) > limit {
                return Err(Status::resource_exhausted(format!("a request may have at most {} MiB", limit >> 20)));
            }
        }
        Ok(Self { framed: framed.into(), trailers })
    }

    /// The encoded message; empty if there is none.
    pub fn message(&self) -> Bytes {
        self.framed.slice(PREFIX.min(self.framed.len())..)
    }

    pub fn into_body(self) -> Body {
        match self.trailers {
            Some(trailers) => Body::new(Full::new(self.framed).with_trailers(async { Some(Ok(trailers)) })),
            None => Body::new(Full::new(self.framed)),
        }
    }
}

/// A response's body that ends with the status that `end` gives, unless it has ended before.
pub fn until(mut body: Body, end: impl Future<Output = Status> + Send + 'static) -> Body {
    // A refusal has its status in the headers, and must stay without a body.
    if body.is_end_stream() {
        return body;
    }
    Body::new(StreamBody::new(async_stream::stream! {
        tokio::pin!(end);
        loop {
            let status = tokio::select! {
                frame = body.frame() => match frame {
                    Some(Ok(frame)) => {
                        yield Ok(frame);
                        continue;
                    }
                    Some(Err(status)) => status,
                    None => break,
                },
                status = &mut end => status,
            };
            let mut trailers = HeaderMap::new();
            yield status.add_header(&mut trailers).map(|()| Frame::trailers(trailers));
            break;
        }
    }))
}
