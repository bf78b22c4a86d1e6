//! What every service needs in order to call, and be called by, the others.

mod channel;
pub mod request;
mod retry;

pub use channel::{Channel, MAX_INTERNAL_MESSAGE, Peers, Switchboard};
pub use retry::{Backoff, is_passing, persist};
