//! Who a request is from, as it travels in the request's metadata.
//!
//! The gate overwrites this metadata on every user's request and believes it only from another service, so a client
//! cannot forge it, and it survives being forwarded with the cluster token.

use http::{HeaderMap, HeaderValue};
use tonic::Status;

use super::Role;

const NAME: &str = "trawl-caller";
const ROLE: &str = "trawl-role";

/// The holder of the server's first admin token.
pub(super) const FIRST_ADMIN: &str = "admin";
/// Whoever runs Trawl in their own process.
pub(super) const LOCAL: &str = "local";
/// A service that acts for no user.
pub(super) const CLUSTER: &str = "cluster";
/// The names that no created token may take.
pub const RESERVED_NAMES: [&str; 3] = [FIRST_ADMIN, LOCAL, CLUSTER];

/// Who a request is from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    /// The name of their token.
    pub name: String,
    /// What they may do.
    pub role: Role,
}

/// Who a request is from. One that passed no gate was made in this process, by its owner.
pub fn caller<T>(request: &tonic::Request<T>) -> Caller {
    Caller::read(request.metadata().as_ref()).unwrap_or_else(|| Caller::admin(LOCAL))
}

/// `viewer`, `operator` or `admin`.
pub fn role_name(role: Role) -> String {
    role.as_str_name().trim_start_matches("ROLE_").to_lowercase()
}

impl Caller {
    /// PERMISSION_DENIED, unless the caller has at least this role. `what` completes "… needs the role admin".
    pub fn require(&self, role: Role, what: &str) -> Result<(), Status> {
        if self.role >= role {
            return Ok(());
        }
        let (needed, name, held) = (role_name(role), &self.name, role_name(self.role));
        Err(Status::permission_denied(format!(
            "{what} needs the role {needed}; the token `{name}` has the role {held}"
        )))
    }

    pub(super) fn admin(name: &str) -> Self {
        Self { name: name.into(), role: Role::Admin }
    }

    pub(super) fn read(headers: &HeaderMap) -> Option<Self> {
        let name = String::from_utf8_lossy(headers.get(NAME)?.as_bytes()).into_owned();
        let role = headers.get(ROLE).and_then(|role| Role::from_str_name(role.to_str().ok()?));
        Some(Self { name, role: role.unwrap_or(Role::Unspecified) })
    }

    pub(super) fn write(&self, headers: &mut HeaderMap) -> Result<(), Status> {
        let name = HeaderValue::try_from(&self.name).map_err(|_| Status::data_loss("the token's name is damaged"))?;
        headers.insert(NAME, name);
        headers.insert(ROLE, HeaderValue::from_static(self.role.as_str_name()));
        Ok(())
    }
}
