//! A mock HTTP API on loopback.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::Value;
use tokio::runtime::Runtime;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: BTreeMap<String, String>,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: Bytes,
}

impl Request {
    /// A numeric parameter; 0 if it is absent.
    pub fn number(&self, name: &str) -> u64 {
        self.query.get(name).map_or(0, |value| value.parse::<f64>().expect("a number") as u64)
    }
}

pub enum Reply {
    Json(Value),
    Status(u16, String),
    /// Never answers. See [`Vendor::hanging`].
    Hang,
}

pub struct Vendor {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    hanging: Arc<AtomicUsize>,
    runtime: Option<Runtime>,
}

/// Counts a request for as long as its connection is open.
struct Hanging(Arc<AtomicUsize>);

impl Drop for Hanging {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Vendor {
    /// `answer` has a thread to itself, and may sleep.
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let (answer, requests, hanging) =
            (Arc::new(answer), Arc::<Mutex<Vec<_>>>::default(), Arc::<AtomicUsize>::default());
        let (seen, open) = (requests.clone(), hanging.clone());
        let handle = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let request = Request {
                method: method.to_string(),
                path: uri.path().to_owned(),
                query: url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
                headers: headers
                    .iter()
                    .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()))
                    .collect(),
                body,
            };
            seen.lock().expect("the requests").push(request.clone());
            let (status, body) = match tokio::task::spawn_blocking(move || answer(&request)).await {
                Ok(Reply::Json(value)) => (200, value.to_string()),
                Ok(Reply::Status(status, body)) => (status, body),
                Ok(Reply::Hang) => {
                    open.fetch_add(1, Ordering::SeqCst);
                    let _open = Hanging(open);
                    std::future::pending().await
                }
                Err(panic) => (400, format!("the mock did not expect this request: {panic}")),
            };
            (StatusCode::from_u16(status).expect("a status"), [("content-type", "application/json")], body)
        };
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a runtime");
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        runtime.spawn(async move { axum::serve(listener, axum::Router::new().fallback(handle)).await });
        Self { url, requests, hanging, runtime: Some(runtime) }
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().expect("the requests").clone()
    }

    /// How many clients are still waiting for a [`Reply::Hang`].
    pub fn hanging(&self) -> usize {
        self.hanging.load(Ordering::SeqCst)
    }
}

impl Drop for Vendor {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
