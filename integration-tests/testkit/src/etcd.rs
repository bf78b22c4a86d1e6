//! An etcd of a test's own.

use std::path::Path;
use std::process::Command;

use crate::server::Server;
use crate::{Certificate, free_port, tool};

/// An empty etcd of one member, which grants leases from a second up. Stopped on drop.
pub struct Etcd {
    server: Server,
}

impl Etcd {
    /// Starts a server and waits until it has elected itself.
    pub fn start() -> Self {
        Self { server: Server::start("etcd", |scratch, port| prepare(scratch, port, ""), is_ready) }
    }

    /// A server with a second URL, which is returned, for clients with a certificate from the same authority.
    pub fn with_tls(certificate: &Certificate) -> (Self, String) {
        let url = std::cell::RefCell::new(String::new());
        let secured = |scratch: &Path, port| {
            url.replace(format!("https://127.0.0.1:{}", free_port()));
            let mut command = prepare(scratch, port, &format!(",{}", url.borrow()));
            command.args(["--cert-file", &certificate.chain, "--key-file", &certificate.key]);
            command.args(["--client-cert-auth", "--trusted-ca-file", &certificate.authority]);
            command
        };
        (Self { server: Server::start("etcd", secured, is_ready) }, url.take())
    }

    /// The clients' port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.server.port
    }

    /// Kills it, and keeps its data.
    pub fn crash(&mut self) {
        self.server.crash();
    }

    /// Starts it again on the same port.
    pub fn recover(&mut self) {
        self.server.recover(is_ready);
    }
}

fn prepare(scratch: &Path, port: u16, more_urls: &str) -> Command {
    let [clients, peers] = [port, free_port()].map(|port| format!("http://127.0.0.1:{port}"));
    let mut command = Server::command(tool("etcd"), "KILL", scratch);
    command.args([
        "--data-dir",
        "data",
        "--listen-client-urls",
        &format!("{clients}{more_urls}"),
        "--advertise-client-urls",
        &clients,
    ]);
    command.args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers]);
    command.args(["--initial-cluster", &format!("default={peers}")]);
    command.args(["--heartbeat-interval", "50", "--election-timeout", "500"]);
    command
}

fn is_ready(server: &Server) -> bool {
    server.answers("/health")
}
