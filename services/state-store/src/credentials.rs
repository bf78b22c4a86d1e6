//! What a collector's tasks share across executors: tokens with one renewer at a time, and request budgets.

use async_trait::async_trait;
use tonic::Status;
use trawl_proto::v1::{
    PutCredentialRequest, PutCredentialResponse, ReserveRequest, ReserveResponse, SharedKey, TakeCredentialRequest,
    TakeCredentialResponse,
};

use crate::db::{Arg, Result, Tx, Write, args};

/// After this long, a renewer is taken for dead and another gets the turn.
const TURN_MS: i64 = 60_000;
const BY_KEY: &str = "WHERE grp = $1 AND collector = $2 AND name = $3";

/// The key's three parameters, then `more`.
fn keyed(key: &Option<SharedKey>, more: Vec<Arg>) -> Result<Vec<Arg>> {
    let key = key.as_ref().ok_or_else(|| Status::invalid_argument("no key is given"))?;
    Ok([args![&key.group, &key.collector, &key.name], more].concat())
}

#[async_trait]
impl Write for TakeCredentialRequest {
    type Reply = TakeCredentialResponse;

    async fn apply(&self, tx: &mut Tx) -> Result<TakeCredentialResponse> {
        let sql = format!("SELECT version, value, turn, turn_until_ms FROM credentials {BY_KEY}");
        let (version, sealed, turn, until_ms): (i64, Vec<u8>, i64, i64) =
            tx.row(&sql, keyed(&self.key, args![])?).await?.unwrap_or_default();
        let value_json = if version == 0 { String::new() } else { tx.unseal_text(sealed)? };
        let mut reply = TakeCredentialResponse { version: version as u64, value_json, ..Default::default() };
        if version > 0 && self.stale != Some(reply.version) {
            return Ok(reply);
        }
        if until_ms > tx.now_ms {
            return Ok(TakeCredentialResponse { busy: true, ..Default::default() });
        }
        let sql = "INSERT INTO credentials VALUES ($1, $2, $3, 0, $4, $5, $6) \
            ON CONFLICT (grp, collector, name) DO UPDATE SET turn = $5, turn_until_ms = $6";
        tx.run(sql, keyed(&self.key, args![Vec::new(), turn + 1, tx.now_ms + TURN_MS])?).await?;
        reply.turn = Some(turn as u64 + 1);
        Ok(reply)
    }
}

#[async_trait]
impl Write for PutCredentialRequest {
    type Reply = PutCredentialResponse;

    /// A value's version is the turn that made it. A late renewer's value is still kept if no later turn
    /// has stored one, since it may hold the only refresh token that works.
    async fn apply(&self, tx: &mut Tx) -> Result<PutCredentialResponse> {
        if !self.value_json.is_empty() {
            let sql = format!("UPDATE credentials SET version = $4, value = $5 {BY_KEY} AND version < $4");
            tx.run(&sql, keyed(&self.key, args![self.turn, tx.seal(self.value_json.as_str())])?).await?;
        }
        let sql = format!("UPDATE credentials SET turn_until_ms = 0 {BY_KEY} AND turn = $4");
        tx.run(&sql, keyed(&self.key, args![self.turn])?).await?;
        Ok(PutCredentialResponse { version: self.turn })
    }
}

#[async_trait]
impl Write for ReserveRequest {
    type Reply = ReserveResponse;

    async fn apply(&self, tx: &mut Tx) -> Result<ReserveResponse> {
        let now_us = tx.now_ms * 1000;
        let booked: Option<(i64,)> =
            tx.row(&format!("SELECT free_us FROM budgets {BY_KEY}"), keyed(&self.key, args![])?).await?;
        let start_us = booked.map_or(0, |(free_us,)| free_us).max(now_us);
        let sql =
            "INSERT INTO budgets VALUES ($1, $2, $3, $4) ON CONFLICT (grp, collector, name) DO UPDATE SET free_us = $4";
        tx.run(sql, keyed(&self.key, args![start_us.saturating_add_unsigned(self.cost_us)])?).await?;
        Ok(ReserveResponse { wait_us: (start_us - now_us) as u64 })
    }
}
