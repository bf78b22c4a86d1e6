//! An HTTP/1.1 server that can also misbehave.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use trawl_expr::Map;

use crate::http::query_pairs;

/// A request as the server saw it.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    /// How many came before it.
    pub index: usize,
    pub method: String,
    pub path: String,
    pub raw_query: String,
    pub headers: HashMap<String, String>,
    pub body: String,
}

fn member(pairs: &str, name: &str) -> Option<String> {
    query_pairs(pairs).find(|pair| pair.name == name).map(|pair| pair.value)
}

impl Seen {
    pub fn query(&self, name: &str) -> Option<String> {
        member(&self.raw_query, name)
    }

    /// A numeric parameter, or 0.
    pub fn number(&self, name: &str) -> u64 {
        self.query(name).map_or(0, |text| text.parse().unwrap())
    }

    pub fn form(&self, name: &str) -> Option<String> {
        member(&self.body, name)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }
}

/// What the server does once it has sent a reply's body.
#[derive(Clone, Copy, PartialEq)]
pub enum Then {
    Finish,
    /// Closes the connection, having promised more.
    Cut,
    /// Keeps the connection open, having promised more.
    Hang,
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub then: Then,
    /// Holds the reply back until notified.
    pub gate: Option<Arc<Notify>>,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), then: Then::Finish, gate: None }
    }

    pub fn json(body: Value) -> Self {
        Self::new(200, body.to_string())
    }

    /// A page of `items` with these ids, and the members of `rest`.
    pub fn page(ids: impl IntoIterator<Item = u64>, rest: Value) -> Self {
        let mut page = Map::from_iter([("items".to_owned(), ids.into_iter().map(|id| json!({"id": id})).collect())]);
        page.extend(rest.as_object().cloned().unwrap_or_default());
        Self::json(page.into())
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }
}

type Answer = dyn Fn(&Seen) -> Reply + Send + Sync;

/// Stops when dropped.
pub struct Server {
    pub url: String,
    record: Arc<Record>,
    _serving: JoinSet<()>,
}

#[derive(Default)]
struct Record {
    requests: Mutex<Vec<Seen>>,
    closed_by_client: AtomicUsize,
}

impl Server {
    pub async fn start(answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (record, answer) = (Arc::<Record>::default(), Arc::new(answer));
        let (mut serving, shared) = (JoinSet::new(), record.clone());
        serving.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                connections.spawn(serve(BufReader::new(socket), answer.clone(), shared.clone()));
            }
        });
        Self { url, record, _serving: serving }
    }

    pub fn requests(&self) -> Vec<Seen> {
        self.record.requests.lock().clone()
    }

    /// How many hanging replies the client has given up on.
    pub fn abandoned(&self) -> usize {
        self.record.closed_by_client.load(Ordering::SeqCst)
    }
}

async fn serve(mut socket: BufReader<TcpStream>, answer: Arc<Answer>, record: Arc<Record>) -> Option<()> {
    loop {
        let mut seen = read_request(&mut socket).await?;
        {
            let mut requests = record.requests.lock();
            seen.index = requests.len();
            requests.push(seen.clone());
        }
        let Reply { status, headers, body, then, gate } = answer(&seen);
        if let Some(gate) = gate {
            gate.notified().await;
        }
        let length = body.len() + usize::from(then != Then::Finish);
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("HTTP/1.1 {status} \r\n{headers}content-length: {length}\r\n\r\n");
        socket.write_all(&[head.as_bytes(), &body].concat()).await.ok()?;
        match then {
            Then::Finish => {}
            Then::Cut => return None,
            Then::Hang => {
                socket.read_u8().await.err()?;
                record.closed_by_client.fetch_add(1, Ordering::SeqCst);
                return None;
            }
        }
    }
}

async fn read_request(socket: &mut BufReader<TcpStream>) -> Option<Seen> {
    let mut lines = (&mut *socket).lines();
    let first = lines.next_line().await.ok()??;
    let (method, target) = first.rsplit_once(' ')?.0.split_once(' ')?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut seen = Seen { method: method.into(), path: path.into(), raw_query: query.into(), ..Seen::default() };
    while let Some((name, value)) = lines.next_line().await.ok()??.split_once(": ") {
        seen.headers.insert(name.to_lowercase(), value.into());
    }
    let mut body = vec![0; seen.header("content-length").map_or(0, |length| length.parse().unwrap())];
    socket.read_exact(&mut body).await.ok()?;
    Some(Seen { body: String::from_utf8(body).unwrap(), ..seen })
}
