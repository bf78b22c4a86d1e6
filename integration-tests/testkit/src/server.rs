//! Runs a server that cannot outlive its test.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::{NamedTempFile, TempDir};

const START_LIMIT: Duration = Duration::from_secs(120);
const START_TRIES: usize = 3;

/// Stops the server when standard input closes, which the kernel does even for a test that is killed.
/// A parent-death signal would not do: it fires when the starting thread ends.
const SUPERVISOR: &str = r#"
signal=$1 scratch=$2
shift 2
exec 3<&0
"$@" 3<&- &
server=$!
{ read -r _ <&3; kill -s "$signal" "$server"; } &
watcher=$!
wait "$server"
kill "$watcher"
[ -e "$scratch/keep" ] || rm -rf "$scratch"
"#;

/// A loopback port that nothing listens on, and that this process has not been given before.
pub fn free_port() -> u16 {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    loop {
        let port = TcpListener::bind("127.0.0.1:0").and_then(|probe| probe.local_addr()).expect("a free port").port();
        if GIVEN.lock().expect("the list of ports").insert(port) {
            return port;
        }
    }
}

/// A running server.
pub(crate) struct Server {
    supervisor: Child,
    command: Command,
    pub scratch: PathBuf,
    pub port: u16,
}

impl Server {
    /// A command that runs `program` with a bare environment until `stop_signal` ends it.
    pub fn command(program: impl AsRef<OsStr>, stop_signal: &str, scratch: &Path) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SUPERVISOR, "supervisor", stop_signal]).arg(scratch).arg(program);
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", scratch).current_dir(scratch);
        // In a group of its own, the supervisor survives a Ctrl-C for long enough to clean up.
        command.process_group(0);
        command
    }

    /// Starts what `prepare` gives for a scratch folder and a port, and waits until it is `ready`.
    pub fn start(name: &str, prepare: impl Fn(&Path, u16) -> Command, ready: impl Fn(&Server) -> bool) -> Server {
        let mut output = String::new();
        // Another process can take the port between its choice and the server's start.
        for _ in 0..START_TRIES {
            let scratch = TempDir::with_prefix(format!("trawl-{name}-")).expect("a scratch folder");
            let log = NamedTempFile::new().expect("a log file");
            let sink = || log.as_file().try_clone().expect("the log file");
            let port = free_port();
            let mut command = prepare(scratch.path(), port);
            let supervisor = command.stdin(Stdio::piped()).stdout(sink()).stderr(sink()).spawn().expect("a shell");
            let mut server = Server { supervisor, command, scratch: scratch.keep(), port };
            if server.becomes(&ready) {
                return server;
            }
            output = fs::read_to_string(log.path()).unwrap_or_default();
        }
        panic!("{name} did not start:\n{output}")
    }

    fn becomes(&mut self, ready: impl Fn(&Server) -> bool) -> bool {
        let deadline = Instant::now() + START_LIMIT;
        while Instant::now() < deadline && matches!(self.supervisor.try_wait(), Ok(None)) {
            if ready(self) {
                return true;
            }
            sleep(Duration::from_millis(20));
        }
        false
    }

    /// Stops the server as abruptly as a drop does, and keeps its files.
    pub fn crash(&mut self) {
        fs::write(self.scratch.join("keep"), "").expect("a scratch file");
        self.supervisor.wait().expect("the supervisor");
    }

    /// Starts it again after a crash. A connection of another process may hold its port for a while.
    pub fn recover(&mut self, ready: impl Fn(&Server) -> bool) {
        let deadline = Instant::now() + START_LIMIT;
        loop {
            self.supervisor = self.command.spawn().expect("a shell");
            if self.becomes(&ready) {
                return fs::remove_file(self.scratch.join("keep")).expect("a scratch file");
            }
            assert!(Instant::now() < deadline, "the server in {} did not start again", self.scratch.display());
            sleep(Duration::from_millis(200));
        }
    }

    /// Whether an HTTP GET is answered with 200.
    pub fn answers(&self, path: &str) -> bool {
        let ask = || {
            let mut socket = TcpStream::connect(("127.0.0.1", self.port))?;
            socket.set_read_timeout(Some(Duration::from_secs(5)))?;
            socket.write_all(format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n").as_bytes())?;
            BufReader::new(socket).lines().next().transpose()
        };
        ask().ok().flatten().is_some_and(|status| status.contains(" 200 "))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes the supervisor's standard input first.
        let _ = self.supervisor.wait();
        let _ = fs::remove_dir_all(&self.scratch);
    }
}
