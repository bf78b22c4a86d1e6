//! A Connection with its Secrets filled in, and what the executor's policy makes of it.

use std::path::Path;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use trawl_expr::Env;
use trawl_model::Redactor;
use trawl_model::config::{Connection, DatabaseType, Hidden};
use url::Url;

use super::halt;
use crate::location::{check_not_private, real_path};
use crate::{Failure, Policy};

pub struct Address {
    pub database: DatabaseType,
    pub string: Hidden,
    /// These two replace the string's own.
    pub user: Option<String>,
    pub password: Option<Hidden>,
    pub connection_timeout: Duration,
    pub request_timeout: Duration,
    pub policy: Policy,
}

impl Address {
    /// Tells `redactor` of the credentials.
    pub fn new(connection: &Connection, env: &Env, policy: &Policy, redactor: &Redactor) -> Result<Address, Failure> {
        let lacks = |id: &str, part: &str| Failure::transient(format!("there is no Secret `{id}` with {part}"));
        let string = match connection.string_secret() {
            Some(id) => env.secret(id).and_then(|secret| secret.value).ok_or_else(|| lacks(id, "a `value`"))?,
            None => connection.connection_string.as_deref().unwrap_or_default().to_owned(),
        };
        let (mut user, mut password) = (connection.user.clone(), connection.password.clone());
        if let Some(id) = &connection.creds_secrets {
            let secret = env.secret(id).filter(|secret| secret.username.is_some());
            let secret = secret.ok_or_else(|| lacks(id, "a `username`"))?;
            (user, password) = (secret.username, secret.password.map(Hidden::from));
        }
        password.iter().for_each(|password| redactor.add(password));
        if let Ok(url) = Url::parse(&string) {
            redactor.add(&percent_decode_str(url.password().unwrap_or_default()).decode_utf8_lossy());
            url.query_pairs().filter(|(name, _)| name == "password").for_each(|(_, value)| redactor.add(&value));
        }
        Ok(Address {
            database: connection.database_type,
            string: string.trim().into(),
            user,
            password,
            connection_timeout: connection.connection_timeout,
            request_timeout: connection.request_timeout,
            policy: policy.clone(),
        })
    }

    /// The string as a URL of one of `schemes`. A driver would pass over an option that it does not know, so any
    /// but `options` is refused.
    pub fn url(&self, schemes: &[&str], options: &str) -> Result<Url, Failure> {
        let url = Url::parse(&self.string).ok().filter(|url| schemes.contains(&url.scheme()));
        // A `/`, `?` or `#` in a password would make the rest of it the host, the database or an option's name.
        let is_whole = |url: &Url| {
            let mut names = url.query_pairs().map(|(name, _)| name);
            url.fragment().is_none() && !url.path().contains('@') && !names.any(|name| name.contains('@'))
        };
        let url = url.filter(is_whole).ok_or_else(|| {
            halt(format!(
                "the connection string is not of the form {}://user:password@host:port/database; in a password, \
                 write / ? # and % as %2F %3F %23 and %25",
                schemes[0]
            ))
        })?;
        for (name, value) in url.query_pairs() {
            if !options.split(' ').any(|known| known == name) {
                return Err(halt(format!(
                    "the connection string has the option `{name}`; the known ones are {options}"
                )));
            }
            if name.starts_with("ssl") && ["ca", "cert", "key"].iter().any(|file| name.ends_with(file)) {
                check_not_private(&real_path(Path::new(&*value)), &self.policy).map_err(halt)?;
            }
        }
        Ok(url)
    }

    /// The authorities that the executor trusts beside the system's, as PEM.
    pub fn authorities(&self) -> Result<Option<Vec<u8>>, Failure> {
        let read = |path: &std::path::PathBuf| {
            std::fs::read(path).map_err(|error| halt(format!("{}: {error}", path.display())))
        };
        let files = self.policy.ca_files.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        Ok((!files.is_empty()).then(|| files.join(&b'\n')))
    }
}
