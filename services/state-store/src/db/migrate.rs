//! Creates the schema, and brings an older one up to date.

use tonic::Status;

use super::{Result, Sealer, Source, Tx, args};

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

/// Returns the installation's name and its data key. Replicas that start together take turns, under the write lock.
///
/// `source` seals with the secret key. That seals only the data key, which seals all else, so changing the secret key
/// is one write, and replicas that are running need not hear of it.
pub async fn migrate(source: &Source, old_key: Option<&str>) -> Result<(String, Vec<u8>)> {
    let mut tx = source.begin().await?;
    let table =
        "CREATE TABLE IF NOT EXISTS installation (name TEXT NOT NULL, format BIGINT NOT NULL, data_key BYTEA NOT NULL)";
    tx.script(source.dialect.schema(table)).await?;
    let found: Option<(String, i64, Vec<u8>)> =
        tx.row("SELECT name, format, data_key FROM installation", args![]).await?;
    let (name, format, data_key) = match found {
        Some((name, format, sealed)) => (name, format as usize, unlock(&mut tx, sealed, old_key).await?),
        None => {
            let name = hex::encode(super::seal::random::<4>());
            let data_key = super::seal::random::<32>().to_vec();
            tx.run("INSERT INTO installation VALUES ($1, 0, $2)", args![&name, tx.seal(data_key.clone())]).await?;
            (name, 0, data_key)
        }
    };
    let newer =
        || format!("the database has format {format}, from a newer Trawl; this one reads up to {}", VERSIONS.len());
    let due = VERSIONS.get(format..).ok_or_else(|| Status::failed_precondition(newer()))?;
    for file in due.iter().copied().flatten() {
        tx.script(source.dialect.schema(file)).await?;
    }
    // Any Trawl that reads the format works with this index, so it makes no new one.
    tx.script(crate::ledger::INODE_INDEX.into()).await?;
    if !due.is_empty() {
        tx.run("UPDATE installation SET format = $1", args![VERSIONS.len()]).await?;
    }
    tx.commit().await?;
    Ok((name, data_key))
}

async fn unlock(tx: &mut Tx, sealed: Vec<u8>, old_key: Option<&str>) -> Result<Vec<u8>> {
    if let Ok(data_key) = tx.unseal(sealed.clone()) {
        return Ok(data_key);
    }
    let data_key = old_key.and_then(|key| Sealer::new(key.as_bytes()).unseal(sealed).ok());
    let wrong_key = "the secret key is not the one that this database is locked with";
    let data_key = data_key.ok_or_else(|| Status::failed_precondition(wrong_key))?;
    tx.run("UPDATE installation SET data_key = $1", args![tx.seal(data_key.clone())]).await?;
    Ok(data_key)
}
