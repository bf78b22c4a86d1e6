//! What a job's expressions can see beside their fields: variables, exposed environment, secrets, tables and the zone.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use jiff::tz::TimeZone;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use crate::Map;
use crate::lookup::Table;

/// The surroundings of one job's expressions. Clones share everything.
///
/// It is also the unit of isolation: expressions run under different `Env`s share no JavaScript object. Each thread
/// starts an engine for each `Env` that it meets, so make one for a job and clone it, rather than one for each call.
#[derive(Clone)]
pub struct Env(pub(crate) Arc<Surroundings>);

pub(crate) struct Surroundings {
    pub vars: Map,
    pub exposed_env: Map,
    pub timezone: TimeZone,
    pub secrets: RwLock<BTreeMap<String, Secret>>,
    tables: RwLock<BTreeMap<String, Arc<Table>>>,
}

impl Surroundings {
    /// Hides every secret in the text of an exception, before that text is cut to length.
    pub fn mask_secrets(&self, message: String) -> String {
        let secrets = self.secrets.read();
        let parts =
            secrets.values().flat_map(|secret| [&secret.value, &secret.password, &secret.api_key, &secret.secret_key]);
        let mut hidden: Vec<&String> = parts.flatten().filter(|part| !part.is_empty()).collect();
        hidden.sort_by_key(|part| std::cmp::Reverse(part.len()));
        hidden.into_iter().fold(message, |message, part| message.replace(part, "[redacted]"))
    }
}

impl Env {
    /// Surroundings with these `C.vars`, this `C.env` and this meaning of the zone `local`, and no secrets.
    pub fn new(vars: Map, exposed_env: Map, timezone: TimeZone) -> Env {
        Env(Arc::new(Surroundings {
            vars,
            exposed_env,
            timezone,
            secrets: RwLock::default(),
            tables: RwLock::default(),
        }))
    }

    /// The zone that `local` stands for.
    pub fn timezone(&self) -> &TimeZone {
        &self.0.timezone
    }

    /// Replaces all secrets, for every clone, from the next `C.Secret` call on.
    pub fn set_secrets(&self, secrets: BTreeMap<String, Secret>) {
        *self.0.secrets.write() = secrets;
    }

    /// The current value of a secret.
    pub fn secret(&self, id: &str) -> Option<Secret> {
        self.0.secrets.read().get(id).cloned()
    }

    /// Gives every clone a table for `C.Lookup`.
    pub fn set_table(&self, id: &str, table: Table) {
        self.0.tables.write().insert(id.to_owned(), Arc::new(table));
    }

    /// The lookup table with this id.
    pub fn table(&self, id: &str) -> Option<Arc<Table>> {
        self.0.tables.read().get(id).cloned()
    }
}

impl Default for Env {
    fn default() -> Env {
        Env::new(Map::new(), Map::new(), TimeZone::UTC)
    }
}

impl fmt::Debug for Env {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Env").finish_non_exhaustive()
    }
}

/// A stored credential: a text, a user name and password, or a key pair.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Secret {
    /// The whole of a text secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The user name that goes with `password`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<String>,
    /// The password of `username`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<String>,
    /// The identifying half of a key pair.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key: Option<String>,
    /// The private half of a key pair.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_key: Option<String>,
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret").finish_non_exhaustive()
    }
}
