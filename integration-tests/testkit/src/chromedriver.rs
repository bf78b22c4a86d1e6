//! A ChromeDriver of a test's own, and the headless Chromium that it starts.

use std::net::TcpStream;
use std::path::{Path, PathBuf};

use crate::server::Server;
use crate::tool;

/// A WebDriver server. Stopped on drop.
pub struct ChromeDriver {
    server: Server,
}

impl ChromeDriver {
    /// Starts a driver and waits until it takes connections.
    pub fn start() -> Self {
        let prepare = |scratch: &Path, port| {
            let mut command = Server::command(tool("chromedriver"), "TERM", scratch);
            command.arg(format!("--port={port}")).env("TMPDIR", scratch);
            command
        };
        let is_ready = |server: &Server| TcpStream::connect(("127.0.0.1", server.port)).is_ok();
        Self { server: Server::start("chromedriver", prepare, is_ready) }
    }

    /// The driver's URL.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.server.port)
    }

    /// The browser to drive.
    pub fn browser(&self) -> PathBuf {
        tool("chromium")
    }

    /// The browser's arguments: no window, a new profile, and no traffic of its own.
    pub fn browser_args(&self) -> Vec<String> {
        let always = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--window-size=1280,900",
            // The browser ends when this pipe closes, so it cannot outlive the driver.
            "--remote-debugging-pipe",
        ];
        // Chromium refuses to start as root with its sandbox on.
        let as_root = nix::unistd::geteuid().is_root().then_some("--no-sandbox");
        let profile = format!("--user-data-dir={}", self.server.scratch.join("profile").display());
        always.into_iter().chain(as_root).map(String::from).chain([profile]).collect()
    }
}
