//! The list of collectors, and the pages of one.

pub mod backfill;
mod coverage;
pub mod list;
pub mod overview;
mod preview;
pub mod run;
pub mod schedule;
pub mod state;

use maud::{Html, html};
use serde_json::Value;
use tonic::{Code, Status};
use trawl_model::config::Schedule;
use trawl_model::{Kind, Object};
use trawl_proto::v1::ConfigObject;

use crate::config;
use crate::fields::query;
use crate::view::layout::{Page, Section};
use crate::view::parts;
use crate::visit::Visit;

/// A collector as the draft has it, redacted.
pub struct Collector {
    stored: ConfigObject,
    body: Value,
}

impl Collector {
    pub fn new(stored: ConfigObject) -> Self {
        Self { body: config::body(&stored), stored }
    }

    /// The one that the address names. Jobs and state outlive a collector, so it need not be stored.
    async fn named(visit: &Visit) -> Result<Self, Status> {
        let id = visit.param("id");
        match visit.api.object(&visit.group, Kind::Collector.into(), id).await {
            Err(status) if status.code() == Code::NotFound => {
                Ok(Self::new(ConfigObject { id: id.into(), ..Default::default() }))
            }
            found => found.map(Self::new),
        }
    }

    fn id(&self) -> &str {
        &self.stored.id
    }

    fn text(&self, pointer: &str) -> &str {
        self.body.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    fn tags(&self) -> impl Iterator<Item = &str> {
        self.body["streamtags"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    fn tag_links(&self, visit: &Visit) -> Html {
        html! {
            @for tag in self.tags() {
                " " a.tag href={ (visit.link(&["collectors"])) (query(&[("tag", tag)])) } { (tag) }
            }
        }
    }

    /// With its defaults filled in.
    fn schedule(&self) -> Option<Schedule> {
        Schedule::of(&Object::from_value(self.id(), self.body.clone()).ok()?)
    }

    /// The frame of its pages.
    pub fn page(&self, visit: &Visit, tab: &str) -> Page {
        let (id, kind) = (self.id(), Kind::Collector.into());
        let below = |name: &'static str| (name, visit.link(&["collectors", id, &name.to_lowercase()]));
        let mut tabs = vec![("Overview", visit.link(&["collectors", id])), below("State")];
        let mut page = Page::new(Section::Collectors, id);
        if self.body.is_null() {
            page.subtitle = html! { "No collector of this id is stored." };
        } else {
            tabs.splice(1..1, [below("Run"), below("Schedule")]);
            tabs.push(("Configuration", visit.link(&["objects", kind, id])));
            page.badges = html! { (config::stage(&self.stored)) (self.tag_links(visit)) };
            page.subtitle = html! { code { (self.text("/collector/type")) } " " (self.text("/description")) };
            page.actions = config::object_actions(visit, &self.stored);
        }
        Page { tabs: parts::tabs(tab, tabs), ..page }
    }
}
