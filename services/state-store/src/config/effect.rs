//! What is in effect, as the other services see it.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use tokio_stream::Stream;
use tonic::Status;
use trawl_model::Kind;
use trawl_proto::v1::{ReadSecretsResponse, ResolveConfigResponse, WatchConfigResponse};

use super::name::Name;
use super::rows::{Head, Reader};
use crate::Store;
use crate::db::{Db, Result, Tx, args};
use crate::schedules::terms::InEffect;

/// How often a watcher looks for what other replicas have written.
const POLL: Duration = Duration::from_secs(1);

/// The sealed objects that are in effect, secrets aside: the saved edits, and the deployed objects that none hides.
pub async fn in_effect(reader: &mut Reader, environment: &str) -> Result<Vec<Vec<u8>>> {
    Ok(named_in_effect(&mut reader.tx, &reader.group, reader.head, environment).await?.into_values().collect())
}

/// The same by kind and id, as a write transaction sees them.
pub async fn sealed_in_effect(tx: &mut Tx, group: &str, environment: &str) -> Result<InEffect> {
    let head = Head::read(tx, group).await?;
    let named = named_in_effect(tx, group, head, environment).await?.into_iter();
    Ok(named
        .filter_map(|(name, sealed)| {
            Some(((*Kind::ALL.iter().find(|kind| name.is(**kind))?, name.parts().1.into()), sealed))
        })
        .collect())
}

async fn named_in_effect(tx: &mut Tx, group: &str, head: Head, environment: &str) -> Result<BTreeMap<Name, Vec<u8>>> {
    let sql = "SELECT name, object FROM config_live WHERE grp = $1 AND environment IN ('', $3) UNION ALL \
        SELECT name, object FROM config_objects AS deployed \
        WHERE grp = $1 AND born > 0 AND born <= $2 AND gone > $2 AND environment IN ('', $3) AND NOT EXISTS \
        (SELECT 1 FROM config_live WHERE grp = $1 AND name = deployed.name AND environment IN ('', $3))";
    let rows: Vec<(Vec<u8>, Vec<u8>)> = tx.rows(sql, args![group, head.deployed, environment]).await?;
    Ok(rows.into_iter().map(|(name, sealed)| (Name::stored(name), sealed)).collect())
}

/// Objects are stored as the JSON that is asked for, so none is parsed.
pub async fn resolve(mut reader: Reader, environment: &str) -> Result<ResolveConfigResponse> {
    loop {
        let sealed = in_effect(&mut reader, environment).await?;
        let now = Head::read(&mut reader.tx, &reader.group).await?;
        if now.effect == reader.head.effect {
            let objects = sealed.into_iter().map(|sealed| reader.tx.unseal_text(sealed)).collect::<Result<Vec<_>>>()?;
            let objects_json = format!("[{}]", objects.join(","));
            return Ok(ResolveConfigResponse { version: now.effect as u64, objects_json });
        }
        reader.head = now;
    }
}

pub async fn secrets(db: &Db, group: &str) -> Result<ReadSecretsResponse> {
    let (group, span) = (trawl_runtime::request::group(group)?, Name::span(Some(Kind::Secret)));
    let mut tx = db.read().await?;
    let sql = "SELECT name, secret FROM config_objects WHERE grp = $1 AND name > $2 AND name < $3";
    let rows: Vec<(Vec<u8>, Vec<u8>)> = tx.rows(sql, args![group, &span.start, &span.end]).await?;
    let entry = |(name, sealed)| Ok((Name::stored(name).parts().1.to_owned(), tx.unseal_text(sealed)?));
    Ok(ReadSecretsResponse { secrets_json: rows.into_iter().map(entry).collect::<Result<_>>()? })
}

/// Every group's version, at first and after each change.
pub fn watch(store: Store) -> impl Stream<Item = std::result::Result<WatchConfigResponse, Status>> {
    let mut changed = store.config.changed.subscribe();
    async_stream::try_stream! {
        let mut sent = None;
        loop {
            let versions = versions(&store.db).await?;
            if sent.as_ref() != Some(&versions) {
                sent = Some(versions.clone());
                yield WatchConfigResponse { versions };
            }
            // Whether it was woken or the time ran out, there is only one thing to do.
            let _ = tokio::time::timeout(POLL, changed.changed()).await;
        }
    }
}

async fn versions(db: &Db) -> Result<HashMap<String, u64>> {
    let rows: Vec<(String, i64)> =
        db.read().await?.rows("SELECT grp, effect FROM config_groups WHERE effect > 0", args![]).await?;
    Ok(rows.into_iter().map(|(group, effect)| (group, effect as u64)).collect())
}
