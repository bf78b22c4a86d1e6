//! The key of an object.

use std::fmt;
use std::ops::Range;

use trawl_model::{Kind, Object};
use trawl_proto::v1::{ConfigAction, ConfigChange};
use trawl_runtime::request::{self, invalid};

use crate::db::{Arg, Result};

/// `Kind/id`. Names sort by kind, then by id.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(String);

impl Name {
    pub fn new(kind: Kind, id: &str) -> Self {
        Self(format!("{kind}/{id}"))
    }

    pub fn of(object: &Object) -> Self {
        Self::new(object.kind, &object.id)
    }

    /// From a request's `kind` and `id`.
    pub fn asked(kind: &str, id: &str) -> Result<Self> {
        Ok(Self::new(asked_kind(kind)?, request::required("id", id.trim())?))
    }

    /// From a column, or a page token.
    pub fn stored(bytes: impl AsRef<[u8]>) -> Self {
        Self(String::from_utf8_lossy(bytes.as_ref()).into_owned())
    }

    /// Bounds, both exclusive, on the names of one kind or of all.
    pub fn span(kind: Option<Kind>) -> Range<Self> {
        match kind {
            // `0` follows `/`.
            Some(kind) => Self::new(kind, "")..Self(format!("{kind}0")),
            None => Self::default()..Self("~".into()),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The kind and the id.
    pub fn parts(&self) -> (&str, &str) {
        self.0.split_once('/').unwrap_or_default()
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.parts().0 == <&str>::from(kind)
    }

    pub fn change(&self, action: ConfigAction) -> ConfigChange {
        let (kind, id) = self.parts();
        ConfigChange { kind: kind.into(), id: id.into(), action: action.into(), patch: String::new() }
    }
}

/// A request's `kind`.
pub fn asked_kind(kind: &str) -> Result<Kind> {
    Ok(request::required("kind", kind)?.parse().map_err(|why| invalid("kind", why))?)
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, id) = self.parts();
        write!(f, "{kind} `{id}`")
    }
}

impl From<&Name> for Arg {
    fn from(name: &Name) -> Self {
        Self::Bytes(name.0.clone().into_bytes())
    }
}
