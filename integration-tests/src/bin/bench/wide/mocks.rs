//! Servers on loopback that do as little as they can, so that an unoptimised build of them keeps up.

use std::io::{self, BufRead};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::Uri;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::time::Instant;

const LATENCY: Duration = Duration::from_millis(50);
const READ_BYTES: usize = 256 << 10;
const GRPC_PREFIX_BYTES: usize = 5;

pub struct Mocks {
    runtime: Runtime,
    /// The bodies that the receiver has been sent.
    pub received: Arc<Mutex<Vec<Bytes>>>,
}

impl Mocks {
    pub fn new() -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        Ok(Self { runtime, received: Arc::default() })
    }

    fn listen(&self) -> io::Result<(String, TcpListener)> {
        let listener = self.runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        Ok((format!("http://{}", listener.local_addr()?), listener))
    }

    /// The URL of a receiver that accepts all that any network destination sends. It decompresses nothing.
    pub fn receiver(&self) -> io::Result<String> {
        let ((url, listener), received) = (self.listen()?, self.received.clone());
        let accept = async move |uri: Uri, body: Bytes| {
            let answer = match uri.path() {
                "/services/collector/event" => r#"{"text":"Success","code":0}"#.into(),
                "/_bulk" => {
                    let (mut rest, mut lines) = (&body[..], 0);
                    while rest.skip_until(b'\n').is_ok_and(|bytes| bytes > 0) {
                        lines += 1;
                    }
                    let items = r#",{"create":{"status":201}}"#.repeat(lines / 2);
                    format!(r#"{{"errors":false,"items":[{}]}}"#, &items[1..])
                }
                _ => String::new(),
            };
            received.lock().push(if uri.path().ends_with("/Export") { body.slice(GRPC_PREFIX_BYTES..) } else { body });
            ([("grpc-status", "0")], answer)
        };
        let router = axum::Router::new().fallback(accept).layer(DefaultBodyLimit::disable());
        self.runtime.spawn(async { axum::serve(listener, router).await });
        Ok(url)
    }

    /// The URL of a relay to `port` that lengthens each round trip, and limits no bandwidth.
    pub fn distant(&self, port: u16) -> io::Result<String> {
        let (url, listener) = self.listen()?;
        self.runtime.spawn(async move {
            while let Ok((caller, _)) = listener.accept().await {
                tokio::spawn(relay(caller, port));
            }
        });
        Ok(url)
    }
}

async fn relay(mut caller: TcpStream, port: u16) -> io::Result<()> {
    let mut called = TcpStream::connect(("127.0.0.1", port)).await?;
    caller.set_nodelay(true).and(called.set_nodelay(true))?;
    let ((mut questions, mut to_caller), (answers, mut to_called)) = (caller.split(), called.split());
    let (enter, mut under_way) = tokio::sync::mpsc::unbounded_channel();
    let take = async move {
        let mut buffer = Vec::with_capacity(READ_BYTES);
        while questions.read_buf(&mut buffer).await? > 0 {
            enter.send((Instant::now() + LATENCY, buffer.split_off(0))).map_err(io::Error::other)?;
        }
        Ok(())
    };
    let pass_on = async {
        while let Some((due, bytes)) = under_way.recv().await {
            tokio::time::sleep_until(due).await;
            to_called.write_all(&bytes).await?;
        }
        to_called.shutdown().await
    };
    let mut answers = tokio::io::BufReader::with_capacity(READ_BYTES, answers);
    tokio::try_join!(take, pass_on, tokio::io::copy_buf(&mut answers, &mut to_caller)).map(drop)
}
