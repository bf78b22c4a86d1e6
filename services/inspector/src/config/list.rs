//! The objects of the draft, by kind, and their export.

use std::sync::Arc;

use maud::html;
use trawl_model::Kind;
use trawl_proto::v1::{ListObjectsRequest, Role};

use super::body;
use crate::view::layout::{Page, Section};
use crate::view::parts;
use crate::visit::{Answer, Visit, download};

pub async fn show(visit: Arc<Visit>) -> Answer {
    let (kind, page_token) = (visit.fields.text("kind"), visit.fields.text("page").into());
    let request =
        ListObjectsRequest { group: visit.group.clone(), kind: kind.into(), page_token, ..Default::default() };
    let found = visit.api.config().list_objects(request).await?.into_inner();
    let rows = html! {
        @for object in &found.objects { tr {
            @let body = body(object);
            td { a href=(visit.link(&["objects", &object.kind, &object.id])) { strong { (object.id) } } }
            td { (object.kind) }
            td.muted { (body.pointer("/collector/type").unwrap_or(&body["type"]).as_str().unwrap_or_default()) }
            td.wide.muted { span.line { (body["description"].as_str().unwrap_or_default()) } }
            td { (super::stage(object)) }
        } }
    };
    let kinds = parts::options("All kinds", Kind::ALL.iter().map(Kind::to_string), kind);
    let content = html! {
        form.toolbar data-instant { select name="kind" aria-label="Kind" { (kinds) } }
        section.card {
            @if found.objects.is_empty() {
                (parts::empty("There is nothing here yet", html! {
                    "An admin can add an object with New, or import files of them."
                }))
            } @else { (parts::table(&["Id", "Kind", "Type", "Description", "Stage"], rows)) }
            (parts::pager(&visit, &found.next_page_token))
        }
    };
    let actions = html! {
        a.button href={ (visit.link(&["export"])) (visit.fields.with(&[])) } { "Export" }
        @if visit.may(Role::Admin) {
            a.button href=(visit.link(&["import"])) { "Import" }
            button.primary popovertarget="new" { "New" }
            div.menu #new popover {
                @for kind in Kind::ALL { a.button href=(visit.link(&["objects", kind.into()])) { (kind.to_string()) } }
            }
        }
    };
    let subtitle = html! { "Every object in the draft. Credentials are never shown or exported." };
    Ok(Page { actions, subtitle, ..Page::new(Section::Configuration, "Configuration") }.show(&visit, content))
}

/// The object that the query names, or else all those of its kind.
pub async fn export(visit: Arc<Visit>) -> Answer {
    let (group, kind) = (&visit.group, visit.fields.text("kind"));
    let (stem, json) = match visit.fields.filled("id") {
        Some(id) => (id, body(&visit.api.object(group, kind, id).await?)),
        None => (group.as_str(), visit.api.objects(group, kind).await?.iter().map(body).collect()),
    };
    Ok(download(&format!("{stem}.json"), format!("{json:#}\n")))
}
