//! Every address that the Inspector answers.

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::{MethodFilter, MethodRouter, get, on, post};
use maud::html;
use trawl_runtime::auth::MAX_PUBLIC_REQUEST;

use crate::view::layout::{self, Page, Section};
use crate::view::{Notice, parts};
use crate::visit::{Answer, Visit, http_status};
use crate::{Inspector, cluster, collectors, config, guard, jobs, lake, sign_in};

pub fn all(inspector: Inspector) -> Router {
    let of_group = [
        ("/jobs", show(jobs::list::show).merge(act(jobs::actions::perform))),
        ("/jobs/{id}", show(jobs::overview::show)),
        ("/jobs/{id}/tasks", show(jobs::tasks::show)),
        ("/jobs/{id}/logs", show(jobs::logs::show)),
        ("/jobs/{id}/logs/export", show(jobs::logs::export)),
        ("/jobs/{id}/artifacts", show(jobs::artifacts::show)),
        ("/jobs/{id}/artifacts/export", show(jobs::artifacts::export)),
        ("/scheduled", show(jobs::scheduled::show)),
        ("/collectors", show(collectors::list::show)),
        ("/collectors/{id}", show(collectors::overview::show).merge(act(collectors::backfill::start))),
        ("/collectors/{id}/run", show(collectors::run::show).merge(act(collectors::run::start))),
        ("/collectors/{id}/schedule", show(collectors::schedule::show).merge(act(collectors::schedule::save))),
        ("/collectors/{id}/state", show(collectors::state::show).merge(act(collectors::state::change))),
        ("/objects", show(config::list::show)),
        ("/objects/{kind}", show(config::edit::show).merge(act(config::edit::save))),
        ("/objects/{kind}/{id}", show(config::edit::show).merge(act(config::edit::save))),
        ("/objects/{kind}/{id}/delete", act(config::edit::delete)),
        ("/import", show(config::import::show).merge(act(config::import::submit))),
        ("/export", show(config::list::export)),
        ("/changes", show(config::changes::show).merge(act(config::changes::perform))),
        ("/changes/{version}", show(config::changes::show_version)),
        ("/cluster", show(cluster::show)),
        ("/lake", show(lake::show)),
    ];
    let lost = html! { h1 { "There is no such page" } p { a href="/" { "Go to the jobs" } } };
    let lost = (StatusCode::NOT_FOUND, layout::bare("Not found", lost));
    of_group
        .into_iter()
        .fold(Router::new(), |all, (path, page)| all.route(&format!("/groups/{{group}}{path}"), page))
        .route("/", get(async |visit: Visit| visit.go(&["jobs"])))
        .route(sign_in::PATH, get(sign_in::show).post(sign_in::submit))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/assets/inspector.css", asset("text/css", include_str!("../assets/inspector.css")))
        .route("/assets/inspector.js", asset("text/javascript", include_str!("../assets/inspector.js")))
        .route("/assets/logo.svg", asset("image/svg+xml", include_str!("../assets/logo.svg")))
        .fallback(move || std::future::ready(lost.clone()))
        .layer(DefaultBodyLimit::max(MAX_PUBLIC_REQUEST))
        .layer(axum::middleware::from_fn(guard::protect))
        .with_state(inspector)
}

fn asset(kind: &'static str, content: &'static str) -> MethodRouter<Inspector> {
    get(move || std::future::ready(([(CONTENT_TYPE, kind)], content)))
}

/// A function that answers a visit.
trait Handler: Fn(Arc<Visit>) -> Self::Answering + Copy + Send + Sync + 'static {
    type Answering: Future<Output = Answer> + Send;
}

impl<F, A> Handler for F
where
    F: Fn(Arc<Visit>) -> A + Copy + Send + Sync + 'static,
    A: Future<Output = Answer> + Send,
{
    type Answering = A;
}

fn show(handler: impl Handler) -> MethodRouter<Inspector> {
    answer(MethodFilter::GET, handler)
}

fn act(handler: impl Handler) -> MethodRouter<Inspector> {
    answer(MethodFilter::POST, handler)
}

/// A refused form goes back to its page with the reason. A page that cannot be shown gives the reason in its place.
fn answer(method: MethodFilter, handler: impl Handler) -> MethodRouter<Inspector> {
    on(method, move |visit: Visit| async move {
        let visit = Arc::new(visit);
        handler(visit.clone()).await.unwrap_or_else(|status| {
            if visit.is_post {
                visit.tell(Notice::bad(status.message()));
                return visit.back();
            }
            let code = http_status(&status);
            let page = Page::new(Section::Jobs, code.canonical_reason().unwrap_or_default());
            let content = parts::empty("This page cannot be shown", html! { (status.message()) });
            (code, page.show(&visit, html! { section.card { (content) } })).into_response()
        })
    })
}
