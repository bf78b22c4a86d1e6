//! One task attempt: streams go in, and files come out that match the streams' bookmarks exactly.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use trawl_expr::Map;

use crate::bookmark::Progress;
use crate::cores::{self, Job, Running};
use crate::destination::Parcel;
use crate::formula::MAX_NOTES;
use crate::output::Output;
use crate::process::{Processed, process};
use crate::read::{Chunk, with_bounded_regexes};
use crate::rows::Rows;
use crate::stream::Context;
use crate::tracking::{Draft, Share};
use crate::{Counters, Error, Files, Input, Plan, ReadError, Stream};

/// How much of a stream is held back, so that a fault before that point leaves nothing of it.
struct Hold {
    text_bytes: usize,
    output_bytes: usize,
}

const HOLD_FOR_FILES: Hold = Hold { text_bytes: 128 << 20, output_bytes: 16 << 20 };
/// Someone may be watching, or want only the first lines.
const HOLD_FOR_STDOUT: Hold = Hold { text_bytes: 16 << 20, output_bytes: 4 << 20 };
const HOLD_FOR_LIVE: Hold = Hold { text_bytes: 0, output_bytes: 0 };

/// Why [`Session::pump`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pump {
    /// There is more to read, and this is a good moment for a checkpoint.
    Paused,
    /// A live stream has gone quiet.
    Idle,
    /// The stream has ended.
    Done,
}

/// What goes into a checkpoint beside the files.
pub struct Sealed {
    /// Since the last seal.
    pub counters: Counters,
    /// The task's whole part in the collector's state so far, if the plan tracks one.
    pub share: Option<Share>,
    /// Warnings for the task's log.
    pub notes: Vec<String>,
}

/// Turns the streams of one task attempt into files.
pub struct Session {
    plan: Arc<Plan>,
    output: Output,
    share: Option<Share>,
    counters: Counters,
    /// The first few errors that expressions threw, and how many of them a seal has passed on.
    notes: Vec<String>,
    notes_sealed: usize,
    overflow_noted: bool,
}

/// What a stream has yielded since the session last took anything of it.
struct Held {
    parcels: Vec<Parcel>,
    bytes: usize,
    counters: Counters,
    notes: Vec<String>,
    progress: Progress,
    defers: bool,
}

impl Held {
    fn add(&mut self, chunk: Processed) {
        let deferred = if self.defers { chunk.late } else { 0 };
        let left_out = chunk.counters.dropped_time_range + chunk.counters.dropped_filter - deferred;
        self.progress.advance(chunk.end, left_out > 0, deferred > 0);
        self.bytes += chunk.parcels.iter().map(Parcel::bytes).sum::<usize>();
        for parcel in chunk.parcels {
            let apart = match self.parcels.last_mut() {
                Some(last) => last.absorb(parcel),
                None => Some(parcel),
            };
            self.parcels.extend(apart);
        }
        self.counters += chunk.counters;
        self.notes.extend(chunk.notes);
    }
}

impl Session {
    /// `share` is that of the task's last checkpoint.
    pub fn new(plan: Arc<Plan>, files: Box<dyn Files>, share: Option<Share>) -> Session {
        Session {
            share: plan.tracker.is_some().then(|| share.unwrap_or_default()),
            plan,
            output: Output::new(files),
            counters: Counters::default(),
            notes: Vec::new(),
            notes_sealed: 0,
            overflow_noted: false,
        }
    }

    /// Reads the start of a stream, chooses its rule and goes to its bookmark.
    pub fn open(&mut self, input: Input) -> Result<Stream, Error> {
        Ok(with_bounded_regexes(|| Stream::open(&self.plan, input))?)
    }

    /// Takes in the stream's next stretch, all of it or, on an error, none. Afterwards the stream's bookmark
    /// covers exactly what the session holds.
    pub fn pump(&mut self, stream: &mut Stream) -> Result<Pump, Error> {
        if mem::replace(&mut stream.has_failed, true) {
            return Err(ReadError::Corrupt("the stream has already failed".into()).into());
        }
        // A live stream mostly waits.
        let _running = (!stream.is_live).then(Running::session);
        let mut draft =
            self.plan.tracker.as_ref().zip(self.share.as_mut()).map(|(tracker, share)| tracker.draft(share));
        let (mut held, pump) = read_ahead(stream, draft.as_mut())?;
        if let Some(draft) = draft {
            draft.commit();
        }

        held.counters.bytes_read = stream.reader.bytes_read() - stream.bytes_read;
        if pump == Pump::Done {
            held.progress.is_complete = !stream.reader.held_back();
            held.counters.arrays_absent = stream.reader.array_was_absent().into();
        }
        self.keep(held.parcels, stream.take_warnings().chain(held.notes).collect(), held.counters)?;
        stream.bytes_read += held.counters.bytes_read;
        stream.events_read += held.counters.events_read;
        stream.progress = Some(held.progress);
        stream.has_failed = false;
        Ok(pump)
    }

