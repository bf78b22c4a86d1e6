//! The connections of a server's port: TLS, HTTP/1.1 and HTTP/2, keep-alives, and the access log.

use std::net::SocketAddr;
use std::pin::pin;
use std::time::{Duration, Instant};

use http::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic::Status;
use tonic::body::Body;
use tower::{BoxError, service_fn};
use trawl_runtime::auth::is_public;
use trawl_runtime::telemetry::Span;
use trawl_runtime::{Channel, Tls};

/// Closes the connections of callers that have vanished.
const KEEP_ALIVE: Duration = Duration::from_secs(60);
/// For a caller's first byte, and its TLS handshake.
const GREETING: Duration = Duration::from_secs(30);
/// For the last answers to be written. Open streams outlast any wait.
const LAST_WORDS: Duration = Duration::from_millis(100);
/// The first byte of every TLS connection, and of no HTTP request.
const TLS_HANDSHAKE: u8 = 22;
const MAX_LOGGED_PATH: usize = 300;

/// Cheap to clone.
#[derive(Clone)]
pub struct Port {
    tls: Tls,
    all: Channel,
    /// What a TLS port offers in plain text. A kubelet has no certificate, and its gRPC probe no TLS.
    probes: Channel,
    closing: CancellationToken,
    connections: TaskTracker,
}

impl Port {
    pub fn new(tls: Tls, all: Channel, probes: Channel) -> Self {
        Self { tls, all, probes, closing: CancellationToken::new(), connections: TaskTracker::new() }
    }

    /// Serves `socket` until [`close`](Self::close).
    pub fn open(&self, socket: TcpListener) {
        let port = self.clone();
        tokio::spawn(self.closing.clone().run_until_cancelled_owned(async move {
            loop {
                match socket.accept().await {
                    Ok((stream, peer)) => drop(port.connections.spawn(port.clone().attend(stream, peer))),
                    // Most likely there is no file descriptor to spare, until a connection closes.
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        tokio::time::sleep(Duration::from_millis(200)).await;
                    }
                }
            }
        }));
    }

    /// Tells each caller to go elsewhere.
    pub async fn close(&self) {
        self.closing.cancel();
        self.connections.close();
        let _ = timeout(LAST_WORDS, self.connections.wait()).await;
    }

    async fn attend(self, stream: TcpStream, peer: SocketAddr) {
        let greeting = async {
            stream.set_nodelay(true)?;
            let mut first = [0];
            stream.peek(&mut first).await?;
            Ok::<_, BoxError>(match self.tls.acceptor()? {
                Some(tls) if first == [TLS_HANDSHAKE] => (Either::Right(tls.accept(stream).await?), &self.all),
                Some(_) => (Either::Left(stream), &self.probes),
                None => (Either::Left(stream), &self.all),
            })
        };
        let (stream, service) = match timeout(GREETING, greeting).await {
            Ok(Ok((stream, service))) => (stream, service.clone()),
            Ok(Err(error)) => return tracing::info!(target: "Access", %peer, "no connection: {error}"),
            Err(_) => return,
        };
        let service = service_fn(move |request: Request<_>| answer(service.clone(), peer, request.map(Body::new)));
        let mut builder = Builder::new(TokioExecutor::new());
        builder.http1().timer(TokioTimer::new());
        builder
            .http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(KEEP_ALIVE)
            .keep_alive_timeout(KEEP_ALIVE)
            // Another process sends all its calls and streams over one connection.
            .max_concurrent_streams(None);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service)));
        if self.closing.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
}

/// The access log leaves out the query and the headers, which may hold a credential.
async fn answer(service: Channel, peer: SocketAddr, request: Request<Body>) -> Result<Response<Body>, !> {
    let (began, sender) = (Instant::now(), Span::of_sender(request.headers()));
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let response = service.send(request).await;

    let path = &uri.path()[..uri.path().floor_char_boundary(MAX_LOGGED_PATH)];
    let (status, ms) = (response.status().as_u16(), began.elapsed().as_millis() as u64);
    let code = Status::from_header_map(response.headers()).map(|status| tracing::field::debug(status.code()));
    let is_routine = ["/trawl.", "/grpc.", "/livez", "/readyz", "/metrics"].iter().any(|start| path.starts_with(start));
    let _trace = sender.enter();
    if is_routine && !is_public(path) {
        tracing::debug!(target: "Access", %peer, status, code, ms, "{method} {path}");
    } else {
        tracing::info!(target: "Access", %peer, status, code, ms, "{method} {path}");
    }
    Ok(response)
}
