//! The HTTP code that the REST, health check and Splunk collectors and the network destinations share.
//!
//! A [`Template`] is a configured request. [`Client::send`] fills it in, authenticates it, follows
//! redirects, retries, and returns a [`Response`] whose body has been received whole.

mod address;
pub(crate) mod attributes;
mod auth;
mod call;
mod client;
mod embed;
mod field;
pub(crate) mod json_walk;
#[cfg(test)]
pub(crate) mod mock;
mod origins;
mod report;
mod request;
mod response;
mod retry;
mod spool;
mod template;
#[cfg(test)]
mod tests;
mod transport;
pub(crate) mod xml;

pub(crate) use call::{Attempt, Call, Receive, SendError};
pub(crate) use client::Client;
pub(crate) use field::{Field, Scope, plain_text};
pub(crate) use request::{Request, query_pairs};
pub(crate) use response::{MAX_PARSED_BYTES, Response, read_whole};
pub(crate) use retry::Retries;
pub(crate) use spool::{Spool, SpoolWriter};
pub(crate) use template::Template;
pub(crate) use transport::{GRPC, next_piece, storage_connector};

/// Writes a line to a task's log, and builds it only if that level is wanted.
macro_rules! say {
    ($log:expr, $level:ident, $($message:tt)+) => {{
        let level = trawl_model::config::LogLevel::$level;
        if $log.enabled(level) {
            $log.write(level, &format!($($message)+));
        }
    }};
}
pub(crate) use say;
