//! The stored configuration: its objects of every kind, and their way from the draft to a deployed version.

pub mod changes;
pub mod edit;
pub mod import;
pub mod list;
pub mod saving;

use maud::{Html, html};
use serde_json::Value;
use trawl_proto::v1::{ConfigObject, ConfigStage, Role};

use crate::fields::query;
use crate::view::{Tone, parts};
use crate::visit::Visit;

pub fn body(object: &ConfigObject) -> Value {
    serde_json::from_str(&object.json).unwrap_or_default()
}

pub fn stage(object: &ConfigObject) -> Html {
    match object.stage() {
        ConfigStage::Deployed => parts::badge(Tone::Good, "deployed"),
        ConfigStage::Committed => parts::badge(Tone::Busy, "committed"),
        _ => parts::badge(Tone::Warn, "draft"),
    }
}

/// The buttons in the heading of an object's page.
pub fn object_actions(visit: &Visit, object: &ConfigObject) -> Html {
    html! {
        a.button href={ (visit.link(&["export"])) (query(&[("kind", &object.kind), ("id", &object.id)])) } { "Export" }
        @if visit.may(Role::Admin) {
            form method="post" action=(visit.link(&["objects", &object.kind, &object.id, "delete"])) {
                input type="hidden" name="etag" value=(object.etag);
                button.danger data-confirm={ "Delete " (object.kind) " " (object.id) "?" } { "Delete" }
            }
        }
    }
}
