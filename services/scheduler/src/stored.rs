//! A stored collector's schedule, enabled or not, for previews and backfills.

use jiff::tz::TimeZone;
use tonic::Status;
use trawl_model::Kind;
use trawl_model::config::{Group, Schedule};
use trawl_model::time::{self, TimeRange};
use trawl_proto::v1::ResolveConfigRequest;
use trawl_runtime::{Peers, objects};

use crate::cadence::zone;

pub struct StoredSchedule {
    /// `None` if the collector neither states a cron expression nor is enabled with the default one.
    pub cron: Option<String>,
    pub cron_zone: TimeZone,
    pub range_zone: TimeZone,
    schedule: Schedule,
}

/// What is in effect in a group.
pub struct StoredGroup {
    /// The zone that `local` stands for.
    pub local: TimeZone,
    objects: Vec<trawl_model::Object>,
}

impl StoredGroup {
    pub async fn read(peers: &Peers, group: &str) -> Result<Self, Status> {
        let mut store = peers.config_store();
        let config = store.resolve_config(ResolveConfigRequest { group: group.into(), known_version: 0 }).await?;
        let objects = match config.get_ref().objects_json.as_str() {
            "" => Vec::new(),
            json => objects::decode(json)?,
        };
        Ok(Self { local: Group::among(&objects).zone(), objects })
    }

    pub fn schedule(&self, id: &str) -> Result<StoredSchedule, Status> {
        let collector = self.objects.iter().find(|object| object.kind == Kind::Collector && object.id == id);
        let collector = collector.ok_or_else(|| Status::not_found(format!("no collector `{id}` is in effect")))?;
        let unreadable = || Status::failed_precondition(format!("the schedule of collector `{id}` cannot be read"));
        let schedule = Schedule::of(collector).ok_or_else(unreadable)?;
        let is_stated = collector.body["schedule"]["cronSchedule"].as_str().is_some_and(|cron| !cron.trim().is_empty());
        let named = |name: &Option<String>| zone(name.as_deref().unwrap_or_default(), &self.local);
        Ok(StoredSchedule {
            cron: (is_stated || schedule.enabled).then(|| schedule.cron_schedule.clone()),
            cron_zone: named(&schedule.timezone)?,
            range_zone: named(&schedule.run.timestamp_timezone)?,
            schedule,
        })
    }
}

impl StoredSchedule {
    /// The range of the slot at `slot_ms`.
    pub fn range(&self, slot_ms: i64) -> TimeRange {
        let end = |text: &Option<String>| time::resolve(text.as_ref()?, slot_ms, &self.range_zone).ok();
        TimeRange { earliest_ms: end(&self.schedule.run.earliest), latest_ms: end(&self.schedule.run.latest) }
    }
}
