//! One request from a signed-in user, and the ways of answering it.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, REFERER};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tonic::{Code, Status};
use trawl_runtime::auth::{Caller, Role};

use crate::api::Api;
use crate::fields::{Fields, query};
use crate::session::{Sessions, header};
use crate::view::{Notice, layout};
use crate::{Inspector, sign_in};

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// What a page's function returns. `routes` shows a refusal to the user.
pub type Answer = Result<Response, Status>;

pub struct Visit {
    pub api: Api,
    pub caller: Caller,
    pub group: String,
    /// The form's fields, or else the query's.
    pub fields: Fields,
    pub is_post: bool,
    params: RawPathParams,
    headers: HeaderMap,
    sessions: Arc<Sessions>,
}

impl FromRequest<Inspector> for Visit {
    type Rejection = Response;

    async fn from_request(request: Request, inspector: &Inspector) -> Result<Self, Response> {
        let (mut head, body) = request.into_parts();
        let token = inspector.sessions.token(&head.headers).ok_or_else(|| to_sign_in(&head.uri))?;
        let api = Api::new(&inspector.gated, &token).map_err(|_| to_sign_in(&head.uri))?;
        let caller = api.caller().await.map_err(|status| match status.code() {
            Code::Unauthenticated => to_sign_in(&head.uri),
            _ => {
                let content = html! { h1 { "Trawl cannot answer" } (Notice::bad(status.message())) };
                (http_status(&status), layout::bare("Unavailable", content)).into_response()
            }
        })?;
        let params =
            RawPathParams::from_request_parts(&mut head, inspector).await.map_err(IntoResponse::into_response)?;
        let group = params.iter().find(|(name, _)| *name == "group").map_or(&*inspector.home_group, |(_, group)| group);
        let (group, headers, is_post) = (group.to_owned(), head.headers.clone(), !head.method.is_safe());
        let fields = if is_post {
            let form = Bytes::from_request(Request::from_parts(head, body), inspector).await;
            Fields::parse(&form.map_err(IntoResponse::into_response)?)
        } else {
            Fields::parse(head.uri.query().unwrap_or_default().as_bytes())
        };
        Ok(Self { api, caller, group, fields, is_post, params, headers, sessions: inspector.sessions.clone() })
    }
}

impl Visit {
    /// A `{name}` of the route.
    pub fn param(&self, name: &str) -> &str {
        self.params.iter().find(|(found, _)| *found == name).map_or("", |(_, value)| value)
    }

    /// Only decides what to offer. The API decides what is allowed.
    pub fn may(&self, role: Role) -> bool {
        self.caller.role >= role
    }

    /// The path of one of this group's pages.
    pub fn link(&self, segments: &[&str]) -> String {
        group_link(&self.group, segments)
    }

    /// Shows a notice on the next page.
    pub fn tell(&self, notice: Notice) {
        self.sessions.tell(&self.headers, notice);
    }

    /// The notices for this page. A refresh in the background would not show them, so it leaves them.
    pub fn take_notices(&self) -> Vec<Notice> {
        if self.headers.contains_key("trawl-refresh") { Vec::new() } else { self.sessions.take_notices(&self.headers) }
    }

    /// Goes to one of this group's pages.
    pub fn go(&self, segments: &[&str]) -> Response {
        Redirect::to(&self.link(segments)).into_response()
    }

    /// Goes back to the page that the form was on.
    pub fn back(&self) -> Response {
        let referer = header(&self.headers, REFERER).parse::<Uri>().unwrap_or_default();
        Redirect::to(referer.path_and_query().and_then(|path| own_page(path.as_str())).unwrap_or("/")).into_response()
    }
}

pub fn group_link(group: &str, segments: &[&str]) -> String {
    let segments = ["groups", group].into_iter().chain(segments.iter().copied());
    segments.map(|segment| format!("/{}", utf8_percent_encode(segment, SEGMENT))).collect()
}

/// `path`, if going there cannot leave this site.
pub fn own_page(path: &str) -> Option<&str> {
    (path.starts_with("/groups/") && path.bytes().all(|byte| byte.is_ascii_graphic())).then_some(path)
}

fn to_sign_in(wanted: &Uri) -> Response {
    let next = wanted.path_and_query().and_then(|path| own_page(path.as_str())).map(|next| query(&[("next", next)]));
    Redirect::to(&format!("{}{}", sign_in::PATH, next.unwrap_or_default())).into_response()
}

/// A file for the browser to save and never to render.
pub fn download(name: &str, content: impl Into<Body>) -> Response {
    let disposition = format!("attachment; filename*=UTF-8''{}", utf8_percent_encode(name, SEGMENT));
    ([(CONTENT_TYPE, "application/octet-stream".to_owned()), (CONTENT_DISPOSITION, disposition)], content.into())
        .into_response()
}

pub fn http_status(status: &Status) -> StatusCode {
    match status.code() {
        Code::InvalidArgument => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::Aborted | Code::AlreadyExists | Code::FailedPrecondition => StatusCode::CONFLICT,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_stays_one_segment_of_a_link() {
        assert_eq!(group_link("default", &["collectors", "a b?c#d%"]), "/groups/default/collectors/a%20b%3Fc%23d%25");
    }

    #[test]
    fn a_redirect_never_leaves_the_site() {
        assert_eq!(["//example.test", "https://example.test/groups/", "/groups/\r\nx: y"].map(own_page), [None; 3]);
        assert!(own_page("/groups/default/jobs?q=a").is_some());
    }
}
