//! A change to a group while it is being worked out: the stored objects, seen through what has been staged.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tonic::Status;
use trawl_model::{Catalog, Kind, Object};
use trawl_proto::v1::{ConfigAction, ConfigOutcome};
use trawl_runtime::problems::refusal;

use super::name::Name;
use super::plan::Plan;
use super::rows::{self, NEVER, Reader};
use crate::db::{Result, args};

const MAX_LISTED_CHANGES: usize = 1000;
const MAX_WARNINGS: usize = 100;
/// Objects are read and checked this many at a time, which bounds the memory that a large group takes.
pub const BATCH: usize = 500;

/// Objects by name, with `None` for one that is removed.
pub type Objects = BTreeMap<Name, Option<Object>>;

pub struct Edit {
    pub reader: Reader,
    pub plan: Plan,
    /// The name of the caller's token.
    pub author: String,
    pub environment: Arc<str>,
    /// What this edit puts into the draft, and the secrets that it sets.
    pub staged: Objects,
    /// What the caller is told has changed.
    pub changes: BTreeMap<Name, ConfigAction>,
    pub warnings: Vec<String>,
    /// Whether it changes what runs.
    pub takes_effect: bool,
}

impl Edit {
    pub fn new(reader: Reader, author: String, environment: Arc<str>) -> Self {
        let plan = Plan { head: reader.head, ..Plan::default() };
        let (staged, changes, warnings) = Default::default();
        Self { reader, plan, author, environment, staged, changes, warnings, takes_effect: false }
    }

    /// Refuses the edit if the caller saw the group in another state.
    pub fn expecting(&mut self, etag: &str) -> Result<&mut Self> {
        same_etag("the group's configuration", &self.reader.head.revision.to_string(), etag).map(|()| self)
    }

    /// Whether an object exists for this server.
    pub fn is_active(&self, object: &Object) -> bool {
        ["", &self.environment].contains(&rows::environment(object))
    }

    /// What is staged for a version. Secrets are in all of them.
    fn staged_in(&self, version: i64) -> impl Iterator<Item = (&Name, &Option<Object>)> {
        let is_draft = version == self.reader.head.draft();
        self.staged.iter().filter(move |(name, _)| is_draft || name.is(Kind::Secret))
    }

    /// Those of `names` that a version has once the edit is made.
    pub async fn named(&mut self, version: i64, names: &[Name]) -> Result<BTreeMap<Name, Object>> {
        let is_draft = version == self.reader.head.draft();
        let (staged, stored): (Vec<_>, Vec<_>) =
            names.iter().partition(|name| is_draft && self.staged.contains_key(name));
        let stored = self.reader.named(version, stored).await?.into_iter().map(|(name, stored)| (name, stored.object));
        let staged = staged.into_iter().filter_map(|name| Some((name.clone(), self.staged[name].clone()?)));
        Ok(stored.chain(staged).collect())
    }

    /// What a version's collectors can use once the edit is made: its other objects that are active.
    pub async fn surroundings(&mut self, version: i64) -> Result<Vec<Object>> {
        let mut objects = Objects::new();
        for kind in Kind::ALL.iter().filter(|kind| **kind != Kind::Collector) {
            let stored = self.reader.between(version, &Name::span(Some(*kind)), i64::MAX).await?;
            objects.extend(stored.into_iter().map(|stored| (Name::of(&stored.object), Some(stored.object))));
        }
        let staged = self.staged_in(version).filter(|(name, _)| !name.is(Kind::Collector));
        objects.extend(staged.map(|(name, object)| (name.clone(), object.clone())));
        Ok(objects.into_values().flatten().filter(|object| self.is_active(object)).collect())
    }

    /// Puts objects into the draft and takes others out. What is already so is left alone.
    pub async fn stage(&mut self, objects: Objects) -> Result<()> {
        let head = self.reader.head;
        let secrets = objects.values().flatten().filter(|object| object.kind == Kind::Secret);
        let secrets = Catalog::ready(&secrets.cloned().collect::<Vec<_>>()).map_err(refusal)?.secrets;
        let mut objects = objects.into_iter().peekable();
        while objects.peek().is_some() {
            let batch: Objects = objects.by_ref().take(BATCH).collect();
            let saved = self.reader.named(head.draft(), batch.keys()).await?;
            let committed = self.reader.named(head.latest, batch.keys()).await?;
            for (name, object) in batch {
                let [saved, committed] = [&saved, &committed].map(|all| all.get(&name).map(|stored| &stored.object));
                let Some(action) = rows::compare(saved, object.as_ref()) else { continue };
                if rows::compare(committed, object.as_ref()).is_none() {
                    self.plan.reverted.push(name.clone());
                } else {
                    self.plan.replaced.push(name.clone());
                    if let Some(object) = &object {
                        let (born, secret) = match object.kind {
                            Kind::Secret => (0, self.reader.seal(&secrets[&object.id])),
                            _ => (head.draft(), Vec::new()),
                        };
                        let (group, sealed) = (&self.reader.group, self.reader.seal(object));
                        let (revision, environment) = (head.revision + 1, rows::environment(object));
                        self.plan.objects.push(args![group, &name, born, NEVER, revision, environment, secret, sealed]);
                    }
                }
                self.takes_effect |= name.is(Kind::Secret);
                self.changes.insert(name.clone(), action);
                self.staged.insert(name, object);
            }
        }
        Ok(())
    }

    /// How two versions differ once the edit is made.
    pub async fn difference(&mut self, from: i64, to: i64) -> Result<BTreeMap<Name, ConfigAction>> {
        let mut names: BTreeSet<_> = self.reader.all_differing(from, to).await?.into_keys().collect();
        names.extend(self.staged_in(to).map(|(name, _)| name.clone()));
        let names: Vec<_> = names.into_iter().filter(|name| !name.is(Kind::Secret)).collect();
        let mut difference = BTreeMap::new();
        for names in names.chunks(BATCH) {
            let (before, after) = (self.named(from, names).await?, self.named(to, names).await?);
            let change = |name: &Name| Some((name.clone(), rows::compare(before.get(name), after.get(name))?));
            difference.extend(names.iter().filter_map(change));
        }
        Ok(difference)
    }

    pub fn into_plan(mut self) -> Plan {
        let head = &mut self.plan.head;
        head.effect += i64::from(self.takes_effect);
        head.revision += i64::from(*head != self.reader.head || !self.staged.is_empty());
        self.warnings.truncate(MAX_WARNINGS);
        self.plan.outcome = ConfigOutcome {
            changes: self.changes.iter().take(MAX_LISTED_CHANGES).map(|(name, action)| name.change(*action)).collect(),
            change_count: self.changes.len() as u32,
            warnings: self.warnings,
            latest_version: head.latest as u64,
            deployed_version: head.deployed as u64,
            etag: head.revision.to_string(),
        };
        self.plan
    }
}

/// ABORTED, if an etag is given and is not the present one.
pub fn same_etag(what: impl std::fmt::Display, present: &str, given: &str) -> Result<()> {
    if given.is_empty() || given == present {
        return Ok(());
    }
    Err(Status::aborted(format!("{what} has changed since it was read: its etag is {present}")).into())
}
