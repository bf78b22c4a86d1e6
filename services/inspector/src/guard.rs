//! Keeps other sites from posting to the pages, and anything but the pages' own script and style out of them.

use axum::extract::Request;
use axum::http::header::{HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::session::header;

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub async fn protect(mut request: Request, next: Next) -> Response {
    spell_out_target(&mut request);
    let mut response = if request.method().is_safe() || is_from_own_page(request.headers()) {
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, "This form was not sent from one of the Inspector's own pages.").into_response()
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// HTTP/2 gives the host and the scheme in the URI, and the session's cookie depends on both.
fn spell_out_target(request: &mut Request) {
    let uri = request.uri().clone();
    for (name, value) in [("host", uri.authority().map(|host| host.as_str())), ("x-forwarded-proto", uri.scheme_str())]
    {
        if let Some(value) = value.and_then(|value| HeaderValue::from_str(value).ok()) {
            request.headers_mut().entry(name).or_insert(value);
        }
    }
}

/// No page can set either header. Browsers send the first only over HTTPS and to loopback, and the second always.
fn is_from_own_page(headers: &HeaderMap) -> bool {
    match header(headers, "sec-fetch-site") {
        "" => header(headers, ORIGIN).split_once("://").is_some_and(|(_, host)| host == header(headers, HOST)),
        site => site == "same-origin",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn over_http2_with_tls_the_cookie_is_secure_and_named_for_the_port() {
        let mut request = Request::get("https://trawl:7700/sign-in").body(Default::default()).unwrap();
        spell_out_target(&mut request);
        let cookie = crate::session::Sessions::default().open(request.headers(), "secret");
        assert!(cookie.starts_with("trawl_session_7700=") && cookie.ends_with("; Secure"), "{cookie}");
    }

    #[test]
    fn only_the_same_origin_may_post_not_even_another_port_of_the_host() {
        let from = |name: &'static str, value| {
            let headers = [("host", "trawl:7700"), (name, value)];
            is_from_own_page(
                &headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).into_iter().collect(),
            )
        };
        assert!(from("sec-fetch-site", "same-origin") && from("origin", "http://trawl:7700"));
        assert!(!from("sec-fetch-site", "same-site") && !from("sec-fetch-site", "cross-site"));
        assert!(!from("origin", "http://trawl:8080") && !from("origin", "null") && !from("accept", "*/*"));
    }
}
