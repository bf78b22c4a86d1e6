//! Servers on loopback that do as little as they can, so that an unoptimised build of them keeps up.

use std::io::{self, BufRead, Write};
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

    fn listen(&self) -> io::Result<(u16, TcpListener)> {
        let listener = self.runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        Ok((listener.local_addr()?.port(), listener))
    }

    /// The URL of a receiver that accepts all that any network destination sends. It decompresses nothing.
    pub fn receiver(&self) -> io::Result<String> {
        let ((port, listener), received) = (self.listen()?, self.received.clone());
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
        Ok(format!("http://127.0.0.1:{port}"))
    }

    /// The port of a relay to `port` that lengthens each round trip, and limits no bandwidth.
    pub fn distant(&self, port: u16) -> io::Result<u16> {
        let (own, listener) = self.listen()?;
        self.runtime.spawn(async move {
            while let Ok((caller, _)) = listener.accept().await {
                tokio::spawn(relay(caller, port));
            }
        });
        Ok(own)
    }
}

/// The port of an S3 bucket in whose folder `N/` there are N objects with this content.
pub fn bucket(content: String) -> io::Result<u16> {
    let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    std::thread::spawn(move || {
        for (socket, content) in listener.incoming().flatten().zip(std::iter::repeat(content)) {
            std::thread::spawn(move || serve_objects(&socket, &content));
        }
    });
    Ok(port)
}

fn serve_objects(mut socket: &std::net::TcpStream, content: &str) -> io::Result<()> {
    const PAGE: usize = 1000;
    const ETAG: &str = "\"0\"";
    let mut lines = io::BufReader::new(socket).lines().map_while(Result::ok);
    while let Some(request) = lines.next() {
        lines.find(String::is_empty);
        let number = |name| request.split_once(name)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
        let body = if request.starts_with("HEAD") {
            String::new()
        } else if let Some(count) = number("prefix=") {
            let (first, size): (usize, _) = (number("continuation-token=").unwrap_or(0), content.len());
            let entry =
                |n| format!("<Contents><Key>{count}/{n}</Key><ETag>{ETAG}</ETag><Size>{size}</Size></Contents>");
            let (entries, next) = (String::from_iter((first..count).take(PAGE).map(entry)), first + PAGE);
            let more = format!("<IsTruncated>true</IsTruncated><NextContinuationToken>{next}</NextContinuationToken>");
            format!("<ListBucketResult>{entries}{}</ListBucketResult>", if next < count { &more } else { "" })
        } else {
            content.into()
        };
        let answer = format!("HTTP/1.1 200 OK\r\nETag: {ETAG}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        socket.write_all(answer.as_bytes())?;
    }
    Ok(())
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
