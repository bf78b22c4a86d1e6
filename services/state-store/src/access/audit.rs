//! The audit log.

use async_trait::async_trait;
use trawl_proto::timestamp;
use trawl_proto::v1::{
    AuditEntry, ListAuditEntriesRequest, ListAuditEntriesResponse, RecordAuditRequest, RecordAuditResponse,
};
use trawl_runtime::request;

use crate::db::{Result, Tx, Write, args};

/// Long enough for a yearly review.
const KEPT_MS: i64 = 400 * 24 * 3600 * 1000;

#[async_trait]
impl Write for RecordAuditRequest {
    type Reply = RecordAuditResponse;

    async fn apply(&self, tx: &mut Tx) -> Result<RecordAuditResponse> {
        let entry = self.entry.as_ref().ok_or_else(|| request::invalid("entry", "is required"))?;
        if entry.id != 0 {
            let sql = "UPDATE audit SET subject = $2, outcome = $3 WHERE id = $1";
            tx.run(sql, args![entry.id, &entry.subject, &entry.outcome]).await?;
            return Ok(RecordAuditResponse { id: entry.id });
        }
        tx.run("DELETE FROM audit WHERE id < $1", args![(tx.now_ms - KEPT_MS) * 1000]).await?;
        let id = tx.next_id("audit").await?;
        let values = args![id, &entry.caller, entry.role, &entry.rpc, &entry.subject, &entry.outcome];
        tx.run("INSERT INTO audit VALUES ($1, $2, $3, $4, $5, $6)", values).await?;
        Ok(RecordAuditResponse { id: id as u64 })
    }
}

pub async fn list(tx: &mut Tx, request: ListAuditEntriesRequest) -> Result<ListAuditEntriesResponse> {
    let size = request::page_size(request.page_size);
    let before = request::page_token(&request.page_token)?.unwrap_or(i64::MAX);
    let (whose, values) = match request.caller.as_str() {
        "" => ("", args![before, size + 1]),
        caller => ("AND caller = $3", args![before, size + 1, caller]),
    };
    let sql = format!(
        "SELECT id, caller, role, rpc, subject, outcome FROM audit WHERE id < $1 {whose} ORDER BY id DESC LIMIT $2"
    );
    let shown = |(id, caller, role, rpc, subject, outcome): (i64, String, i64, String, String, String)| AuditEntry {
        id: id as u64,
        time: Some(timestamp(id / 1000)),
        caller,
        role: role as i32,
        rpc,
        subject,
        outcome,
    };
    let mut entries: Vec<_> = tx.rows(&sql, values).await?.into_iter().map(shown).collect();
    let next_page_token = request::end_page(&mut entries, size, |entry| entry.id.to_string());
    Ok(ListAuditEntriesResponse { entries, next_page_token })
}
