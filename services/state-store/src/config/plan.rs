//! The writes that an edit comes down to, all sealed and ready, and the transaction that makes them.

use std::collections::BTreeSet;
use std::marker::PhantomData;

use async_trait::async_trait;
use prost::Message;
use tonic::Status;
use trawl_proto::v1::{ConfigOutcome, SetStateRequest};

use super::name::Name;
use super::rows::{Head, NEVER, listed};
use crate::db::{Arg, Result, Tx, Write, args};

/// A version to add to the log.
pub struct Commit {
    pub message: String,
    pub author: String,
    pub changes: usize,
}

#[derive(Default)]
pub struct Plan {
    /// Where the group will stand.
    pub head: Head,
    /// Objects of which the draft is to be as the latest version is.
    pub reverted: Vec<Name>,
    /// Objects that leave the draft, unless `objects` brings them anew.
    pub replaced: Vec<Name>,
    /// Rows of `config_objects`.
    pub objects: Vec<Vec<Arg>>,
    pub commit: Option<Commit>,
    /// Collectors whose saved edits end, unless `live` brings them anew. A deploy ends all.
    pub retired: BTreeSet<Name>,
    /// Rows of `config_live`.
    pub live: Vec<Vec<Arg>>,
    pub states: Vec<SetStateRequest>,
    pub outcome: ConfigOutcome,
}

impl Plan {
    async fn write(&self, tx: &mut Tx, group: &str, before: Head) -> Result<()> {
        let draft = args![group, before.draft()];
        let sql = "DELETE FROM config_objects WHERE grp = $1 AND (born = 0 OR born = $2) AND name IN (…)";
        for_each(tx, sql, &draft, self.reverted.iter().chain(&self.replaced)).await?;
        let sql = format!("UPDATE config_objects SET gone = {NEVER} WHERE grp = $1 AND gone = $2 AND name IN (…)");
        for_each(tx, &sql, &draft, &self.reverted).await?;
        let sql = "UPDATE config_objects SET gone = $2 WHERE grp = $1 AND gone > $2 AND name IN (…)";
        for_each(tx, sql, &draft, &self.replaced).await?;
        tx.insert("INSERT INTO config_objects VALUES …", self.objects.clone()).await?;

        let Head { revision, latest, deployed, effect } = self.head;
        if let Some(Commit { message, author, changes }) = &self.commit {
            let values = args![group, latest, message, author, tx.now_ms, *changes];
            tx.run("INSERT INTO config_versions VALUES ($1, $2, $3, $4, $5, 0, $6)", values).await?;
        }
        if deployed != before.deployed {
            let sql = "UPDATE config_versions SET deployed_ms = $3 WHERE grp = $1 AND number = $2";
            tx.run(sql, args![group, deployed, tx.now_ms]).await?;
            tx.run("DELETE FROM config_live WHERE grp = $1", args![group]).await?;
        }
        for_each(tx, "DELETE FROM config_live WHERE grp = $1 AND name IN (…)", &[group.into()], &self.retired).await?;
        tx.insert("INSERT INTO config_live VALUES …", self.live.clone()).await?;
        for state in &self.states {
            state.apply(tx).await?;
        }
        if self.head != before {
            let sql = "INSERT INTO config_groups VALUES ($1, $2, $3, $4, $5) \
                ON CONFLICT (grp) DO UPDATE SET revision = $2, latest = $3, deployed = $4, effect = $5";
            tx.run(sql, args![group, revision, latest, deployed, effect]).await?;
        }
        Ok(())
    }
}

async fn for_each<'a>(tx: &mut Tx, sql: &str, args: &[Arg], names: impl IntoIterator<Item = &'a Name>) -> Result<()> {
    tx.among::<(i64,)>(sql, args.to_vec(), listed(names)).await.map(drop)
}

/// The end of an edit, as the writer gets it. `R` is the RPC's response, which keeps request ids apart.
///
/// A refusal comes this way too: the request may be a repeat of one that succeeded, or have been judged on rows that
/// another replica was changing.
pub struct Verdict<R> {
    pub group: String,
    pub environment: std::sync::Arc<str>,
    pub request_id: String,
    /// Where the group stood when the edit began.
    pub before: Head,
    pub plan: std::result::Result<Plan, Status>,
    pub response: PhantomData<R>,
}

/// A response that is nothing but an outcome.
pub trait Reply: Message + Default + 'static {
    fn new(outcome: ConfigOutcome) -> Self;
}

/// The refusal of a verdict that another replica's edit overtook.
pub const OVERTAKEN: &str = "the configuration keeps being changed by others: try again";

#[async_trait]
impl<R: Reply> Write for Verdict<R> {
    type Reply = R;

    fn request_id(&self) -> &str {
        &self.request_id
    }

    async fn apply(&self, tx: &mut Tx) -> Result<R> {
        if Head::read(tx, &self.group).await? != self.before {
            return Err(Status::aborted(OVERTAKEN).into());
        }
        let plan = self.plan.as_ref().map_err(Status::clone)?;
        let was_in_effect = match plan.head.effect == self.before.effect {
            true => None,
            false => Some(super::sealed_in_effect(tx, &self.group, &self.environment).await?),
        };
        plan.write(tx, &self.group, self.before).await?;
        if let Some(before) = was_in_effect {
            crate::schedules::terms::follow(tx, &self.group, &self.environment, &before).await?;
        }
        Ok(R::new(plan.outcome.clone()))
    }
}
