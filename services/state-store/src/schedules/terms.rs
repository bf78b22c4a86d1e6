//! Begins and ends schedules' terms, in the transaction that changes the configuration.
//!
//! So a term has the exact time of the change, whether or not a scheduler was there to see it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use prost::Message;
use tonic::Status;
use trawl_model::config::{Group, Schedule};
use trawl_model::{Kind, Object};
use trawl_proto::v1::Timetable;

use crate::config::sealed_in_effect;
use crate::db::{Arg, Result, Tx, Write, args};

/// Collectors read between two statements. Postgres ends a transaction that is silent for long.
const BATCH: usize = 256;

/// The sealed objects that are in effect, by kind and id.
pub type InEffect = BTreeMap<(Kind, String), Vec<u8>>;

/// Brings a group's terms in line with what is in effect. Objects that are as they were `before` are not read.
pub async fn follow(tx: &mut Tx, group: &str, environment: &str, before: &InEffect) -> Result<()> {
    let after = sealed_in_effect(tx, group, environment).await?;
    let of_kind = |all: &'_ InEffect, kind| -> BTreeMap<String, Vec<u8>> {
        all.iter().filter(|(name, _)| name.0 == kind).map(|(name, sealed)| (name.1.clone(), sealed.clone())).collect()
    };
    let settings = of_kind(&after, Kind::Group);
    let local = Group::among(&settings.values().map(|sealed| unseal(tx, sealed)).collect::<Result<Vec<_>>>()?).timezone;

    let is_new_place = are_of_another_environment(tx, group, environment).await?;
    let is_all_new = is_new_place || settings != of_kind(before, Kind::Group);
    let collectors = before.keys().chain(after.keys()).filter(|name| name.0 == Kind::Collector);
    let changed = collectors.filter(|name| is_all_new || before.get(name) != after.get(name));
    let mut changed: BTreeSet<_> = changed.map(|name| name.1.clone()).collect();
    if is_new_place {
        let scheduled = tx.rows("SELECT collector FROM schedule_terms WHERE grp = $1", args![group]).await?;
        changed.extend(scheduled.into_iter().map(|(collector,): (String,)| collector));
    }
    for ids in Vec::from_iter(changed).chunks(BATCH) {
        let mut wanted = BTreeMap::new();
        for sealed in ids.iter().filter_map(|id| after.get(&(Kind::Collector, id.clone()))) {
            let collector = unseal(tx, sealed)?;
            wanted.extend(timetable(&collector, &local).map(|timetable| (collector.id, timetable)));
        }
        replace(tx, group, ids, wanted).await?;
    }
    let sql = "INSERT INTO schedule_groups VALUES ($1, $2) ON CONFLICT (grp) DO UPDATE SET environment = $2";
    tx.run(sql, args![group, environment]).await.map(drop)
}

fn unseal(tx: &Tx, sealed: &[u8]) -> Result<Object> {
    let object = serde_json::from_slice(&tx.unseal(sealed.to_vec())?);
    Ok(object.map_err(|_| Status::data_loss("a stored object is damaged"))?)
}

/// Gives these collectors the `wanted` timetables, or none. A term goes on while its slots stay the same.
async fn replace(tx: &mut Tx, group: &str, ids: &[String], mut wanted: BTreeMap<String, Timetable>) -> Result<()> {
    let (mut rows, mut ended) = (Vec::new(), Vec::new());
    let live = "SELECT id, timetable FROM schedule_terms WHERE grp = $1 AND until_ms = 0 AND collector IN (…)";
    for (id, stored) in tx.among::<(i64, Vec<u8>)>(live, args![group], ids.iter().map(Arg::from).collect()).await? {
        let old = Timetable::decode(stored.as_slice())?;
        if wanted.get(&old.collector).is_some_and(|new| (&new.cron, &new.timezone) == (&old.cron, &old.timezone)) {
            rows.extend(wanted.remove(&old.collector).filter(|new| *new != old).map(|new| (id, new)));
        } else {
            ended.push(Arg::from(id));
        }
    }
    tx.among::<(i64,)>("UPDATE schedule_terms SET until_ms = $1 WHERE id IN (…)", args![tx.now_ms], ended).await?;
    rows.extend((tx.next_id("schedule_terms").await?..).zip(wanted.into_values()));
    let row = |(id, new): (i64, Timetable)| args![id, group, &new.collector, new.encode_to_vec(), tx.now_ms, 0];
    let sql = "INSERT INTO schedule_terms VALUES … ON CONFLICT (id) DO UPDATE SET timetable = excluded.timetable";
    let rows = rows.into_iter().map(row).collect();
    tx.insert(sql, rows).await
}

/// `None` unless the collector has an enabled schedule. `local` is the group's zone.
fn timetable(object: &Object, local: &str) -> Option<Timetable> {
    let schedule =
        object.body.get("schedule").and_then(|_| Schedule::of(object)).filter(|schedule| schedule.enabled)?;
    let zone = |name: Option<String>| match name {
        Some(name) if name.trim().eq_ignore_ascii_case("local") => local.to_owned(),
        name => name.unwrap_or_else(|| "UTC".into()),
    };
    Some(Timetable {
        collector: object.id.clone(),
        cron: schedule.cron_schedule,
        timezone: zone(schedule.timezone),
        resume_missed: schedule.resume_missed,
        // A skippable slot takes over the range of the one that waits before it.
        in_order: schedule.run.state_tracking.enabled || schedule.skippable,
        earliest: schedule.run.earliest.unwrap_or_default(),
        range_timezone: zone(schedule.run.timestamp_timezone),
    })
}

/// Whether the server has been started in another environment, with other collectors, since the terms were made.
pub async fn are_of_another_environment(tx: &mut Tx, group: &str, environment: &str) -> Result<bool> {
    let sql = "SELECT grp FROM schedule_groups WHERE grp = $1 AND environment <> $2";
    Ok(tx.row::<(String,)>(sql, args![group, environment]).await?.is_some())
}

/// Brings a group's terms in line with the server's environment.
pub struct Review {
    pub group: String,
    pub environment: Arc<str>,
}

#[async_trait]
impl Write for Review {
    type Reply = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        follow(tx, &self.group, &self.environment, &InEffect::new()).await
    }
}
