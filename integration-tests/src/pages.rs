//! The Inspector's pages over plain HTTP, for what a browser would hide or never send.

use reqwest::header::{COOKIE, HeaderMap, ORIGIN, SET_COOKIE};
use tokio::runtime::Runtime;

/// A client that follows no redirect.
pub struct Pages {
    url: String,
    /// The `Set-Cookie` of its session.
    pub cookie: String,
    client: reqwest::Client,
    runtime: Runtime,
}

#[derive(Debug)]
pub struct Page {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Pages {
    /// Has no session if the token is refused.
    pub fn sign_in(url: &str, token: &str) -> Self {
        let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build();
        let (client, runtime) = (client.expect("an HTTP client"), Runtime::new().expect("a runtime"));
        let pages = Self { url: url.into(), cookie: String::new(), client, runtime };
        let cookie = pages.post("/sign-in", &[("token", token)]).headers.remove(SET_COOKIE);
        Self { cookie: cookie.map_or_default(|cookie| cookie.to_str().expect("text").into()), ..pages }
    }

    pub fn get(&self, path: &str) -> Page {
        self.send(self.client.get(format!("{}{path}", self.url)))
    }

    pub fn post(&self, path: &str, form: &[(&str, &str)]) -> Page {
        self.post_from(&self.url, path, form)
    }

    /// Sends a form as a page of `origin` would.
    pub fn post_from(&self, origin: &str, path: &str, form: &[(&str, &str)]) -> Page {
        let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        self.send(self.client.post(format!("{}{path}", self.url)).header(ORIGIN, origin).body(form))
    }

    fn send(&self, request: reqwest::RequestBuilder) -> Page {
        self.runtime.block_on(async {
            let session = self.cookie.split(';').next().unwrap_or_default();
            let response = request.header(COOKIE, session).send().await.expect("an answer");
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Page { status, headers, text: response.text().await.expect("a body") }
        })
    }
}
