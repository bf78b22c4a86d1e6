//! The Database collector, and the Connections that it reads through.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Hidden;
use crate::schema::marks::{self, inert, refused};

/// The rows of a SQL query.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["defaultBreakers", "scheduling"]))]
pub struct Database {
    /// The Connection to read through.
    #[schemars(with = "marks::ConnectionId")]
    pub connection_id: String,
    /// The SQL: a field value over `state`, `earliest` and `latest`.
    #[schemars(with = "marks::FieldValue")]
    pub query: String,
    /// Allows only one statement, which cannot write.
    #[schemars(extend("default" = true))]
    pub query_validation_enabled: bool,
    /// The zone of timestamp columns that have none. Unset, they are delivered without one.
    #[schemars(with = "Option<marks::Zone>")]
    pub timezone: Option<String>,
    /// A column of numbers or times by whose ranges the read is split into tasks.
    pub partition_column: Option<String>,
    /// How many ranges `partitionColumn` is split into.
    #[schemars(range(min = 1, max = 64), extend("default" = 8))]
    pub partitions: u32,
}

/// How to reach a database.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["kind", "tags"]), transform = refused(&["configObj"]))]
pub struct Connection {
    /// The name by which collectors use it.
    #[serde(default)]
    pub id: String,
    /// A note for people.
    #[schemars(with = "Option<marks::Prose>")]
    pub description: Option<String>,
    /// The kind of server.
    pub database_type: DatabaseType,
    /// Where the connection string is, if both `connectionString` and `textSecret` are given.
    pub auth_type: Option<ConnectionAuth>,
    /// The address, the credentials and the options.
    #[schemars(with = "Option<marks::Credential>")]
    pub connection_string: Option<Hidden>,
    /// The id of a Secret whose `value` is the connection string.
    #[schemars(with = "Option<marks::SecretId>")]
    pub text_secret: Option<String>,
    /// Replaces the connection string's user.
    pub user: Option<String>,
    /// Replaces the connection string's password.
    #[schemars(with = "Option<marks::Credential>")]
    pub password: Option<Hidden>,
    /// The id of a Secret whose `username` and `password` replace all others.
    #[schemars(with = "Option<marks::SecretId>")]
    pub creds_secrets: Option<String>,
    /// How long connecting and logging in may take.
    #[schemars(with = "marks::Millis", extend("default" = 15000))]
    pub connection_timeout: Duration,
    /// How long a query may go without giving a row.
    #[schemars(with = "marks::Millis", extend("default" = 600000))]
    pub request_timeout: Duration,
}

impl Connection {
    /// The Secret that holds the connection string, unless `connectionString` does.
    pub fn string_secret(&self) -> Option<&str> {
        let is_inline =
            self.connection_string.is_some() && matches!(self.auth_type, None | Some(ConnectionAuth::ConnectionString));
        self.text_secret.as_deref().filter(|_| !is_inline)
    }
}

/// The kinds of database server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(extend("x-aliases" = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "sqlserver"}))]
#[schemars(extend("x-unsupported" = ["oracle"]))]
pub enum DatabaseType {
    /// PostgreSQL.
    Postgres,
    /// MySQL or MariaDB.
    Mysql,
    /// Microsoft SQL Server.
    Sqlserver,
    /// A SQLite file.
    Sqlite,
}

/// Where a Connection's connection string is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-aliases" = {"secrets": "secret"}, "x-unsupported" = ["configObj"]))]
pub enum ConnectionAuth {
    /// In `connectionString`.
    ConnectionString,
    /// In the Secret `textSecret`.
    Secret,
}
