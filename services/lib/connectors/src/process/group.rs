//! A process group that cannot outlive Trawl.

use std::io;
use std::process::Stdio;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, Command};

/// Waits for the end of a pipe that only Trawl holds, which comes however Trawl ends, and then kills its own group.
/// It ignores the signals with which scripts tidy up after themselves.
const WATCHER: &str = "trap '' HUP INT QUIT TERM; read -r line; kill -s KILL 0";

/// A new process group, all of which is killed when this is dropped.
pub struct Group {
    id: i32,
    /// The group's leader. It is not waited for until this is dropped, so no other group can be given the id.
    _watcher: Child,
}

impl Group {
    pub fn start() -> io::Result<Self> {
        let watcher = Command::new("/bin/sh")
            .args(["-c", WATCHER])
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let id = watcher.id().ok_or(io::ErrorKind::NotFound)? as i32;
        Ok(Self { id, _watcher: watcher })
    }

    pub fn id(&self) -> i32 {
        self.id
    }

    pub fn kill(&self) {
        // It fails only if nothing is left that Trawl may signal.
        let _ = killpg(Pid::from_raw(self.id), Signal::SIGKILL);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}
