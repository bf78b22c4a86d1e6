//! Which services a server runs, and with whom: the flags of a cluster, checked before anything starts.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use trawl_proto::v1::MemberRole::{self, Artifact, Inspector, JobCoordinator, Scheduler, StateStore, TaskExecutor};
use trawl_runtime::Tls;
use trawl_runtime::cluster::{EtcdSettings, role_name};

use crate::exit::Usage;

/// What a server runs if no role is named.
pub const ALL_ROLES: [MemberRole; 6] = [Scheduler, JobCoordinator, TaskExecutor, StateStore, Artifact, Inspector];

#[derive(clap::Args, Default)]
pub struct RoleArgs {
    /// The services to run [default: all]
    #[arg(env = "TRAWL_ROLES", value_name = "ROLE", value_delimiter = ',', value_parser = role())]
    roles: Vec<MemberRole>,
    /// A folder or s3://bucket/prefix for job logs [default: the data directory]
    #[arg(long, env = "TRAWL_ARTIFACT_URL", value_name = "URL")]
    pub artifact_url: Option<String>,
    /// Join the cluster in this etcd. Separate its servers with commas
    #[arg(long, env = "TRAWL_ETCD", value_name = "URL", value_delimiter = ',', help_heading = "Cluster", value_parser = http_url)]
    etcd: Vec<String>,
    /// The state-store's database: postgres://user@host/name
    #[arg(long, env = "TRAWL_DATABASE_URL", value_name = "URL", hide_env_values = true, help_heading = "Cluster")]
    pub database_url: Option<String>,
    /// Where the other processes call this one [default: the address that it listens on]
    #[arg(long, env = "TRAWL_ADVERTISE", value_name = "URL", help_heading = "Cluster", value_parser = http_url)]
    pub advertise: Option<String>,
    /// How long a silent process is taken to be alive [default: 3s]
    #[arg(long, env = "TRAWL_LEASE_TTL", value_name = "TIME", help_heading = "Cluster", value_parser = lease_ttl)]
    lease_ttl: Option<Duration>,
}

fn role() -> impl TypedValueParser<Value = MemberRole> {
    let names = ALL_ROLES.map(|role| &*role_name(role).leak());
    PossibleValuesParser::new(names)
        .try_map(|name| ALL_ROLES.into_iter().find(|role| role_name(*role) == name).ok_or("no such role"))
}

fn http_url(text: &str) -> Result<String, String> {
    let text = text.trim();
    let url = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    let is_http = |uri: &tonic::transport::Uri| matches!(uri.scheme_str(), Some("http" | "https"));
    url.parse().ok().filter(is_http).filter(|_| !url.contains('@')).ok_or("expected http://HOST:PORT")?;
    Ok(url)
}

/// A time such as `90s` or `2m`, or a number of seconds.
pub fn duration(text: &str) -> Option<Duration> {
    let time = text.parse::<jiff::SignedDuration>().ok().and_then(|time| Duration::try_from(time).ok());
    time.or_else(|| text.parse().ok().map(Duration::from_secs))
}

fn lease_ttl(text: &str) -> Result<Duration, &'static str> {
    duration(text)
        .filter(|time| time.subsec_nanos() == 0 && (1..=3600).contains(&time.as_secs()))
        .ok_or("expected whole seconds from 1s to 1h")
}

/// An environment variable, unless it is unset or blank.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

impl RoleArgs {
    pub fn roles(&self) -> Vec<MemberRole> {
        ALL_ROLES.into_iter().filter(|role| self.has(*role)).collect()
    }

    pub fn has(&self, role: MemberRole) -> bool {
        self.roles.is_empty() || self.roles.contains(&role)
    }

    /// The one role, or `trawl` for a process with several.
    pub fn kind(&self) -> String {
        if let [only] = self.roles()[..] { role_name(only) } else { "trawl".into() }
    }

    pub fn is_embedded(&self) -> bool {
        self.etcd.is_empty()
    }

    pub fn etcd(&self, tls: Tls) -> EtcdSettings {
        let lease_ttl = self.lease_ttl.unwrap_or(Duration::from_secs(3));
        EtcdSettings { endpoints: self.etcd.clone(), lease_ttl, tls }
    }

    /// In a cluster, nothing that is shared may default to this machine's data directory.
    pub fn check(&self) -> Result<(), Usage> {
        let lacks = |name| variable(name).is_none();
        let faults = if self.etcd.is_empty() {
            vec![
                (self.roles() != ALL_ROLES, "a server with only some roles needs --etcd, to find the others"),
                (self.database_url.is_some(), "--database-url needs --etcd, to elect one Leader among all who use it"),
            ]
        } else {
            vec![
                (lacks("TRAWL_CLUSTER_TOKEN"), "set TRAWL_CLUSTER_TOKEN to a secret that the whole cluster shares"),
                (self.has(StateStore) && self.database_url.is_none(), "a cluster's state-store needs --database-url"),
                (
                    self.has(StateStore) && lacks("TRAWL_SECRET_KEY"),
                    "set TRAWL_SECRET_KEY to a secret that every state-store shares",
                ),
                (
                    self.has(Artifact) && self.artifact_url.is_none(),
                    "a cluster's artifact service needs --artifact-url: a shared folder or a bucket",
                ),
            ]
        };
        faults.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, message)| Err(Usage(message.into())))
    }
}
