//! Tokens and budgets that tasks share.

use trawl_proto::v1::*;

use super::{Harness, on_both_databases};
use crate::db::args;

on_both_databases!(one_caller_renews_a_token_and_it_is_sealed, a_budget_spaces_its_callers);

fn key() -> Option<SharedKey> {
    Some(SharedKey { group: "default".into(), collector: "case".into(), name: "login".into() })
}

async fn one_caller_renews_a_token_and_it_is_sealed(h: &Harness) {
    let take = async |stale| h.write(TakeCredentialRequest { key: key(), stale }).await.unwrap();
    let put = async |turn, value: &str| {
        h.write(PutCredentialRequest { key: key(), turn, value_json: value.into() }).await.unwrap()
    };
    let turn = take(None).await.turn.unwrap();
    assert!(take(None).await.busy);
    let version = put(turn, "\"marker\"").await.version;
    let current = take(None).await;
    assert_eq!((current.turn, current.version, current.value_json.as_str()), (None, version, "\"marker\""));

    let renewal = take(Some(version)).await;
    assert_eq!(renewal.value_json, "\"marker\"", "the renewer needs the refresh token");
    put(renewal.turn.unwrap(), "").await;
    assert_eq!(take(Some(version)).await.value_json, "\"marker\"", "a failed renewal loses nothing");
    let (stored,): (Vec<u8>,) =
        h.store.db.read().await.unwrap().row("SELECT value FROM credentials", args![]).await.unwrap().unwrap();
    assert!(!String::from_utf8_lossy(&stored).contains("marker"));
}

async fn a_budget_spaces_its_callers(h: &Harness) {
    const HOUR_US: u64 = 3_600_000_000;
    for hours in 0..3 {
        let wait_us = h.write(ReserveRequest { key: key(), cost_us: HOUR_US }).await.unwrap().wait_us;
        assert_eq!(wait_us.div_ceil(HOUR_US), hours);
    }
}
