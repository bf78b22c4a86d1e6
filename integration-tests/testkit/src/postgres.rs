//! A Postgres server of a test's own.

use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::unistd::Uid;

use crate::server::Server;
use crate::{Certificate, tools};

/// The user and group id of `nobody`. Postgres refuses to run as root.
const NOBODY: u32 = 65534;

/// An empty Postgres that trusts every local connection. Stopped on drop.
pub struct Postgres {
    server: Server,
}

impl Postgres {
    /// Starts a server and waits until it takes connections.
    pub fn start() -> Self {
        Self::with_settings(&["--fsync=off", "--shared_buffers=32MB"])
    }

    /// A server whose commits wait for the disk, for benchmarks.
    pub fn durable() -> Self {
        Self::with_settings(&[])
    }

    /// A server that takes only TLS connections, from clients with a certificate from the same authority.
    pub fn with_tls(certificate: &Certificate) -> Self {
        let programs = programs();
        let secured = |scratch: &Path, port| {
            let command = prepare(&programs, scratch, port, &["--fsync=off", "--ssl=on", "--ssl_ca_file=root.crt"]);
            let (data, Certificate { chain, key, authority }) = (scratch.join("data"), certificate);
            for (file, name) in [(chain, "server.crt"), (key, "server.key"), (authority, "root.crt")] {
                let (copy, owner) = (data.join(name), Uid::effective().is_root().then_some(NOBODY));
                fs::copy(file, &copy).and_then(|_| chown(copy, owner, owner)).expect("a scratch file");
            }
            let rule = "hostssl all all 127.0.0.1/32 trust clientcert=verify-ca\n";
            fs::write(data.join("pg_hba.conf"), rule).expect("a scratch file");
            command
        };
        Self { server: Server::start("postgres", secured, is_ready) }
    }

    fn with_settings(settings: &[&str]) -> Self {
        let programs = programs();
        Self {
            server: Server::start("postgres", |scratch, port| prepare(&programs, scratch, port, settings), is_ready),
        }
    }

    /// One of the programs that come with the server, such as `psql`. They need not be on `PATH`.
    pub fn program(name: &str) -> PathBuf {
        programs().join(name)
    }

    /// The port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.server.port
    }

    /// Stops it with no checkpoint, and keeps its data.
    pub fn crash(&mut self) {
        self.server.crash();
    }

    /// Starts it again on the same port.
    pub fn recover(&mut self) {
        self.server.recover(is_ready);
    }

    /// The superuser's URL for the database `postgres`.
    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.server.port)
    }
}

fn unprivileged(mut command: Command) -> Command {
    if Uid::effective().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

/// The first installation that can be run: one under root's home is out of the unprivileged user's reach.
fn programs() -> PathBuf {
    let runs = |program: &PathBuf| {
        let version = unprivileged(Command::new(program)).arg("--version").current_dir("/").output();
        version.is_ok_and(|output| output.status.success())
    };
    let mut program = tools::installed("postgres")
        .filter_map(|link| link.canonicalize().ok())
        .find(runs)
        .unwrap_or_else(|| tools::missing("a Postgres that a user other than root can run"));
    program.pop();
    program
}

fn prepare(programs: &Path, scratch: &Path, port: u16, settings: &[&str]) -> Command {
    if Uid::effective().is_root() {
        chown(scratch, Some(NOBODY), Some(NOBODY)).expect("the scratch folder changes owner");
    }
    let initdb = unprivileged(Command::new(programs.join("initdb")))
        .args(["--pgdata=data", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"])
        .env("TZ", "UTC")
        .current_dir(scratch)
        .output()
        .expect("initdb runs");
    assert!(initdb.status.success(), "initdb failed:\n{}", String::from_utf8_lossy(&initdb.stderr));

    let mut command = unprivileged(Server::command(programs.join("postgres"), "QUIT", scratch));
    command.args(["-D", "data", "-h", "127.0.0.1", "-p", &port.to_string()]).env("LC_ALL", "C");
    command.args(["--unix_socket_directories=", "--max_connections=200"]).args(settings);
    command
}

fn is_ready(server: &Server) -> bool {
    let status = fs::read_to_string(server.scratch.join("data/postmaster.pid"));
    status.is_ok_and(|status| status.lines().any(|line| line.trim() == "ready"))
}

#[cfg(test)]
mod tests {
    use std::net::TcpStream;

    use super::*;

    #[test]
    fn answers_queries_until_dropped_and_leaves_nothing() {
        let postgres = std::thread::spawn(Postgres::start).join().unwrap();
        let answer = Command::new(Postgres::program("psql")).args(["-XAtc", "select 6 * 7", &postgres.url()]).output();
        assert_eq!(answer.unwrap().stdout, b"42\n");
        let (port, scratch) = (postgres.server.port, postgres.server.scratch.clone());
        drop(postgres);
        assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
        assert!(!scratch.exists());
    }
}
