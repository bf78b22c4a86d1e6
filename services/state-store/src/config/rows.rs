//! Reads a group's objects as they are in one version or another.

use std::collections::BTreeMap;
use std::ops::Range;

use tonic::Status;
use trawl_model::{Kind, Object};
use trawl_proto::v1::ConfigAction;
use trawl_runtime::request;

use super::name::Name;
use crate::db::{Arg, Db, Result, Tx, args};

/// The `gone` of a row that nothing has replaced.
pub const NEVER: i64 = i64::MAX;
const IN_VERSION: &str =
    "SELECT born, gone, revision, object FROM config_objects WHERE grp = $1 AND born <= $2 AND gone > $2";

/// Where a group stands.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Head {
    pub revision: i64,
    pub latest: i64,
    pub deployed: i64,
    pub effect: i64,
}

impl Head {
    pub async fn read(tx: &mut Tx, group: &str) -> Result<Self> {
        let sql = "SELECT revision, latest, deployed, effect FROM config_groups WHERE grp = $1";
        let (revision, latest, deployed, effect) = tx.row(sql, args![group]).await?.unwrap_or_default();
        Ok(Self { revision, latest, deployed, effect })
    }

    /// The number that the draft will have once it is committed.
    pub fn draft(&self) -> i64 {
        self.latest + 1
    }

    /// A version that a request names.
    pub fn version(&self, number: u64) -> Result<i64> {
        let missing = || Status::not_found(format!("there is no version {number}: the latest is {}", self.latest));
        Ok(i64::try_from(number).ok().filter(|number| *number <= self.latest).ok_or_else(missing)?)
    }

    /// Likewise, where 0 stands for the draft.
    pub fn version_or_draft(&self, number: u64) -> Result<i64> {
        if number == 0 { Ok(self.draft()) } else { self.version(number) }
    }
}

/// An object, and the versions that it is part of.
pub struct Stored {
    pub object: Object,
    pub versions: Range<i64>,
    pub etag: String,
}

/// A connection that reads one group.
pub struct Reader {
    pub tx: Tx,
    pub group: String,
    /// As it was when the reader was opened.
    pub head: Head,
}

impl Reader {
    pub async fn open(db: &Db, group: &str) -> Result<Self> {
        let group = request::group(group)?.to_owned();
        let mut tx = db.read().await?;
        Ok(Self { head: Head::read(&mut tx, &group).await?, tx, group })
    }

