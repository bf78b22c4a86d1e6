//! What every service needs in order to call, and be called by, the others.

pub mod auth;
mod body;
mod capacity;
mod channel;
pub mod cluster;
mod config_watch;
mod deadline;
pub mod objects;
pub mod problems;
pub mod request;
mod retry;
mod shipper;
pub mod telemetry;
mod tls;

pub use capacity::Capacity;
pub use channel::{Channel, MAX_INTERNAL_MESSAGE, Peers, Switchboard};
pub use config_watch::watch_config;
pub use deadline::within_deadlines;
pub use retry::{Backoff, is_passing, persist};
pub use shipper::{JobFiles, Shipper, job_log_entry};
pub use tls::{Tls, TlsFiles};
