//! Saving objects to the draft, and deleting them.

use std::collections::BTreeMap;

use tonic::Status;
use trawl_model::{Kind, MARK, Object, Problem, Problems};
use trawl_proto::v1::{DeleteObjectRequest, SetStateRequest};
use trawl_runtime::problems::refusal;
use trawl_runtime::request::invalid;

use super::edit::{Edit, same_etag};
use super::name::Name;
use super::{effect, rows, verify};
use crate::db::Result;

/// What SaveObjects and ApplyObjects have in common.
pub struct Submission {
    pub objects: Vec<Object>,
    pub import_state: bool,
    pub etag: String,
}

impl Edit {
    /// Saves objects, and puts those edits into effect that need no deploy.
    pub async fn save(&mut self, submission: Submission) -> Result<()> {
        let names = self.accept(submission).await?;
        self.offer_live(&names).await
    }

    /// Saves objects, commits the draft and deploys it.
    pub async fn apply(&mut self, submission: Submission, message: &str) -> Result<()> {
        let names = self.accept(submission).await?;
        // Replacing a leaked password must not wait for, or set off, whatever else is in the draft.
        if names.iter().all(|name| name.is(Kind::Secret)) {
            return Ok(());
        }
        self.commit(message).await?;
        self.deploy().await?;
        // There is no deploy if the objects only take back what was saved.
        self.retire(&names).await?;
        let others = self.changes.keys().filter(|name| names.binary_search(name).is_err()).count();
        if others > 0 {
            self.warnings.insert(0, format!("changes that were saved earlier have been deployed too: {others}"));
        }
        Ok(())
    }

    /// Checks and stages objects. Returns their names, in order.
    async fn accept(&mut self, Submission { objects, import_state, etag }: Submission) -> Result<Vec<Name>> {
        let mut objects = by_name(objects)?;
        let names: Vec<_> = objects.keys().cloned().collect();
        let draft = self.reader.head.draft();
        match &names[..] {
            [] => return Err(invalid("objects", "is empty, and no file holds an object").into()),
            _ if etag.is_empty() => {}
            [name] => same_etag(name, &self.reader.one(draft, name).await?.etag, &etag)?,
            _ => return Err(invalid("etag", "needs a request with one object").into()),
        }
        self.restore(&mut objects).await?;
        let mut others = self.surroundings(draft).await?;
        others.retain(|object| !objects.contains_key(&Name::of(object)));
        let warnings = verify::savable(others, objects.values())?;
        self.warnings.extend(warnings);
        for (name, object) in &mut objects {
            if !self.is_active(object) {
                let wanted = rows::environment(object);
                self.warnings.push(format!("{name} is inactive: this server's --environment is not `{wanted}`"));
            }
            if import_state && let Some(json) = object.saved_state().map_err(|problem| refusal(problem.into()))? {
                let (group, collector) = (self.reader.group.clone(), object.id.clone());
                self.plan.states.push(SetStateRequest { group, collector, json, ..Default::default() });
            }
            // An export states the id, and applying one is to be no change.
            if !object.states_id()
                && let Some(fields) = object.body.as_object_mut()
            {
                fields.shift_insert(0, "id".into(), object.id.clone().into());
            }
        }
        self.stage(objects.into_iter().map(|(name, object)| (name, Some(object))).collect()).await?;
        Ok(names)
    }

    /// Puts the stored credentials back into redacted exports.
    async fn restore(&mut self, objects: &mut BTreeMap<Name, Object>) -> Result<()> {
        let redacted: Vec<_> =
            objects.iter_mut().filter(|(_, object)| object.body.to_string().contains(MARK)).collect();
        let names: Vec<_> = redacted.iter().map(|(name, _)| *name).collect();
        let stored = self.reader.named(self.reader.head.draft(), names).await?;
        let mut problems = Vec::new();
        for (name, object) in redacted {
            if let Err(more) = trawl_model::restore(object, stored.get(name).map(|stored| &stored.object)) {
                problems.extend(more.0);
            }
        }
        if problems.is_empty() { Ok(()) } else { Err(refusal(Problems(problems)).into()) }
    }

    pub async fn delete(&mut self, request: &DeleteObjectRequest) -> Result<()> {
        let (name, head) = (Name::asked(&request.kind, &request.id)?, self.reader.head);
        let saved = self.reader.named(head.draft(), [&name]).await?.remove(&name);
        match saved {
            Some(saved) => same_etag(&name, &saved.etag, &request.etag)?,
            // A removal that was only saved can still be deployed.
            None => drop(self.reader.one(if request.deploy { head.deployed } else { head.draft() }, &name).await?),
        }
        self.stage([(name.clone(), None)].into()).await?;
        if name.is(Kind::Secret) {
            return self.refuse_if_used(&name).await;
        }
        let mut waiting = self.difference(head.deployed, head.draft()).await?;
        if waiting.remove(&name).is_none() {
            return self.retire(&[name]).await;
        }
        if !request.deploy {
            self.warnings.push(format!("{name} stays in effect until its removal is deployed"));
            return Ok(());
        }
        if let Some(other) = waiting.keys().next() {
            let advice = "deploy or undo them first, or delete from the draft only";
            return Err(Status::failed_precondition(format!(
                "other changes are waiting for a deploy, such as to {other}: {advice}"
            ))
            .into());
        }
        self.commit("").await?;
        self.deploy().await
    }

    async fn refuse_if_used(&mut self, secret: &Name) -> Result<()> {
        for sealed in effect::in_effect(&mut self.reader, &self.environment).await? {
            let user = [self.reader.unseal(sealed)?];
            if trawl_model::secrets_named(&user).contains(secret.parts().1) {
                let user = Name::of(&user[0]);
                return Err(Status::failed_precondition(format!("{secret} is in use by {user}")).into());
            }
        }
        Ok(())
    }
}

fn by_name(objects: Vec<Object>) -> Result<BTreeMap<Name, Object>> {
    let mut named = BTreeMap::new();
    for object in objects {
        let (name, origin) = (Name::of(&object), object.origin.clone());
        if let Some(first) = named.insert(name.clone(), object) {
            let problem = Problem::error(&origin, "id", format!("{name} is also in {}", first.origin));
            return Err(refusal(problem.into()).into());
        }
    }
    Ok(named)
}
