//! A cluster of real processes on etcd and Postgres, and the ways to hurt it.
//!
//! A process goes by a name such as `executor-2`, whose first word gives its role.

mod fault;
mod network;

use std::collections::BTreeMap;
use std::time::Duration;

pub use fault::{Fault, PROCESSES};
pub use network::ANYONE;
use network::Network;
use nix::sys::signal::Signal;
use serde_json::Value;
use trawl_testkit::{Etcd, Postgres};

use crate::{Outcome, Running, Trawl, wait_for};

pub const LEASE_TTL: Duration = Duration::from_secs(2);
pub const CLUSTER_TOKEN: &str = "the-cluster-token-of-this-test-only";
/// The names of the two servers, in cuts.
pub const ETCD: &str = "etcd";
pub const POSTGRES: &str = "postgres";

struct Process {
    running: Running,
    /// Known once it listens: its member's id, and its own address.
    listening: Option<(String, String)>,
    is_frozen: bool,
}

pub struct Cluster {
    processes: BTreeMap<String, Process>,
    /// The name and log of each process that has ended.
    ended: Vec<(String, String)>,
    /// `None` if the processes call one another directly, and cannot be cut apart.
    network: Option<Network>,
    pub etcd: Etcd,
    pub postgres: Postgres,
    pub trawl: Trawl,
}

impl Cluster {
    /// No processes yet, and a network that can be cut.
    pub fn new(trawl: Trawl) -> Self {
        Self::on(trawl, Postgres::start, Some(Network::new()))
    }

    /// No processes yet, no proxies, and a Postgres that waits for the disk.
    pub fn for_measuring(trawl: Trawl) -> Self {
        Self::on(trawl, Postgres::durable, None)
    }

    fn on(mut trawl: Trawl, postgres: fn() -> Postgres, mut network: Option<Network>) -> Self {
        let postgres = std::thread::spawn(postgres);
        let (etcd, postgres) = (Etcd::start(), postgres.join().expect("Postgres"));
        let [at_etcd, at_postgres] = [(ETCD, etcd.port()), (POSTGRES, postgres.port())].map(|(name, port)| {
            network.iter().for_each(|network| network.listens(name, Some(port)));
            network.as_mut().map_or(format!("127.0.0.1:{port}"), |network| network.address(name))
        });
        trawl.set_env("TRAWL_ETCD", format!("http://{at_etcd}"));
        trawl.set_env("TRAWL_DATABASE_URL", format!("postgres://postgres@{at_postgres}/postgres"));
        trawl.set_env("TRAWL_ARTIFACT_URL", trawl.path("artifacts"));
        trawl.env.entry("TRAWL_LEASE_TTL".into()).or_insert(LEASE_TTL.as_secs().to_string());
        trawl.set_env("TRAWL_TOKEN", "the-admin-token-of-this-test-only");
        trawl.set_env("TRAWL_CLUSTER_TOKEN", CLUSTER_TOKEN);
        trawl.set_env("TRAWL_SECRET_KEY", "the-secret-key-of-this-test-only");
        Self { processes: BTreeMap::new(), ended: Vec::new(), network, etcd, postgres, trawl }
    }

    /// Starts processes, and waits until they listen.
    pub fn start(&mut self, names: &[&str]) {
        names.iter().for_each(|name| self.spawn(name, &[]));
        self.await_listeners();
    }

    /// Starts a process, with more in its environment.
    pub fn spawn(&mut self, name: &str, env: &[(&str, &str)]) {
        let roles: &[&str] = match name.split('-').next().unwrap_or(name) {
            "store" => &["state-store"],
            "coordinator" => &["job-coordinator"],
            "executor" => &["task-executor"],
            "all" => &[],
            role => &[role],
        };
        let mut command = self.trawl.command(&[&["serve", "--listen", "127.0.0.1:0"], roles].concat());
        command.env("TRAWL_DATA_DIR", self.trawl.path(&format!("data/{name}"))).envs(env.iter().copied());
        command.envs(self.network.as_mut().map(|network| ("TRAWL_ADVERTISE", network.address(name))));
        let running = Running::start(&mut command);
        self.network.iter().for_each(|network| network.calls(name, running.id()));
        self.processes.insert(name.to_owned(), Process { running, listening: None, is_frozen: false });
    }

    pub fn await_listeners(&mut self) {
        wait_for("the processes to listen", || self.look());
    }

    /// Connects the proxies of the processes that have come to listen, and returns whether all have.
    /// A process that has ended by itself fails the test.
    pub fn look(&mut self) -> bool {
        for (name, process) in &mut self.processes {
            assert!(!process.running.has_ended(), "{name} has stopped:\n{}", process.running.stderr());
            if process.listening.is_none()
                && let Some((before, after)) = process.running.stderr().split_once(" is listening on ")
                && let Some(((_, id), (address, _))) = before.rsplit_once(' ').zip(after.split_once(','))
            {
                let port = address.rsplit(':').next().and_then(|port| port.parse().ok());
                self.network.iter().for_each(|network| network.listens(name, port));
                process.listening = Some((id.to_owned(), format!("http://{address}")));
            }
        }
        self.processes.values().all(|process| process.listening.is_some())
    }

