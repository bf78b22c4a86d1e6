//! Signing in, with a token or with the code of a printed link, and signing out.

use axum::body::Bytes;
use axum::extract::State;
use axum::http::header::SET_COOKIE;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;

use crate::Inspector;
use crate::api::Api;
use crate::fields::Fields;
use crate::view::{Notice, layout};
use crate::visit::{http_status, own_page};

pub const PATH: &str = "/sign-in";

pub async fn show(State(inspector): State<Inspector>, headers: HeaderMap, uri: Uri) -> Response {
    let query = Fields::parse(uri.query().unwrap_or_default().as_bytes());
    let Some(code) = query.filled("code") else { return form(StatusCode::OK, &query, None) };
    match inspector.sessions.redeem(code) {
        Some(token) => admit(&inspector, &headers, &token, "/"),
        None if inspector.sessions.token(&headers).is_some() => Redirect::to("/").into_response(),
        None => form(StatusCode::UNAUTHORIZED, &query, Some("That link has been used, or is too old. Enter a token.")),
    }
}

pub async fn submit(State(inspector): State<Inspector>, headers: HeaderMap, body: Bytes) -> Response {
    let fields = Fields::parse(&body);
    let token = fields.text("token");
    match async { Api::new(&inspector.gated, token)?.caller().await }.await {
        Ok(_) => admit(&inspector, &headers, token, own_page(fields.text("next")).unwrap_or("/")),
        Err(status) => form(http_status(&status), &fields, Some(status.message())),
    }
}

pub async fn sign_out(State(inspector): State<Inspector>, headers: HeaderMap) -> Response {
    ([(SET_COOKIE, inspector.sessions.close(&headers))], Redirect::to(PATH)).into_response()
}

fn admit(inspector: &Inspector, headers: &HeaderMap, token: &str, next: &str) -> Response {
    inspector.sessions.close(headers);
    ([(SET_COOKIE, inspector.sessions.open(headers, token))], Redirect::to(next)).into_response()
}

fn form(status: StatusCode, fields: &Fields, refusal: Option<&str>) -> Response {
    let content = html! {
        h1 { "Sign in" }
        @if let Some(refusal) = refusal { (Notice::bad(refusal)) }
        form.stack method="post" action=(PATH) {
            input type="hidden" name="next" value=(fields.text("next"));
            label.field {
                span { "Token" } input type="password" name="token" required autofocus autocomplete="current-password";
            }
            button.primary { "Sign in" }
        }
        p.hint {
            "The first token is " code { "TRAWL_TOKEN" } ", or else in " code { "private/token" }
            " in the server's data directory. An admin makes others with " code { "trawl token create" } "."
        }
    };
    (status, layout::bare("Sign in", content)).into_response()
}