    /// Those of `names` that a version has.
    pub async fn named<'a>(
        &mut self,
        version: i64,
        names: impl IntoIterator<Item = &'a Name>,
    ) -> Result<BTreeMap<Name, Stored>> {
        let sql = format!("{IN_VERSION} AND name IN (…)");
        let rows = self.tx.among(&sql, args![&self.group, version], listed(names)).await?;
        rows.into_iter().map(|row| self.stored(row).map(|stored| (Name::of(&stored.object), stored))).collect()
    }

    /// One object, or NOT_FOUND.
    pub async fn one(&mut self, version: i64, name: &Name) -> Result<Stored> {
        let found = self.named(version, [name]).await?.remove(name);
        Ok(found.ok_or_else(|| Status::not_found(format!("there is no {name} in the group `{}`", self.group)))?)
    }

    /// A version's first `limit` objects between two names, in order.
    pub async fn between(&mut self, version: i64, span: &Range<Name>, limit: i64) -> Result<Vec<Stored>> {
        let sql = format!("{IN_VERSION} AND name > $3 AND name < $4 ORDER BY name LIMIT $5");
        let rows = self.tx.rows(&sql, args![&self.group, version, &span.start, &span.end, limit]).await?;
        rows.into_iter().map(|row| self.stored(row)).collect()
    }

    /// The names of a version's objects of one kind.
    pub async fn names(&mut self, version: i64, kind: Kind) -> Result<Vec<Name>> {
        let sql =
            "SELECT name FROM config_objects WHERE grp = $1 AND born <= $2 AND gone > $2 AND name > $3 AND name < $4";
        let span = Name::span(Some(kind));
        let rows: Vec<(Vec<u8>,)> = self.tx.rows(sql, args![&self.group, version, &span.start, &span.end]).await?;
        Ok(rows.into_iter().map(|(name,)| Name::stored(name)).collect())
    }

    /// The first `limit` names, after a given one, that have different rows in two versions. Unless the versions are
    /// adjacent, such rows may hold the same object: one that was changed and changed back.
    pub async fn differing(
        &mut self,
        versions: [i64; 2],
        after: &Name,
        limit: i64,
    ) -> Result<Vec<(Name, ConfigAction)>> {
        let sql = "SELECT name, MIN(born), MAX(gone) FROM config_objects WHERE grp = $1 AND name > $2 AND \
            ((born > $3 AND born <= $4 AND gone > $4) OR (born <= $3 AND gone > $3 AND gone <= $4)) \
            GROUP BY name ORDER BY name LIMIT $5";
        let [from, to] = versions;
        let rows: Vec<(Vec<u8>, i64, i64)> =
            self.tx.rows(sql, args![&self.group, after, from.min(to), from.max(to), limit]).await?;
        let change = |(name, born, gone): (Vec<u8>, i64, i64)| {
            (Name::stored(name), action((born..gone).contains(&from), (born..gone).contains(&to)))
        };
        Ok(rows.into_iter().map(change).collect())
    }

    /// All such names.
    pub async fn all_differing(&mut self, from: i64, to: i64) -> Result<BTreeMap<Name, ConfigAction>> {
        Ok(self.differing([from, to], &Name::default(), i64::MAX).await?.into_iter().collect())
    }

    /// The saved edits that are in effect for those of `names` that have one.
    pub async fn live<'a>(&mut self, names: impl IntoIterator<Item = &'a Name>) -> Result<BTreeMap<Name, Object>> {
        let sql = "SELECT object FROM config_live WHERE grp = $1 AND name IN (…)";
        let rows: Vec<(Vec<u8>,)> = self.tx.among(sql, args![&self.group], listed(names)).await?;
        rows.into_iter().map(|(sealed,)| self.unseal(sealed).map(|object| (Name::of(&object), object))).collect()
    }

    fn stored(&self, (born, gone, revision, sealed): (i64, i64, i64, Vec<u8>)) -> Result<Stored> {
        Ok(Stored { object: self.unseal(sealed)?, versions: born..gone, etag: revision.to_string() })
    }

    pub fn unseal(&self, sealed: Vec<u8>) -> Result<Object> {
        // serde's message could quote a credential.
        let damaged = |_| Status::data_loss("a stored object is damaged, or of a kind that this Trawl does not know");
        Ok(serde_json::from_slice(&self.tx.unseal(sealed)?).map_err(damaged)?)
    }

    pub fn seal(&self, value: &impl serde::Serialize) -> Vec<u8> {
        self.tx.seal(serde_json::to_vec(value).expect("objects and secrets are JSON"))
    }
}

/// Names as the list of [`Tx::among`].
pub fn listed<'a>(names: impl IntoIterator<Item = &'a Name>) -> Vec<Arg> {
    names.into_iter().map(Arg::from).collect()
}

/// What happened to an object that differs.
pub fn action(was_there: bool, is_there: bool) -> ConfigAction {
    match (was_there, is_there) {
        (false, _) => ConfigAction::Added,
        (true, true) => ConfigAction::Changed,
        (true, false) => ConfigAction::Deleted,
    }
}

/// What happened to an object, if anything did. The name of its file does not count.
pub fn compare(before: Option<&Object>, after: Option<&Object>) -> Option<ConfigAction> {
    let differs = before.map(|object| &object.body) != after.map(|object| &object.body);
    differs.then(|| action(before.is_some(), after.is_some()))
}

/// The only environment in which an object is active; empty for all.
pub fn environment(object: &Object) -> &str {
    object.body["environment"].as_str().unwrap_or_default().trim()
}
