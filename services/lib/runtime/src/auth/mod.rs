//! Who may call what, and the record of what they changed.
//!
//! A [`Gate`] stands in front of a listener. It learns who calls from the bearer token, looks the RPC up in the table
//! of `policy`, writes changes to the audit log, and tells the handler who the [`caller`] is.

mod audit;
mod caller;
mod gate;
pub(crate) mod policy;
mod token;

pub use caller::{Caller, RESERVED_NAMES, caller, role_name};
pub use gate::Gate;
pub use policy::is_public;
pub use token::{ServerTokens, hash, new_secret};
pub use trawl_proto::v1::Role;

/// The longest name of a token. A secret is longer.
pub const MAX_NAME_BYTES: usize = 64;
/// The largest request that a user may send.
pub const MAX_PUBLIC_REQUEST: usize = 16 << 20;
