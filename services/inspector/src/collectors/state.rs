//! Manage State: what a collector remembers between runs, and what it remembered before.

use std::sync::Arc;

use maud::{Html, html};
use tonic::Status;
use trawl_proto::v1::*;

use super::Collector;
use crate::view::editor::{editor, pretty};
use crate::view::{Notice, parts, words};
use crate::visit::{Answer, Visit};

pub async fn show(visit: Arc<Visit>) -> Answer {
    page(&visit, None).await
}

pub async fn change(visit: Arc<Visit>) -> Answer {
    let (group, collector, etag) = (visit.group.clone(), visit.param("id").into(), visit.fields.text("etag").into());
    let (mut state, request_id) = (visit.api.state(), String::new());
    let changed = if visit.fields.has("delete") {
        state
            .delete_state(DeleteStateRequest { group, collector, etag, request_id })
            .await
            .map(|_| "The state is deleted.")
    } else {
        let json = visit.fields.text("json").into();
        state
            .set_state(SetStateRequest { group, collector, json, etag, request_id })
            .await
            .map(|_| "The state is saved.")
    };
    match changed {
        Ok(done) => visit.tell(Notice::good(done)),
        Err(refusal) => return page(&visit, Some(refusal)).await,
    }
    Ok(visit.go(&["collectors", visit.param("id"), "state"]))
}

async fn page(visit: &Visit, refusal: Option<Status>) -> Answer {
    let collector = Collector::named(visit).await?;
    let (group, id, mut api) = (visit.group.clone(), collector.id(), visit.api.state());
    let found = api.get_state(GetStateRequest { group: group.clone(), collector: id.into() }).await?.into_inner();
    let request = ListStateHistoryRequest {
        group,
        collector: id.into(),
        page_size: 10,
        page_token: visit.fields.text("page").into(),
    };
    let past = api.list_state_history(request).await?.into_inner();
    let (state, can_edit) = (found.state.unwrap_or_default(), visit.may(Role::Operator));
    let stored = if state.json.is_empty() { "{}".into() } else { pretty(&state.json) };
    // A refused edit keeps its etag, so that sending it again cannot overwrite what it has not seen.
    let (text, etag) = match refusal {
        Some(_) => (visit.fields.given("json").unwrap_or_default(), visit.fields.text("etag")),
        None => (stored.as_str(), state.etag.as_str()),
    };
    let about = html! {
        @if found.tracked_objects > 0 { span.muted { (words::count(found.tracked_objects, "file")) " on record" } }
        span.muted {
            @if state.json.is_empty() { "There is none" } @else { "Written " (words::relative(state.update_time)) }
        }
        a.button.small href=(visit.link(&["collectors", id, "state"])) { "Refresh" }
    };
    let form = html! {
        form.padded.stack method="post" {
            input type="hidden" name="etag" value=(etag);
            (editor("State", text, refusal.as_ref(), can_edit))
            @if can_edit { div.actions {
                button.primary { "Save state" }
                button.danger name="delete" value="1"
                    data-confirm="Delete the state? The next run starts afresh, and may deliver events again." {
                        "Delete state"
                    }
                span.hint { "The next run starts from here. A job in flight does not overwrite an edit." }
            } }
        }
    };
    let content = html! {
        (parts::card("Manage State", about, form))
        (parts::card("History", html! {}, html! {
            (history(visit, &past.states))
            @if !visit.is_post { (parts::pager(visit, &past.next_page_token)) }
        }))
    };
    Ok(collector.page(visit, "State").show(visit, content))
}

fn history(visit: &Visit, states: &[CollectorState]) -> Html {
    if states.is_empty() {
        return parts::empty(
            "No state has been written",
            html! { "Turn on state tracking in the schedule, and each run leaves its mark here." },
        );
    }
    let rows = html! {
        @for state in states { tr {
            td { (words::time(state.update_time)) }
            td {
                @if state.job_id.is_empty() { "An edit" }
                @else { a.mono href=(visit.link(&["jobs", &state.job_id])) { (state.job_id) } }
            }
            td.wide.mono {
                @if state.json.is_empty() { span.muted { "deleted" } } @else { (words::clip(&state.json, 2000)) }
            }
        } }
    };
    parts::table(&["Written", "By", "State"], rows)
}
