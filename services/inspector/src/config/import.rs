//! Imports a template in two steps: its files, and then the values of its placeholders.
//!
//! The files travel with the second form, so the server keeps nothing between the steps.

use std::collections::BTreeSet;
use std::sync::Arc;

use maud::{Html, html};
use tonic::Status;
use trawl_model::placeholder::{self, Placeholder};
use trawl_model::{Kind, Object, read_objects};
use trawl_proto::v1::{ConfigFile, Role};
use trawl_runtime::problems::refusal;

use super::saving;
use crate::view::layout::{Page, Section};
use crate::view::{Notice, Tone, parts};
use crate::visit::{Answer, Visit};

/// A label with one of these words is typed unseen.
const CONFIDENTIAL: [&str; 4] = ["secret", "password", "token", "key"];

pub async fn show(visit: Arc<Visit>) -> Answer {
    Ok(frame(&visit, None, choose(&visit)))
}

pub async fn submit(visit: Arc<Visit>) -> Answer {
    let files = files(&visit);
    let mut objects = match read(&files) {
        Ok(objects) => objects,
        Err(refusal) => return Ok(frame(&visit, Some(refusal), choose(&visit))),
    };
    let (open, mut refusal) = (placeholder::open(&objects), None);
    if visit.fields.has("filled") {
        let value =
            |blank: &Placeholder| Some((blank.label.clone(), visit.fields.filled(&field_of(blank))?.to_owned()));
        refusal = saving::save(&visit, files, open.iter().filter_map(value).collect()).await.err();
        if refusal.is_none() {
            // A placeholder may be part of an id.
            placeholder::fill(&mut objects, &open.iter().filter_map(value).collect());
            return Ok(match objects.iter().find(|object| object.kind == Kind::Collector) {
                Some(collector) => visit.go(&["collectors", &collector.id, "run"]),
                None => visit.go(&["objects"]),
            });
        }
    }
    let stored =
        visit.api.objects(&visit.group, "").await?.into_iter().map(|object| (object.kind, object.id)).collect();
    Ok(frame(&visit, refusal, fill_in(&visit, &objects, &stored, &open)))
}

/// The chosen files, which the script has put into fields, and the pasted text.
fn files(visit: &Visit) -> Vec<ConfigFile> {
    let chosen = visit.fields.all("name").zip(visit.fields.all("text"));
    let pasted = visit.fields.given("pasted").filter(|text| !text.trim().is_empty()).map(|text| ("imported", text));
    chosen.chain(pasted).map(|(name, text)| ConfigFile { name: name.into(), text: text.into() }).collect()
}

fn read(files: &[ConfigFile]) -> Result<Vec<Object>, Status> {
    if files.is_empty() {
        return Err(Status::invalid_argument("Choose a template's files, or paste its text."));
    }
    let each = files.iter().map(|file| read_objects(&file.name, file.text.as_bytes()));
    Ok(each.collect::<Result<Vec<_>, _>>().map_err(refusal)?.concat())
}

fn field_of(blank: &Placeholder) -> String {
    format!("value:{}", blank.label)
}

fn frame(visit: &Visit, refusal: Option<Status>, step: Html) -> axum::response::Response {
    let subtitle =
        html! { "A collector and its event breaker as Cribl exports them, or any other objects, in JSON or YAML." };
    let content = html! { @if let Some(refusal) = refusal { (Notice::bad(refusal.message())) } (step) };
    Page { subtitle, ..Page::new(Section::Collectors, "Import a template") }.show(visit, content)
}

fn choose(visit: &Visit) -> Html {
    if !visit.may(Role::Admin) {
        return html! {
            section.card {
                (parts::empty("Importing takes the role admin", html! { "Ask an admin for such a token." }))
            }
        };
    }
    html! {
        form.card.padded.stack method="post" {
            label.field {
                span { "Files" }
                input #files type="file" multiple accept=".json,.yaml,.yml";
                small { "Choose them together, such as collector.json and breaker.json." }
            }
            div #chosen hidden {}
            label.field {
                span { "Or paste" }
                textarea.mono name="pasted" rows="12" spellcheck="false" { (visit.fields.text("pasted")) }
            }
            div.actions { button.primary { "Continue" } }
        }
    }
}

fn fill_in(visit: &Visit, objects: &[Object], stored: &BTreeSet<(String, String)>, open: &[Placeholder]) -> Html {
    let rows = html! {
        @for object in objects { tr {
            @let replaces = stored.contains(&(object.kind.to_string(), object.id.clone()));
            td { strong { (object.id) } }
            td.muted { (object.kind.to_string()) }
            td {
                @if replaces { (parts::badge(Tone::Warn, "replaces the stored one")) }
                @else { (parts::badge(Tone::Good, "new")) }
            }
        } }
    };
    let has_state = |object: &Object| object.body["savedState"].as_object().is_some_and(|state| !state.is_empty());
    let form = html! {
        form.padded.stack method="post" autocomplete="off" {
            (parts::carry(visit, &["name", "text", "pasted"]))
            input type="hidden" name="filled" value="1";
            @for blank in open {
                @let is_confidential = CONFIDENTIAL.iter().any(|word| blank.label.to_lowercase().contains(word));
                label.field {
                    span { (blank.label) }
                    input type=(if is_confidential { "password" } else { "text" }) name=(field_of(blank))
                        value=(visit.fields.text(&field_of(blank))) autocomplete="new-password";
                    small { (with_links(&blank.description)) }
                }
            }
            p.hint {
                @if open.is_empty() { "There is nothing to fill in." }
                @else { "One that is left empty stays open, and holds up a deploy." }
            }
            @if objects.iter().any(has_state) {
                (parts::checkbox("Import the saved state too", "import_state", visit.fields.has("import_state")))
            }
            (saving::buttons(visit))
        }
    };
    html! {
        div.columns {
            (parts::card("Placeholders", html! {}, form))
            (parts::card("Objects", html! {}, parts::table(&["Id", "Kind", "Effect"], rows)))
        }
    }
}

/// Descriptions point to a vendor's manual as `[text](https://…)`. Any other address stays text.
fn with_links(description: &str) -> Html {
    html! {
        @for piece in description.split_inclusive(')') {
            @if let Some((before, text, address)) = link_at_end(piece) {
                (before) a href={ "https://" (address) } target="_blank" rel="noreferrer" { (text) }
            } @else { (piece) }
        }
    }
}

fn link_at_end(piece: &str) -> Option<(&str, &str, &str)> {
    let (start, address) = piece.strip_suffix(')')?.rsplit_once("](https://")?;
    start.rsplit_once('[').map(|(before, text)| (before, text, address))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_an_https_address_in_a_description_becomes_a_link() {
        let html = super::with_links("See [<docs>](https://a.test/\"b), not [this](javascript:x()).").into_string();
        let link = r#"<a href="https://a.test/&quot;b" target="_blank" rel="noreferrer">&lt;docs&gt;</a>"#;
        assert_eq!(html, format!("See {link}, not [this](javascript:x())."));
    }
}
