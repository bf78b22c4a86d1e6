//! A program's stderr: its first lines go to the task's log as they come, and its last ones explain a failure.

use std::collections::VecDeque;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use trawl_model::Redactor;

use crate::Log;
use crate::http::say;

const FIRST_LINES: usize = 1000;
const LAST_LINES: usize = 5;
const LOGGED_BYTES: usize = 2000;
const QUOTED_BYTES: usize = 300;
/// How much of a line is cleaned, so that a secret which straddles the end of what is shown is still recognised.
const CLEANED_BYTES: u64 = 64 << 10;

pub struct Stderr<'a> {
    program: &'a str,
    redactor: &'a Redactor,
    log: &'a dyn Log,
    lines: usize,
    last: VecDeque<Vec<u8>>,
}

impl<'a> Stderr<'a> {
    pub fn new(program: &'a str, redactor: &'a Redactor, log: &'a dyn Log) -> Self {
        Self { program, redactor, log, lines: 0, last: VecDeque::new() }
    }

    /// Reads to the end.
    pub async fn listen(&mut self, stderr: Option<impl AsyncRead + Unpin>) {
        let Some(mut stderr) = stderr.map(BufReader::new) else { return };
        let (mut line, mut starts_line) = (Vec::new(), true);
        while let Ok(1..) = (&mut stderr).take(CLEANED_BYTES).read_until(b'\n', &mut line).await {
            let is_start = std::mem::replace(&mut starts_line, line.ends_with(b"\n"));
            if is_start && !line.trim_ascii().is_empty() {
                self.hear(std::mem::take(&mut line));
            }
            line.clear();
        }
    }

    fn hear(&mut self, line: Vec<u8>) {
        self.lines += 1;
        if self.lines <= FIRST_LINES {
            self.write(&line);
        }
        if self.last.len() == LAST_LINES {
            self.last.pop_front();
        }
        self.last.push_back(line);
    }

    fn write(&self, line: &[u8]) {
        say!(self.log, Info, "{} says: {}", self.program, self.shown(line, LOGGED_BYTES));
    }

    fn shown(&self, line: &[u8], limit: usize) -> String {
        let text = self.redactor.clean(String::from_utf8_lossy(line).trim());
        text[..text.floor_char_boundary(limit)].replace(char::is_control, " ")
    }

    /// Logs the last lines if they were left out, and returns them as the end of a message.
    pub fn finish(self) -> String {
        let unlogged = self.lines.saturating_sub(FIRST_LINES);
        if unlogged > LAST_LINES {
            say!(self.log, Info, "{} lines of stderr are left out", unlogged - LAST_LINES);
        }
        self.last.iter().skip(self.last.len().saturating_sub(unlogged)).for_each(|line| self.write(line));
        let quoted: Vec<_> = self.last.iter().map(|line| self.shown(line, QUOTED_BYTES)).collect();
        if quoted.is_empty() { String::new() } else { format!(": {}", quoted.join(" | ")) }
    }
}