    pub fn kill(&mut self, name: &str) {
        self.end(name, Signal::SIGKILL);
    }

    /// Sends SIGTERM, and waits for a clean exit.
    pub fn terminate(&mut self, name: &str) {
        assert_eq!(self.end(name, Signal::SIGTERM), Some(0), "{name} did not stop cleanly");
    }

    fn end(&mut self, name: &str, signal: Signal) -> Option<i32> {
        let process = self.processes.remove(name).expect("a running process");
        process.running.signal(signal);
        let outcome = process.running.wait();
        self.network.iter().for_each(|network| network.listens(name, None));
        self.ended.push((name.to_owned(), outcome.stderr));
        outcome.status
    }

    pub fn freeze(&mut self, name: &str) {
        self.set_frozen(name, true);
    }

    pub fn thaw(&mut self, name: &str) {
        self.set_frozen(name, false);
    }

    fn set_frozen(&mut self, name: &str, is_frozen: bool) {
        let process = self.processes.get_mut(name).expect("a running process");
        process.running.signal(if is_frozen { Signal::SIGSTOP } else { Signal::SIGCONT });
        process.is_frozen = is_frozen;
    }

    /// Holds up all traffic between two processes or servers. Either may be [`ANYONE`].
    pub fn cut(&self, one: &str, other: &str) {
        self.network.as_ref().expect("a network").cut(one, other);
    }

    pub fn mend(&self, one: &str, other: &str) {
        self.network.as_ref().expect("a network").mend(one, other);
    }

    pub fn process(&self, name: &str) -> &Running {
        &self.processes[name].running
    }

    /// Its id among the members.
    pub fn id(&self, name: &str) -> String {
        self.processes[name].listening.clone().expect("a process that listens").0
    }

    /// Its own address, past any cut.
    pub fn url(&self, name: &str) -> Option<String> {
        self.processes.get(name).filter(|process| !process.is_frozen)?.listening.clone().map(|(_, url)| url)
    }

    /// The name of a running member.
    pub fn name_of(&self, id: &Value) -> Option<String> {
        let has_it = |process: &Process| process.listening.as_ref().is_some_and(|(own, _)| id == own);
        self.processes.iter().find(|(_, process)| has_it(process)).map(|(name, _)| name.clone())
    }

    pub fn log(&self, name: &str) -> String {
        self.process(name).stderr()
    }

    /// The lines of every process that has run, in order of time.
    pub fn logs(&self) -> Vec<String> {
        let running = self.processes.iter().map(|(name, process)| (name.clone(), process.running.stderr()));
        let label = |(name, log): (String, String)| Vec::from_iter(log.lines().map(|line| format!("{line}  [{name}]")));
        let mut lines: Vec<_> = self.ended.iter().cloned().chain(running).flat_map(label).collect();
        lines.sort();
        lines
    }

    /// Starts a command against one process.
    pub fn begin(&self, at: &str, args: &[&str]) -> Running {
        self.trawl.start(&[&["--server", &self.url(at).expect("a process that listens")], args].concat())
    }

    /// Sends a command to one process.
    pub fn call(&self, at: &str, args: &[&str]) -> Outcome {
        self.begin(at, args).wait()
    }

    /// Repeats a command until it succeeds: on a busy machine, any lease may lapse for a moment.
    pub fn insist(&self, at: &str, args: &[&str]) -> Outcome {
        let mut outcome = None;
        wait_for(&format!("`{}` to succeed", args.join(" ")), || {
            let latest = outcome.insert(self.call(at, args));
            assert_ne!(latest.status, Some(2), "{}", latest.stderr);
            latest.status == Some(0)
        });
        outcome.expect("an outcome")
    }

    /// Waits until `find` finds something in `trawl status`, as one process has it.
    #[track_caller]
    pub fn await_status<T>(&self, at: &str, what: &str, mut find: impl FnMut(&Value) -> Option<T>) -> T {
        let mut found = None;
        wait_for(what, || {
            found = self.call(at, &["status", "--json"]).json_lines().first().and_then(&mut find);
            found.is_some()
        });
        found.expect("a finding")
    }

    /// Waits until a process whose name passes `test` orchestrates the default group, and has `executors` connected.
    #[track_caller]
    pub fn await_orchestrator(&self, at: &str, executors: usize, test: impl Fn(&str) -> bool) -> String {
        self.await_status(at, "an orchestrator", |status| {
            let group = status["groups"].as_array()?.iter().find(|group| group["name"] == "default")?;
            let connected =
                group["executors"].as_array()?.iter().filter(|executor| !executor["tasks"].is_null()).count();
            let is_settled = connected == executors && group["captain"] != group["leaderAbsence"].is_null();
            self.name_of(&group["orchestrator"]).filter(|name| is_settled && test(name))
        })
    }
}

/// The processes' logs go to the file that `CLUSTER_LOG` names, or else to a failed test's output.
impl Drop for Cluster {
    fn drop(&mut self) {
        if let Some(path) = std::env::var_os("CLUSTER_LOG") {
            let _ = std::fs::write(path, self.logs().join("\n"));
        } else if std::thread::panicking() {
            let lines = self.logs();
            eprintln!("{}", lines[lines.len().saturating_sub(400)..].join("\n"));
        }
    }
}
