//! The Lake's datasets, with their size and span.

use std::sync::Arc;

use maud::html;
use trawl_proto::millis;
use trawl_proto::v1::ListDatasetsRequest;

use crate::view::layout::{Page, Section};
use crate::view::{Tone, chart, parts, words};
use crate::visit::{Answer, Visit};

pub async fn show(visit: Arc<Visit>) -> Answer {
    let datasets =
        visit.api.lake().list_datasets(ListDatasetsRequest { group: visit.group.clone() }).await?.into_inner().datasets;
    let largest = datasets.iter().map(|dataset| dataset.bytes).max().unwrap_or_default();
    let rows = html! {
        @for dataset in &datasets { tr {
            td.wide { strong { (dataset.id) } small.line.mono { (dataset.url) } }
            td {
                @if let Some((earliest, latest)) = dataset.earliest.zip(dataset.latest) {
                    (words::span(millis(latest) - millis(earliest))) small {
                        (words::range(dataset.earliest, dataset.latest))
                    }
                } @else { (words::NONE) }
            }
            td.number { (words::number(dataset.events)) }
            td.number { (words::number(dataset.files)) }
            td.number { (words::size(dataset.bytes)) }
            td { (chart::meter(largest, &[(Tone::Busy, dataset.bytes, "bytes")])) }
        } }
    };
    let content = html! {
        section.card {
            @if datasets.is_empty() {
                (parts::empty("Nothing has been written to the Lake", html! {
                    "Add a Dataset under " a href=(visit.link(&["objects"])) {
                        "Configuration"
                    } ", and send a collector's events to it."
                }))
            } @else { (parts::table(&["Dataset", "Span", "Events#", "Files#", "Size#", ""], rows)) }
        }
    };
    let subtitle = html! { "The datasets that this group has written. Times are in UTC." };
    Ok(Page { subtitle, ..Page::new(Section::Lake, "Lake") }.show(&visit, content))
}
