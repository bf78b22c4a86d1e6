//! One file or response on its way through a session.

use std::cmp::Reverse;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use parking_lot::Mutex;
use trawl_expr::Map;

use crate::bookmark::{Bookmark, Progress};
use crate::json::Field;
use crate::plan::Plan;
use crate::read::{Body, Open, Position, ReadError, Reader, Seekable};
use crate::record::{Origin, constants};
use crate::window::Window;
use crate::wire::Identity;

/// A stream to open.
pub struct Input {
    /// Its content.
    pub body: Body,
    /// The `source` of events that have none of their own.
    pub source: String,
    /// Path captures, `__collectible` and the like. They win over a record's own fields.
    pub fields: Map,
    /// The date that a timestamp without a year is taken to be near.
    pub reference_ms: Option<i64>,
    /// Where an earlier attempt or run ended.
    pub resume: Option<Bookmark>,
    /// Those of files that it may have been renamed or copied from. Its content decides.
    pub other_bookmarks: Vec<Bookmark>,
    /// It will be read again if it grows, so a half-written last line can wait.
    pub may_grow: bool,
    /// What its events' ids derive from.
    pub identity: Identity,
}

/// An open stream, which [`Session::pump`](crate::Session::pump) moves on.
pub struct Stream {
    pub(crate) reader: Reader,
    pub(crate) context: Arc<Context>,
    pub(crate) is_live: bool,
    pub(crate) has_failed: bool,
    /// These three cover what the session holds, and nothing that was only read.
    pub(crate) progress: Option<Progress>,
    pub(crate) events_read: u64,
    pub(crate) bytes_read: u64,
    is_another_file: bool,
}

/// What any thread needs to process the stream's chunks.
pub(crate) struct Context {
    pub plan: Arc<Plan>,
    pub origin: Origin,
    pub window: Window,
    pub identity: Identity,
}

impl Context {
    /// For a stream that is read from its start.
    pub fn new(plan: &Arc<Plan>, rule: &str, source: &str, mut fields: Map, reference_ms: Option<i64>) -> Context {
        fields.insert("__inputId".into(), plan.input_id.clone().into());
        fields.insert("__breaker".into(), rule.into());
        let (source, is_stored) = (Field::Text(source).to_json(), plan.rules.lake.is_some());
        Context {
            plan: plan.clone(),
            origin: Origin { source, fields: constants(&fields), reference_ms, is_stored },
            window: Window::new(plan.range, Default::default()),
            identity: Identity::default(),
        }
    }
}

impl Stream {
    pub(crate) fn open(plan: &Arc<Plan>, input: Input) -> Result<Stream, ReadError> {
        let Input { mut body, source, fields, reference_ms, mut resume, other_bookmarks, may_grow, identity } = input;
        let mut scope = fields.clone();
        scope.insert("__inputId".into(), plan.input_id.clone().into());
        scope.entry("source").or_insert_with(|| source.clone().into());
        let open =
            |body, resume: Option<&Position>| Reader::open(&plan.rules, Open { body, scope: &scope, resume, may_grow });

        let (is_live, own) = (matches!(body, Body::Live(_)), resume.clone());
        // Going back over records skips most of them, which is right only if all of them are unchanged.
        if !other_bookmarks.is_empty() || resume.as_ref().is_some_and(|bookmark| bookmark.revisit.is_some()) {
            let bookmarks = resume.into_iter().chain(other_bookmarks).collect();
            (body, resume) = furthest_that_fits(body, bookmarks, |body, end| Ok(!open(body, Some(end))?.restarted()))?;
        }
        let progress = resume.as_ref().map(Progress::resuming);
        let reader = open(body, progress.as_ref().map(Progress::position))?.written_near(reference_ms);
        let (resume, progress) = if reader.restarted() { (None, None) } else { (resume, progress) };
        let is_another_file = own.is_some() && resume != own;

        let revisited = resume.and_then(|bookmark| bookmark.revisit).map(|revisit| revisit.stretches);
        let context = Context {
            window: Window::new(plan.range, revisited.unwrap_or_default()),
            identity,
            ..Context::new(plan, reader.rule_name(), &source, fields, reference_ms)
        };
        Ok(Stream {
            reader,
            context: Arc::new(context),
            is_live,
            has_failed: false,
            is_another_file,
            progress,
            events_read: 0,
            bytes_read: 0,
        })
    }

    /// The rule that breaks it.
    pub fn rule_name(&self) -> &str {
        self.reader.rule_name()
    }

    /// How many of its events the session has taken since it was opened, dropped ones included.
    pub fn events_read(&self) -> u64 {
        self.events_read
    }

    /// Where its kept output ends, earlier runs' included. `None` if nothing of it is kept.
    pub fn bookmark(&self) -> Option<Bookmark> {
        self.progress.as_ref().map(|progress| progress.bookmark(&self.context.window))
    }

    /// Whether its content did not go on from [`Input::resume`], which so belongs to a file that it has replaced.
    pub fn is_another_file(&self) -> bool {
        self.is_another_file
    }

    /// What a user should know of it, since this was last asked.
    pub(crate) fn take_warnings(&mut self) -> impl Iterator<Item = String> {
        let source = &self.context.origin.source;
        self.reader.take_warnings().into_iter().map(move |warning| format!("{source}: {warning}"))
    }
}

/// Of equally far bookmarks, the earlier in the list wins. The body comes back at its start.
fn furthest_that_fits(
    body: Body,
    mut bookmarks: Vec<Bookmark>,
    fits: impl Fn(Body, &Position) -> Result<bool, ReadError>,
) -> Result<(Body, Option<Bookmark>), ReadError> {
    let Body::Seekable(content) = body else { return Ok((body, None)) };
    let (mut content, mut found) = (Shared(Arc::new(Mutex::new(content))), None);
    bookmarks.sort_by_key(|bookmark| Reverse(bookmark.end.records()));
    for bookmark in bookmarks {
        let is_unchanged = fits(Body::Seekable(Box::new(content.clone())), &bookmark.end)?;
        content.rewind().map_err(ReadError::Io)?;
        if is_unchanged {
            found = Some(bookmark);
            break;
        }
    }
    Ok((Body::Seekable(Box::new(content)), found))
}

/// A body that two readers use in turn.
#[derive(Clone)]
struct Shared(Arc<Mutex<Box<dyn Seekable>>>);

impl Read for Shared {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.lock().read(buffer)
    }
}

impl Seek for Shared {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.0.lock().seek(position)
    }
}
