//! The network destinations: at least once, with dead letters for what is rejected for good.
//!
//! The engine puts each event in its wire form. A [`Shipment`] gathers one attempt's events into batches, the job's
//! [`Sender`] sees each batch through to a verdict on every event, and a [`Protocol`] makes one request and reads its
//! answer. Such a destination's [`Outlet`](crate::Outlet) is the place of its dead letters.

mod dead_letters;
mod elastic;
mod endpoint;
mod hec;
mod otlp;
mod sender;
mod shipment;
mod webhook;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use trawl_model::config::{Destination, Target};

pub use self::dead_letters::dead_letter_place;
pub(crate) use self::dead_letters::holds_dead_letters;
use self::endpoint::Endpoint;
pub use self::sender::Sender;
pub use self::shipment::{Delivered, Shipment};
use crate::http::Response;
use crate::{Failure, Log, SourceContext, output_root};

/// One type of network destination.
#[async_trait]
trait Protocol: Send + Sync {
    /// Sends the events, which are in their wire form, in one request. Only a transient failure is worth another
    /// request at once.
    async fn send(&self, events: &[Bytes], to: &Endpoint, log: &dyn Log) -> Result<Verdict, Failure>;

    /// Whether an HTTP status is a verdict on the events, and not on the credentials, the URL or the receiver.
    fn blames_events(&self, status: u16) -> bool {
        status == 413
    }

    /// Whether the path of a URL may be what proves who sends.
    fn has_secret_paths(&self) -> bool {
        false
    }
}

/// What a receiver made of a request.
enum Verdict {
    Accepted,
    /// One fate for each event, in order.
    Each(Vec<Fate>),
    /// It took none, because of the request's size or of some event that it does not name.
    Refused(String),
    /// It took none, and is expected to recover.
    Unavailable(String),
    /// It took none, and the HTTP status says what is to be done.
    Status(Box<Response>),
}

/// What became of one event.
#[derive(Clone)]
enum Fate {
    Accepted,
    /// For good, and for this reason.
    Rejected(Arc<str>),
    /// The receiver may take it later.
    Deferred(Arc<str>),
    /// The receiver stopped at an earlier event, and never looked at this one.
    Unread,
}

/// Prepares a network destination; `None` for any other. Nothing is contacted until events are sent.
pub fn open_sender(destination: &Destination, context: &SourceContext) -> Result<Option<Sender>, Failure> {
    let opened = match &destination.target {
        Target::Webhook(conf) => webhook::open(conf, context),
        Target::SplunkHec(conf) => hec::open(conf, context),
        Target::Elastic(conf) => elastic::open(conf, context),
        Target::OpenTelemetry(conf) => otlp::open(conf, context),
        _ => return Ok(None),
    };
    let place = dead_letter_place(destination, &context.catalog, &context.policy)?;
    let place = place.and_then(|place| output_root(&place, &context.env)).unwrap_or_default();
    let sender = opened.and_then(|setup| Sender::new(&destination.id, place, setup, context));
    sender.map(Some).map_err(|failure| Failure::transient(format!("destination {}: {failure}", destination.id)))
}
