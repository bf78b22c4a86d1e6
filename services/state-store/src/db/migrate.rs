//! Creates the schema, and brings an older one up to date.

use tonic::Status;

use super::{Result, Source, args};

/// The files of each format version, from 1. A released version is never edited.
const VERSIONS: &[&[&str]] = &[&[
    include_str!("../schema/1-jobs.sql"),
    include_str!("../schema/1-state.sql"),
    include_str!("../schema/1-config.sql"),
    include_str!("../schema/1-access.sql"),
    include_str!("../schema/1-reaping.sql"),
    include_str!("../schema/1-schedules.sql"),
    include_str!("../schema/1-lake.sql"),
]];

/// Returns the installation's name. Replicas that start together take turns, under the write lock.
pub async fn migrate(source: &Source) -> Result<String> {
    let mut tx = source.begin().await?;
    let table =
        "CREATE TABLE IF NOT EXISTS installation (name TEXT NOT NULL, format BIGINT NOT NULL, proof BYTEA NOT NULL)";
    tx.script(source.dialect.schema(table)).await?;
    let found: Option<(String, i64, Vec<u8>)> = tx.row("SELECT name, format, proof FROM installation", args![]).await?;
    let (name, format) = match found {
        Some((name, format, proof)) => {
            let wrong_key = "the secret key is not the one that this database was created with";
            tx.unseal(proof).map_err(|_| Status::failed_precondition(wrong_key))?;
            (name, format as usize)
        }
        None => {
            let name = hex::encode(super::seal::random::<4>());
            let proof = tx.seal(name.as_bytes());
            tx.run("INSERT INTO installation VALUES ($1, 0, $2)", args![&name, proof]).await?;
            (name, 0)
        }
    };
    let newer =
        || format!("the database has format {format}, from a newer Trawl; this one reads up to {}", VERSIONS.len());
    let due = VERSIONS.get(format..).ok_or_else(|| Status::failed_precondition(newer()))?;
    for file in due.iter().copied().flatten() {
        tx.script(source.dialect.schema(file)).await?;
    }
    if !due.is_empty() {
        tx.run("UPDATE installation SET format = $1", args![VERSIONS.len()]).await?;
    }
    tx.commit().await?;
    Ok(name)
}
