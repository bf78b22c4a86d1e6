//! The binary, with a scratch folder and a data directory of its own.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use crate::{read_events, wait_for};

pub struct Trawl {
    binary: PathBuf,
    home: TempDir,
    /// The whole environment of each command.
    pub env: BTreeMap<String, String>,
}

/// How a command ended. `status` is `None` after a signal.
#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        self
    }

    /// Asserts that stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no `{text}` in:\n{}", self.stderr);
        self
    }

    /// Each line of stdout.
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).expect("a line of JSON")).collect()
    }
}

impl Trawl {
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let home = TempDir::with_prefix("trawl-test-").expect("a scratch folder");
        let env = [
            ("PATH", std::env::var("PATH").unwrap_or_default()),
            ("HOME", home.path().display().to_string()),
            ("TRAWL_DATA_DIR", home.path().join("data").display().to_string()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ];
        Self { binary: binary.into(), env: env.map(|(name, value)| (name.to_owned(), value)).into(), home }
    }

    pub fn set_env(&mut self, name: &str, value: impl ToString) {
        self.env.insert(name.to_owned(), value.to_string());
    }

    /// The working directory of each command.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// An absolute path in the scratch folder.
    pub fn path(&self, name: &str) -> String {
        self.home().join(name).display().to_string()
    }

    /// Writes a file in the scratch folder, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.home().join(name);
        fs::create_dir_all(path.parent().expect("a folder"))
            .and_then(|()| fs::write(&path, content))
            .expect("a scratch file");
        self.path(name)
    }

    /// Writes `config.json`, and returns its path.
    pub fn config(&self, objects: &[Value]) -> String {
        self.write("config.json", Value::from(objects).to_string())
    }

    /// The events in the gzip JSON files of a folder in the scratch folder.
    pub fn events(&self, folder: &str) -> Vec<Value> {
        read_events(&self.home().join(folder))
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(args).env_clear().envs(&self.env).current_dir(self.home()).stdin(Stdio::null());
        command
    }

    pub fn call(&self, args: &[&str]) -> Outcome {
        self.call_with_input(args, "")
    }

    pub fn call_with_input(&self, args: &[&str], input: &str) -> Outcome {
        let mut running = Running::start(self.command(args).stdin(Stdio::piped()));
        // A command that has already ended reads nothing.
        let _ = running.child.stdin.take().expect("a pipe").write_all(input.as_bytes());
        running.wait()
    }

    /// Runs the collector among `objects` into the folder `out`.
    pub fn run(&self, objects: &[Value], flags: &[&str]) -> Outcome {
        self.call(&[&["run", &self.config(objects), "--output", "out"], flags].concat())
    }

    pub fn start(&self, args: &[&str]) -> Running {
        Running::start(&mut self.command(args))
    }

    /// Starts `trawl serve` on a free port, or on the last one's, and points later commands at it.
    pub fn serve(&mut self, flags: &[&str]) -> Running {
        let free = || format!("http://127.0.0.1:{}", trawl_testkit::free_port());
        let url = self.env.entry("TRAWL_SERVER".into()).or_insert_with(free).clone();
        self.env.entry("TRAWL_TOKEN".into()).or_insert_with(|| "the-admin-token-of-this-test-only".into());
        let mut server = self.start(&[&["serve", "--listen", url.trim_start_matches("http://")], flags].concat());
        wait_for("the server", || {
            assert!(!server.has_ended(), "the server stopped:\n{}", server.stderr());
            self.call(&["job", "list", "--limit", "1"]).status == Some(0)
        });
        server
    }

    /// Every job, newest first.
    pub fn jobs(&self) -> Vec<Value> {
        self.call(&["job", "list", "--json"]).exits(0).json_lines()
    }
}

/// A process, which is killed when this is dropped.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().expect("a scratch file"));
        let sink = |file: &NamedTempFile| File::options().append(true).open(file).expect("a scratch file");
        let child = command.stdout(sink(&stdout)).stderr(sink(&stderr)).spawn().expect("a program to run");
        Self { child, stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.id() as i32), signal).expect("a child to signal");
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().expect("a child").is_some()
    }

    /// The processor time that it has used. Linux only.
    pub fn cpu_time(&self) -> anyhow::Result<std::time::Duration> {
        const TICK: std::time::Duration = std::time::Duration::from_millis(10);
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.id()))?;
        let ticks = stat.rsplit(") ").take(1).flat_map(str::split_whitespace).skip(11).take(2).map(str::parse::<u32>);
        Ok(TICK * ticks.sum::<Result<_, _>>()?)
    }

    /// The memory that it holds. Linux only.
    pub fn resident_bytes(&self) -> anyhow::Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap_or_default();
        Ok(line.trim_end_matches("kB").trim().parse::<u64>()? << 10)
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).expect("a scratch file")).into_owned()
    }

    /// What it has said so far.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).expect("a scratch file")).into_owned()
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let deadline = std::time::Instant::now() + std::time::Duration::from_secs(180);
        while !self.has_ended() {
            assert!(std::time::Instant::now() < deadline, "the command never ended:\n{}", self.stderr());
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        let status = self.child.wait().expect("a child").code();
        Outcome { status, stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
