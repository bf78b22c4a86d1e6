//! Runs the programs that a configuration names: collector scripts and [custom commands](CustomCommand).
//!
//! Each runs in a process [`group`] of its own, with a clean environment. Its [`stderr`] goes to the task's log, and
//! its stdout to a [`Sink`], such as a [`live`] body.

mod custom_command;
mod group;
pub(crate) mod live;
mod stderr;

use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
pub use custom_command::{CustomCommand, Output, Passage};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::mpsc;

use self::group::Group;
use self::stderr::Stderr;
use crate::{Failure, Fault, Log, SourceContext};

/// All that a program inherits. Any other variable could hold a credential: Trawl's, a cloud's or a proxy's.
const INHERITED: [&str; 8] = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"];
/// What a pipe holds.
const PIECE_BYTES: usize = 64 << 10;
/// Only a process that has left the group can hold stderr open for this long.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Takes what a program prints.
#[async_trait]
pub(crate) trait Sink: Send {
    async fn take(&mut self, piece: Bytes) -> Result<(), Failure>;
}

/// A program's stdin, which ends with the channel. An error ends the program.
pub(crate) type Input = mpsc::Receiver<Result<Bytes, Failure>>;

/// Refuses `what` unless the executor's operator allows programs.
pub(crate) fn check_allowed(context: &SourceContext, what: &str) -> Result<(), Failure> {
    let refusal = || format!("{what} runs a program, which a server does only if it was started with --allow-scripts");
    context.policy.allow_scripts.ok_or_else(|| Failure::new(Fault::Halt, refusal()))
}

/// One run of a program.
pub(crate) struct Program<'a> {
    /// What messages call it.
    pub name: &'a str,
    pub path: &'a str,
    pub args: Vec<&'a str>,
    pub env: Vec<(String, String)>,
    /// What an exit status other than 0 counts as.
    pub fault: Fault,
    pub context: &'a SourceContext,
    pub log: &'a dyn Log,
}

impl Program<'_> {
    /// Runs until the program has exited and its stdout is closed. Dropping the future kills all that it started.
    pub async fn run(&self, input: Option<Input>, sink: &mut dyn Sink) -> Result<(), Failure> {
        let Self { name, path, .. } = self;
        let group = Group::start()
            .map_err(|error| Failure::transient(format!("cannot start /bin/sh to watch over {name}: {error}")))?;
        let mut child = Command::new(path)
            .args(&self.args)
            .env_clear()
            .envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            .envs(self.env.iter().cloned())
            .process_group(group.id())
            .stdin(if input.is_some() { Stdio::piped() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| Failure::transient(format!("cannot start `{path}` for {name}: {error}")))?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());

        let mut said = Stderr::new(name, &self.context.redactor, self.log);
        let status = {
            let exit = async {
                let status = child.wait().await.map_err(Failure::from_io)?;
                // After a success, what was started in the background may still have lines to print.
                if !status.success() {
                    group.kill();
                }
                Ok(status)
            };
            let work = async { tokio::try_join!(exit, write(input, stdin), read(stdout, sink)) };
            let (mut work, mut listening) = (std::pin::pin!(work), std::pin::pin!(said.listen(stderr)));
            let (status, (), ()) = tokio::select! {
                () = &mut listening => work.await,
                done = &mut work => {
                    group.kill();
                    let _ = tokio::time::timeout(LAST_WORDS, listening).await;
                    done
                }
            }?;
            status
        };
        let last_lines = said.finish();
        match status.code() {
            Some(0) => Ok(()),
            Some(code) => Err(Failure::new(self.fault, format!("{name} exited with status {code}{last_lines}"))),
            None => Err(Failure::transient(format!("{name} was ended by {status}{last_lines}"))),
        }
    }
}

/// Takes the whole input even from a program that wants only its start, so that a fault in the rest is seen.
async fn write(input: Option<Input>, mut stdin: Option<ChildStdin>) -> Result<(), Failure> {
    let Some(mut input) = input else { return Ok(()) };
    while let Some(piece) = input.recv().await.transpose()? {
        if let Some(pipe) = &mut stdin
            && pipe.write_all(&piece).await.is_err()
        {
            stdin = None;
        }
    }
    Ok(())
}

async fn read(stdout: Option<ChildStdout>, sink: &mut dyn Sink) -> Result<(), Failure> {
    let Some(mut stdout) = stdout else { return Ok(()) };
    let mut buffer = BytesMut::new();
    loop {
        // Small pieces share a buffer, rather than each holding a large one.
        if buffer.capacity() == 0 {
            buffer.reserve(PIECE_BYTES);
        }
        if stdout.read_buf(&mut buffer).await.map_err(Failure::from_io)? == 0 {
            return Ok(());
        }
        sink.take(buffer.split().freeze()).await?;
    }
}
