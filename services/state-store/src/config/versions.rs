//! Commit, deploy, undo and roll back.

use std::collections::BTreeMap;

use tonic::Status;
use trawl_model::{Kind, Object, Problems};
use trawl_proto::v1::ConfigAction;
use trawl_runtime::problems::undeployable;
use trawl_runtime::request::invalid;

use super::edit::{BATCH, Edit};
use super::name::Name;
use super::plan::Commit;
use super::verify::Surroundings;
use crate::db::{Result, args};

const MAX_MESSAGE_BYTES: usize = 4096;

impl Edit {
    /// Makes the draft a version, if it differs from the latest.
    pub async fn commit(&mut self, message: &str) -> Result<()> {
        if message.len() > MAX_MESSAGE_BYTES {
            return Err(invalid("message", "is longer than 4 KiB").into());
        }
        let head = self.reader.head;
        let changes = if self.staged.is_empty() {
            self.reader.all_differing(head.latest, head.draft()).await?
        } else {
            self.difference(head.latest, head.draft()).await?
        };
        if !changes.is_empty() {
            let message = Some(message.trim()).filter(|message| !message.is_empty());
            let message = message.map_or_else(|| describe(&changes), str::to_owned);
            self.plan.commit = Some(Commit { message, author: self.author.clone(), changes: changes.len() });
            self.plan.head.latest = head.draft();
            self.changes.extend(changes);
        }
        Ok(())
    }

    /// Deploys the latest version, and leaves uncommitted changes as they are.
    pub async fn deploy_committed(&mut self) -> Result<()> {
        let head = self.reader.head;
        let uncommitted: Vec<_> = self.reader.all_differing(head.latest, head.draft()).await?.into_keys().collect();
        if let Some(first) = uncommitted.first() {
            if head.deployed == head.latest {
                let why = format!("there is no new version to deploy: commit the changes first, such as to {first}");
                return Err(Status::failed_precondition(why).into());
            }
            self.warnings.push(format!("changes that are not committed have not been deployed: {}", uncommitted.len()));
        }
        self.deploy().await?;
        self.offer_live(&uncommitted).await
    }

    /// Deploys the version that is the latest once the edit is made.
    pub async fn deploy(&mut self) -> Result<()> {
        let (deployed, version) = (self.reader.head.deployed, self.plan.head.latest);
        if deployed == version {
            return Ok(());
        }
        let changes = self.difference(deployed, version).await?;
        let mut surroundings = Surroundings::new(self.surroundings(version).await?);
        let mut faults = surroundings.faults(Vec::new());
        let mut suspects: Vec<_> = changes.keys().filter(|name| name.is(Kind::Collector)).cloned().collect();
        // What was deployed stays sound, unless something that it may use has changed under it.
        let disturbs = |(name, action): (&Name, &ConfigAction)| {
            name.is(Kind::Routes) || !(name.is(Kind::Collector) || *action == ConfigAction::Added)
        };
        if changes.iter().any(disturbs) {
            suspects.extend(self.reader.names(version, Kind::Collector).await?);
            suspects.sort();
            suspects.dedup();
        }
        for names in suspects.chunks(surroundings.batch()) {
            let mut collectors: Vec<Object> = self.named(version, names).await?.into_values().collect();
            collectors.retain(|collector| self.is_active(collector));
            faults.extend(surroundings.faults(collectors));
        }
        if !faults.is_empty() {
            return Err(undeployable(Problems(faults)).into());
        }
        self.plan.head.deployed = version;
        self.takes_effect = true;
        self.changes.extend(changes);
        Ok(())
    }

    /// Makes the draft as the latest version is.
    pub async fn undo(&mut self) -> Result<()> {
        let names = self.stage_version(self.reader.head.latest).await?;
        self.retire(&names).await?;
        self.offer_live(&names).await
    }

    /// Commits and deploys an earlier version's objects. 0 is the version that was deployed before the present one.
    pub async fn roll_back(&mut self, number: u64) -> Result<()> {
        let head = self.reader.head;
        if let Some((name, _)) = self.reader.differing([head.latest, head.draft()], &Name::default(), 1).await?.pop() {
            let why = format!("the draft has uncommitted changes, such as to {name}: commit or undo them first");
            return Err(Status::failed_precondition(why).into());
        }
        let version = if number == 0 { self.deployed_before().await? } else { head.version(number)? };
        self.stage_version(version).await?;
        self.commit(&format!("Roll back to version {version}")).await?;
        self.deploy().await
    }

    async fn deployed_before(&mut self) -> Result<i64> {
        let sql = "SELECT number FROM config_versions WHERE grp = $1 AND number < $2 AND deployed_ms > 0 \
            ORDER BY number DESC LIMIT 1";
        let found = self.reader.tx.row(sql, args![&self.reader.group, self.reader.head.deployed]).await?;
        let (number,) = found.ok_or_else(|| Status::failed_precondition("no earlier version has been deployed"))?;
        Ok(number)
    }

    /// Makes the draft as a version is. Returns the names that this concerns.
    async fn stage_version(&mut self, version: i64) -> Result<Vec<Name>> {
        let names: Vec<_> = self.reader.all_differing(version, self.reader.head.draft()).await?.into_keys().collect();
        for names in names.chunks(BATCH) {
            let mut objects = self.named(version, names).await?;
            self.stage(names.iter().map(|name| (name.clone(), objects.remove(name))).collect()).await?;
        }
        Ok(names)
    }
}

/// The message of a version that was given none.
fn describe(changes: &BTreeMap<Name, ConfigAction>) -> String {
    let verb = |action: &ConfigAction| match action {
        ConfigAction::Added => "add",
        ConfigAction::Deleted => "delete",
        _ => "change",
    };
    let mut parts: Vec<_> = changes.iter().take(3).map(|(name, action)| format!("{} {name}", verb(action))).collect();
    if changes.len() > parts.len() {
        parts.push(format!("and {} more", changes.len() - parts.len()));
    }
    let mut message = parts.join(", ");
    message[..1].make_ascii_uppercase();
    message
}
