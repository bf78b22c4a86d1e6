//! Saved edits that apply without a deploy.
//!
//! They never break a collector: an edit that could not run among the deployed objects waits, and what ran before goes
//! on. Nor do they start or stop a schedule.

use std::collections::BTreeMap;

use trawl_model::config::{self, Collector};
use trawl_model::{Kind, Object};

use super::edit::Edit;
use super::name::Name;
use super::rows;
use super::verify::Surroundings;
use crate::db::{Result, args};

/// The collector types whose saved edits apply at their next run.
const LIVE_TYPES: [&str; 3] = ["rest", "database", "health_check"];

impl Edit {
    /// Puts into effect the draft's form of each collector among `names`, if it may be.
    pub async fn offer_live(&mut self, names: &[Name]) -> Result<()> {
        let names: Vec<_> = names.iter().filter(|name| name.is(Kind::Collector)).cloned().collect();
        if names.is_empty() {
            return Ok(());
        }
        let version = self.plan.head.deployed;
        let mut surroundings = Surroundings::new(self.surroundings(version).await?);
        for names in names.chunks(surroundings.batch()) {
            let deployed = self.named(version, names).await?;
            let (mut offers, mut as_deployed) = (BTreeMap::new(), Vec::new());
            for (name, saved) in self.named(self.reader.head.draft(), names).await? {
                if rows::compare(deployed.get(&name), Some(&saved)).is_none() {
                    as_deployed.push(name);
                } else if let Some(offer) = self.offer(saved, deployed.get(&name)) {
                    offers.insert(name, offer);
                }
            }
            self.retire(&as_deployed).await?;
            for (name, why) in surroundings.remove_unsound(&mut offers) {
                self.warnings.push(format!("{name} is saved, but cannot take effect yet: {why}"));
            }
            self.put_live(offers).await?;
        }
        Ok(())
    }

    /// A saved collector as it would run, if its type needs no deploy.
    fn offer(&mut self, mut saved: Object, deployed: Option<&Object>) -> Option<Object> {
        let deployed = deployed.filter(|deployed| self.is_active(deployed));
        let is_scheduled = match deployed {
            Some(deployed) => of_live_type(deployed)?.schedule.enabled,
            None => false,
        };
        let asks_schedule = of_live_type(&saved).filter(|_| self.is_active(&saved))?.schedule.enabled;
        if asks_schedule != is_scheduled {
            match deployed.filter(|_| is_scheduled) {
                // The whole of it, since the range of a run has to match the cron's period.
                Some(deployed) => saved.body["schedule"] = deployed.body["schedule"].clone(),
                None => saved.body["schedule"]["enabled"] = false.into(),
            }
            let verb = if asks_schedule { "starts" } else { "stops" };
            self.warnings.push(format!("the schedule of {} {verb} only once it is deployed", Name::of(&saved)));
        }
        Some(saved)
    }

    async fn put_live(&mut self, offers: BTreeMap<Name, Object>) -> Result<()> {
        let present = self.reader.live(offers.keys()).await?;
        let deploys = self.plan.head.deployed != self.reader.head.deployed;
        for (name, offer) in offers {
            let staying = present.get(&name).filter(|_| !deploys && !self.plan.retired.contains(&name));
            if rows::compare(staying, Some(&offer)).is_some() {
                let row = args![&self.reader.group, &name, rows::environment(&offer), self.reader.seal(&offer)];
                self.plan.live.push(row);
                self.plan.retired.insert(name);
                self.takes_effect = true;
            }
        }
        Ok(())
    }

    /// Ends the saved edits of these collectors, so that they are as deployed again, or gone.
    pub async fn retire(&mut self, names: &[Name]) -> Result<()> {
        let present = self.reader.live(names).await?;
        self.takes_effect |= !present.is_empty();
        self.plan.retired.extend(present.into_keys());
        Ok(())
    }
}

fn of_live_type(object: &Object) -> Option<Collector> {
    let collector: Collector = config::parse(object.body.clone()).ok()?;
    LIVE_TYPES.contains(&collector.collector.source.type_name()).then_some(collector)
}
