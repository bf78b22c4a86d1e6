//! The frame around every page.

use axum::response::{self, IntoResponse, Response};
use maud::{DOCTYPE, Html, html};
use trawl_runtime::auth::role_name;

use crate::visit::Visit;

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Jobs,
    Collectors,
    Configuration,
    Changes,
    Lake,
    Cluster,
}

/// Each section's name, its address, and the outline of its icon.
const SECTIONS: [(Section, &str, &str, &str); 6] = [
    (Section::Jobs, "Jobs", "jobs", "M2 10h3.5L8 4l4 12 2.5-6H18"),
    (Section::Collectors, "Collectors", "collectors", "M3 4h14l-5.5 6.5V15l-3 2v-6.5z"),
    (Section::Configuration, "Configuration", "objects", "M3 6h7m4 0h3M3 14h3m4 0h7M10 4h4v4h-4zM6 12h4v4H6z"),
    (Section::Changes, "Changes", "changes", "M10 3v9M5.5 7.5h9M5.5 16h9"),
    (Section::Lake, "Lake", "lake", "M2 6q2-2 4 0t4 0 4 0 4 0M2 10.5q2-2 4 0t4 0 4 0 4 0M2 15q2-2 4 0t4 0 4 0 4 0"),
    (
        Section::Cluster,
        "Cluster",
        "cluster",
        "M7.5 2.5h5v5h-5zM2 12.5h5v5H2zM13 12.5h5v5h-5zM10 7.5V10m-5.5 2.5V10h11v2.5",
    ),
];

pub struct Page {
    pub section: Section,
    pub title: String,
    /// Beside the title.
    pub badges: Html,
    /// Under the title.
    pub subtitle: Html,
    pub actions: Html,
    pub tabs: Html,
    /// Whether the script keeps the parts marked `data-live` up to date.
    pub is_live: bool,
}

impl Page {
    pub fn new(section: Section, title: impl Into<String>) -> Self {
        let (badges, subtitle, actions, tabs) = Default::default();
        Self { section, title: title.into(), badges, subtitle, actions, tabs, is_live: false }
    }

    pub fn show(self, visit: &Visit, content: Html) -> Response {
        let body = html! {
            a.skip href="#content" { "Skip to the content" }
            (sidebar(visit, self.section))
            main #content data-refresh[self.is_live] {
                header #heading data-live {
                    div { div.title { h1 { (self.title) } (self.badges) } p.subtitle { (self.subtitle) } }
                    div.actions { (self.actions) }
                }
                (self.tabs)
                p.notice.warn #offline role="status" hidden {
                    "The server does not answer, so this page may be out of date."
                }
                @for notice in visit.take_notices() { (notice) }
                (content)
            }
        };
        document(&self.title, body).into_response()
    }
}

/// A page for someone who may not be signed in.
pub fn bare(title: &str, content: Html) -> response::Html<String> {
    document(title, html! { main.bare { (brand()) section.card.padded.stack { (content) } } })
}

fn document(title: &str, body: Html) -> response::Html<String> {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Trawl" }
                link rel="icon" href="/assets/logo.svg";
                link rel="stylesheet" href="/assets/inspector.css";
                script src="/assets/inspector.js" {}
            }
            body { (body) }
        }
    };
    response::Html(document.into_string())
}

fn brand() -> Html {
    html! { a.brand href="/" { img src="/assets/logo.svg" alt="" width="28" height="28"; "Trawl" } }
}

fn sidebar(visit: &Visit, current: Section) -> Html {
    html! {
        aside {
            (brand())
            a.group href=(visit.link(&["cluster"])) { small { "Worker group" } (visit.group) }
            nav aria-label="Sections" {
                @for (section, name, address, icon) in SECTIONS {
                    a href=(visit.link(&[address])) aria-current=[(section == current).then_some("page")] {
                        svg.icon viewBox="0 0 20 20" aria-hidden="true" { path d=(icon) {} }
                        (name)
                    }
                }
            }
            footer {
                p { strong { (visit.caller.name) } small { "Role: " (role_name(visit.caller.role)) } }
                form.actions method="post" action="/sign-out" {
                    button.small #theme type="button" { "Theme" }
                    button.small { "Sign out" }
                }
            }
        }
    }
}
