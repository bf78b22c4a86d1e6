//! A MariaDB server of a test's own.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::server::Server;
use crate::tools;

const SMALL_AND_QUICK: [&str; 4] = [
    "--innodb-buffer-pool-size=16M",
    "--innodb-log-file-size=8M",
    "--innodb-flush-log-at-trx-commit=0",
    "--debug-no-sync",
];

/// An empty MariaDB whose `root` has no password. Stopped on drop.
pub struct MariaDb {
    server: Server,
}

impl MariaDb {
    /// Starts a server and waits until it takes connections.
    pub fn start() -> Self {
        Self { server: Server::start("mariadb", prepare, is_ready) }
    }

    /// The URL of `root`, with no database.
    pub fn url(&self) -> String {
        format!("mysql://root@127.0.0.1:{}", self.server.port)
    }
}

fn prepare(scratch: &Path, port: u16) -> Command {
    let at = |option: &str, name: &str| format!("--{option}={}", scratch.join(name).display());
    let mut shared = vec!["--no-defaults".to_owned(), at("datadir", "data"), at("tmpdir", "")];
    shared.extend(SMALL_AND_QUICK.map(String::from));
    // It refuses to run as root unless told to.
    shared.extend(nix::unistd::Uid::effective().is_root().then(|| "--user=root".into()));
    let install = Command::new(tools::tool("mariadb-install-db"))
        .args(&shared)
        .args(["--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"])
        .output()
        .expect("mariadb-install-db runs");
    assert!(install.status.success(), "mariadb-install-db failed:\n{install:?}");

    let mut command = Server::command(tools::tool("mariadbd"), "KILL", scratch);
    command.args(shared).args(["--bind-address=127.0.0.1", &format!("--port={port}"), "--skip-name-resolve"]);
    command.args([at("socket", "socket"), at("log-error", "errors.log"), "--character-set-server=utf8mb4".into()]);
    command
}

fn is_ready(server: &Server) -> bool {
    fs::read_to_string(server.scratch.join("errors.log")).is_ok_and(|log| log.contains("ready for connections"))
}
