//! Traces and metrics. Until the binary installs OpenTelemetry's providers, nothing is recorded.
//!
//! A job's trace context is stored with the job, so whoever works on it later joins its trace. Spans and labels hold
//! names, ids and codes, and never a message, since that could quote a credential.

mod calls;
pub mod metrics;
mod span;

pub use calls::answering;
pub(crate) use calls::propagate;
pub use span::{Span, current_ids};