    /// Takes in rows that its plan [can take](Plan::takes_rows), as it would a stream of their JSON lines.
    pub fn add_rows(&mut self, rows: Rows, source: &str, fields: Map) -> Result<(), Error> {
        let _running = Running::session();
        let (rule, bytes_read) = (self.plan.rules.for_json_lines().expect("the plan takes rows"), rows.bytes() as u64);
        let context = Context::new(&self.plan, &rule.name, source, fields, None);
        let mut draft =
            self.plan.tracker.as_ref().zip(self.share.as_mut()).map(|(tracker, share)| tracker.draft(share));
        let Processed { parcels, counters, notes, .. } =
            process(&context, &Chunk::of_rows(rows, rule.clone()), draft.as_mut())?;
        if let Some(draft) = draft {
            draft.commit();
        }
        self.keep(parcels, notes, Counters { bytes_read, ..counters })
    }

    fn keep(&mut self, parcels: Vec<Parcel>, notes: Vec<String>, counters: Counters) -> Result<(), Error> {
        for parcel in parcels {
            self.output.add(parcel, &self.plan.routes.destinations).map_err(Error::Write)?;
        }
        for note in notes {
            if self.notes.len() < MAX_NOTES && !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        self.counters += Counters { bytes_written: self.output.take_bytes_written(), ..counters };
        Ok(())
    }

    /// Finishes every open file. The session can go on afterwards.
    pub fn seal(&mut self) -> Result<Sealed, Error> {
        let _running = Running::session();
        self.output.finish(&self.plan.routes.destinations).map_err(Error::Write)?;
        self.counters.bytes_written += self.output.take_bytes_written();
        let mut notes = self.notes[mem::replace(&mut self.notes_sealed, self.notes.len())..].to_vec();
        if let Some((tracker, share)) = self.plan.tracker.as_ref().zip(self.share.as_mut())
            && let Some(note) = tracker.bound(share)
            && !mem::replace(&mut self.overflow_noted, true)
        {
            notes.push(note);
        }
        Ok(Sealed { counters: mem::take(&mut self.counters), share: self.share.clone(), notes })
    }

    /// Since the last seal.
    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// About how large the files would be that a seal finished at this moment.
    pub fn unsealed_bytes(&self) -> u64 {
        const TYPICAL_COMPRESSION: usize = 6;
        self.counters.bytes_written + self.output.buffered().div_ceil(TYPICAL_COMPRESSION) as u64
    }
}

/// Reads and processes chunks until the stream ends or enough has built up.
fn read_ahead(stream: &mut Stream, mut draft: Option<&mut Draft<'_>>) -> Result<(Held, Pump), Error> {
    let plan = &stream.context.plan;
    let hold = match plan.routes.destinations.iter().any(|destination| destination.is_stdout) {
        _ if stream.is_live => HOLD_FOR_LIVE,
        true => HOLD_FOR_STDOUT,
        false => HOLD_FOR_FILES,
    };
    let mut held = Held {
        parcels: Vec::new(),
        bytes: 0,
        counters: Counters::default(),
        notes: Vec::new(),
        progress: stream.progress.clone().unwrap_or_default(),
        defers: plan.tracks_objects,
    };
    let (mut jobs, mut text_bytes) = (VecDeque::new(), 0);
    let pump = loop {
        let Some(chunk) = with_bounded_regexes(|| stream.reader.next_chunk())? else { break Pump::Done };
        let (is_first, is_idle) = (text_bytes == 0, chunk.idle);
        text_bytes += chunk.text.len();
        // Most streams have one chunk, and an outsize event is better not held twice over.
        if is_first || draft.is_some() || chunk.text.len() > 4 << 20 {
            jobs.push_back(Job::Done(process(&stream.context, &chunk, draft.as_deref_mut())));
        } else {
            let context = stream.context.clone();
            jobs.push_back(Job::start(move || process(&context, &chunk, None)));
        }
        while jobs.len() > cores::backlog_limit() || jobs.front_mut().is_some_and(Job::is_done) {
            held.add(jobs.pop_front().expect("there is a job").wait()?);
        }
        if is_idle {
            break Pump::Idle;
        }
        if text_bytes >= hold.text_bytes || held.bytes >= hold.output_bytes {
            break Pump::Paused;
        }
    };
    for job in jobs {
        held.add(job.wait()?);
    }
    Ok((held, pump))
}
