//! An HAProxy of a test's own, as a gRPC proxy.

use std::path::Path;

use crate::server::Server;
use crate::tool;

/// Spreads HTTP/2 calls over the backends whose `/readyz` passes, and cuts any stream that is idle for a second.
/// Stopped on drop.
pub struct Haproxy {
    server: Server,
}

impl Haproxy {
    /// `backends` are `host:port`.
    pub fn start(backends: &[String]) -> Self {
        let prepare = |scratch: &Path, port| {
            let server = |(n, address)| format!("  server s{n} {address} proto h2 check check-proto h2 inter 200ms\n");
            let config = format!(
                "global\n  maxconn 200\nlisten api\n  mode http\n  bind 127.0.0.1:{port} proto h2\n  \
                timeout connect 20s\n  timeout check 20s\n  timeout client 60s\n  timeout server 1s\n  \
                option httpchk GET /readyz\n{}",
                String::from_iter(backends.iter().enumerate().map(server))
            );
            std::fs::write(scratch.join("haproxy.cfg"), config).expect("a scratch file");
            let mut command = Server::command(tool("haproxy"), "KILL", scratch);
            command.args(["-db", "-f", "haproxy.cfg"]);
            command
        };
        let is_ready = |server: &Server| std::net::TcpStream::connect(("127.0.0.1", server.port)).is_ok();
        Self { server: Server::start("haproxy", prepare, is_ready) }
    }

    /// Where it listens.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.server.port)
    }
}
