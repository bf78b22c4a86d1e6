//! `input.preprocess`: a program between decompression and breaking.
//!
//! A place in the output says nothing of the input. So a file that is met again passes the command whole, and what
//! went in and came out last time, its [`Passage`], shows whether the output has only got longer.

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use trawl_engine::{Body, ReadError};
use trawl_model::config::Hidden;
use xxhash_rust::xxh3::Xxh3;

use super::{Input, Program, Sink, check_allowed, live};
use crate::http::SpoolWriter;
use crate::{Failure, Fault, Log, SourceContext};

const NAME: &str = "the custom command";

/// A collector's custom command.
pub struct CustomCommand {
    path: String,
    args: Vec<Hidden>,
    context: SourceContext,
}

/// What went into a command and what came out. It is stored with a file's bookmark for good.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    input: Digest,
    output: Digest,
}

impl Passage {
    /// Whether `body` starts with all that went in. Blocks.
    pub fn is_start_of(&self, body: Body) -> bool {
        let mut tally = Tally::new(Some(self.input.clone()));
        let read = trawl_engine::decompress(body, |piece| {
            tally.add(piece);
            tally.earlier.is_some()
        });
        read.is_ok() && tally.continues
    }
}

/// What a command has made of a whole file or response.
pub enum Output {
    /// Content to break.
    Content {
        body: Body,
        passage: Passage,
        /// It starts with the earlier passage's output, in which the file's bookmark lies.
        continues: bool,
    },
    /// The input is what it was in the earlier passage, and was read to its end then.
    Unchanged,
    /// The file is being written and stops inside a line, whose output could not be taken back.
    HalfWritten,
}

impl CustomCommand {
    /// `None` if the collector has none.
    pub fn new(context: &SourceContext) -> Result<Option<Self>, Failure> {
        let Some((path, args)) = context.collector.input.custom_command() else { return Ok(None) };
        check_allowed(context, "`input.preprocess`")?;
        Ok(Some(Self { path: path.trim().to_owned(), args: args.to_vec(), context: context.clone() }))
    }

    fn program<'a>(&'a self, log: &'a dyn Log) -> Program<'a> {
        // One bad file must not hold up the rest for ever. A request is asked for again, and may be answered better.
        let fault = if self.context.collector.reads_objects() { Fault::Permanent } else { Fault::Transient };
        let args = self.args.iter().map(Hidden::expose).collect();
        Program { name: NAME, path: &self.path, args, env: Vec::new(), fault, context: &self.context, log }
    }

    /// Passes a live body through the command, while `read` takes what comes out.
    pub async fn stream<Reading: Future<Output = Result<u64, Failure>>>(
        &self,
        body: Body,
        log: &dyn Log,
        read: impl FnOnce(Body) -> Reading,
    ) -> Result<u64, Failure> {
        live::stream(self.program(log), Some(decompressed(body, None).0), read).await
    }

    /// Passes a whole body through the command. The output is held until the command has succeeded.
    ///
    /// `earlier` is the file's last passage, and whether all of that was read.
    pub async fn pass(
        &self,
        body: Body,
        earlier: Option<(Passage, bool)>,
        may_grow: bool,
        log: &dyn Log,
    ) -> Result<Output, Failure> {
        let (earlier, was_read_whole) = earlier.filter(|(passage, _)| passage.input.bytes > 0).unzip();
        let (earlier_input, earlier_output) = earlier.map(|passage| (passage.input, passage.output)).unzip();
        let (pieces, input) = decompressed(body, earlier_input.clone());
        let spool = SpoolWriter::new(&self.context.policy.spill_dir);
        let mut held = Held { spool, tally: Tally::new(earlier_output) };
        let ran = self.program(log).run(Some(pieces), &mut held).await;
        let input = input.await.map_err(Failure::transient)?;
        if may_grow && input.is_complete && input.last.is_some_and(|byte| byte != b'\n') {
            return Ok(Output::HalfWritten);
        }
        ran?;
        let passage = Passage { input: input.digest(), output: held.tally.digest() };
        if was_read_whole == Some(true) && earlier_input.as_ref() == Some(&passage.input) {
            return Ok(Output::Unchanged);
        }
        if input.continues && !held.tally.continues {
            return Err(Failure::permanent(format!(
                "part of it was delivered before, and {NAME} gives other output for that part this time, so the new \
                 events cannot be told from the old: collect it once it is finished, under another name"
            )));
        }
        let body = Body::Seekable(Box::new(held.spool.finish().await?.reader()));
        Ok(Output::Content { body, passage, continues: input.continues })
    }
}

/// The body's content for a program, and later its tally.
fn decompressed(body: Body, earlier: Option<Digest>) -> (Input, JoinHandle<Tally>) {
    let (sender, pieces) = mpsc::channel(2);
    let tally = tokio::task::spawn_blocking(move || {
        let mut tally = Tally::new(earlier);
        let read = trawl_engine::decompress(body, |piece| {
            tally.add(piece);
            sender.blocking_send(Ok(Bytes::copy_from_slice(piece))).is_ok()
        });
        tally.is_complete = read.is_ok() && !sender.is_closed();
        if let Err(error) = read {
            let _ = sender.blocking_send(Err(match error {
                ReadError::Io(error) => Failure::from_io(error),
                ReadError::Corrupt(why) => Failure::permanent(why),
            }));
        }
        tally
    });
    (pieces, tally)
}

struct Held<'a> {
    spool: SpoolWriter<'a>,
    tally: Tally,
}

#[async_trait]
impl Sink for Held<'_> {
    async fn take(&mut self, piece: Bytes) -> Result<(), Failure> {
        self.tally.add(&piece);
        self.spool.push(piece).await
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Digest {
    bytes: u64,
    hash: String,
}

/// Digests a stream, and notices whether it starts with an earlier one.
struct Tally {
    hasher: Box<Xxh3>,
    bytes: u64,
    last: Option<u8>,
    /// Until the stream is as long.
    earlier: Option<Digest>,
    continues: bool,
    is_complete: bool,
}

impl Tally {
    fn new(earlier: Option<Digest>) -> Self {
        let hasher = Box::default();
        let mut tally = Self { hasher, bytes: 0, last: None, earlier, continues: false, is_complete: false };
        tally.add(&[]);
        tally
    }

    fn add(&mut self, mut piece: &[u8]) {
        if let Some(earlier) = self.earlier.take_if(|earlier| earlier.bytes <= self.bytes + piece.len() as u64) {
            let (within, rest) = piece.split_at((earlier.bytes - self.bytes) as usize);
            self.add(within);
            (self.continues, piece) = (self.digest() == earlier, rest);
        }
        self.hasher.update(piece);
        self.bytes += piece.len() as u64;
        self.last = piece.last().copied().or(self.last);
    }

    fn digest(&self) -> Digest {
        Digest { bytes: self.bytes, hash: format!("{:016x}", self.hasher.digest()) }
    }
}
