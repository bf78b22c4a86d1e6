//! Who is alive, who leads, and how a call finds them.
//!
//! Each process keeps a [`Membership`]: a lease in etcd with its own description on it, and a [`View`] of everyone
//! else's. The view's methods decide who should hold which [`Office`], and the [`Router`] sends calls to the holders.
//! All of it only detects death. Safety rests on the store's epochs, so a view may be stale.

mod admission;
mod etcd;
mod links;
mod membership;
mod office;
mod router;
#[cfg(test)]
mod tests;
mod view;

pub use admission::admit;
pub use etcd::EtcdSettings;
pub use membership::Membership;
pub use router::{Router, to_group};
pub use view::{Office, Stance, View, role_name};

/// Where executors log the steps of a Captain's election.
pub const CAPTAIN: &str = "Captain";
