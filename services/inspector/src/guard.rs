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

pub async fn protect(request: Request, next: Next) -> Response {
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
