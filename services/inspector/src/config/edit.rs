//! Creates, edits and deletes one object of any kind, as JSON.

use std::sync::Arc;

use maud::html;
use serde_json::{Value, json};
use tonic::{Code, Status};
use trawl_model::{Kind, MARK, read_objects};
use trawl_proto::v1::{DeleteObjectRequest, Role};
use trawl_runtime::problems::refusal;
use trawl_runtime::request::invalid;

use super::saving;
use crate::collectors::Collector;
use crate::view::editor::{editor, pretty};
use crate::view::layout::{Page, Section};
use crate::visit::{Answer, Visit};

fn kind(visit: &Visit) -> Result<Kind, Status> {
    visit.param("kind").parse().map_err(|why| invalid("kind", why))
}

/// What the editor of a new object starts with.
fn outline(kind: Kind) -> Value {
    let mut outline = json!({"kind": kind.to_string(), "id": format!("new-{kind}").to_lowercase()});
    let fields = match kind {
        Kind::Collector => json!({
            "description": "",
            "streamtags": [],
            "collector": {"type": "filesystem", "conf": {"path": "/var/log/app"}},
            "input": {"breakerRulesets": ["Cribl"]},
        }),
        Kind::Destination => json!({"type": "filesystem", "destPath": "/var/lib/events", "format": "json"}),
        Kind::Ruleset => json!({"rules": [{"name": "lines", "condition": "true", "type": "json"}]}),
        Kind::Dataset => json!({"format": "parquet", "retentionPeriodInDays": 400}),
        Kind::StorageLocation => json!({"url": "s3://bucket/prefix"}),
        Kind::Pipeline => json!({"conf": {"functions": []}}),
        Kind::Routes => json!({"routes": []}),
        Kind::Secret | Kind::Variable => json!({"value": ""}),
        _ => json!({}),
    };
    for (name, value) in fields.as_object().into_iter().flatten() {
        outline[name] = value.clone();
    }
    outline
}

pub async fn show(visit: Arc<Visit>) -> Answer {
    page(&visit, None).await
}

pub async fn save(visit: Arc<Visit>) -> Answer {
    match store(&visit).await {
        Ok((kind, id)) => Ok(visit.go(&["objects", kind.into(), &id])),
        Err(refusal) => page(&visit, Some(refusal)).await,
    }
}

/// Saves the text, unless that would replace an object other than the one that was opened.
async fn store(visit: &Visit) -> Result<(Kind, String), Status> {
    let opened = visit.param("id");
    let file =
        saving::file(if opened.is_empty() { "new" } else { opened }, visit.fields.given("json").unwrap_or_default());
    let objects = read_objects(&file.name, file.text.as_bytes()).map_err(refusal)?;
    let [object] = &objects[..] else { return Err(invalid("json", "holds several objects: import them instead")) };
    if opened.is_empty() {
        match visit.api.object(&visit.group, object.kind.into(), &object.id).await {
            Ok(_) => return Err(invalid("id", format!("there is a {} `{}` already", object.kind, object.id))),
            Err(status) if status.code() == Code::NotFound => {}
            Err(status) => return Err(status),
        }
    } else if object.id != opened || object.kind != kind(visit)? {
        return Err(invalid("id", "an edit cannot change the id or the kind: make a new object instead"));
    }
    saving::save(visit, vec![file], Default::default()).await?;
    Ok((object.kind, object.id.clone()))
}

async fn page(visit: &Visit, refusal: Option<Status>) -> Answer {
    let (kind, id) = (kind(visit)?, visit.param("id"));
    let stored = if id.is_empty() { None } else { Some(visit.api.object(&visit.group, kind.into(), id).await?) };
    let (text, etag) = match (&refusal, &stored) {
        (Some(_), _) => (visit.fields.given("json").unwrap_or_default().into(), visit.fields.text("etag")),
        (None, Some(stored)) => (pretty(&stored.json), stored.etag.as_str()),
        (None, None) => (format!("{:#}", outline(kind)), ""),
    };
    let content = html! {
        form.card.padded.stack method="post" {
            input type="hidden" name="etag" value=(etag);
            (editor("JSON", &text, refusal.as_ref(), visit.may(Role::Admin)))
            @if text.contains(MARK) {
                p.hint { code { (MARK) } " stands for a stored credential. Leave it to keep that, or type a new one." }
            }
            (saving::buttons(visit))
        }
    };
    let page = match stored {
        Some(stored) if kind == Kind::Collector => Collector::new(stored).page(visit, "Configuration"),
        Some(stored) => Page {
            badges: super::stage(&stored),
            subtitle: html! { (kind.to_string()) },
            actions: super::object_actions(visit, &stored),
            ..Page::new(Section::Configuration, id)
        },
        None if kind == Kind::Collector => Page::new(Section::Collectors, "New Collector"),
        None => Page::new(Section::Configuration, format!("New {kind}")),
    };
    Ok(page.show(visit, content))
}

pub async fn delete(visit: Arc<Visit>) -> Answer {
    let (group, id, etag) = (visit.group.clone(), visit.param("id").into(), visit.fields.text("etag").into());
    let request = DeleteObjectRequest { group, kind: visit.param("kind").into(), id, etag, ..Default::default() };
    saving::report(&visit, visit.api.config().delete_object(request).await?.into_inner().outcome, "saved to the draft");
    Ok(visit.go(&["changes"]))
}
