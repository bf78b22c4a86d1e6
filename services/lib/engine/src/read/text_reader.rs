//! Reads a stream of text: fills the window, runs the breaker over it, and hands the buffer over as a chunk.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use trawl_expr::Map;

use super::breaker::{Batch, Breaker, CTRL_Z, Ending, Growth, Input, LOOKAHEAD, is_line_break, write_compact};
use super::chunk::rewrite;
use super::position::probe_text;
use super::reader::Findings;
use super::rules::Choice;
use super::stream::{Buffer, Filled, Opener, Window};
use super::{Chunk, EVENT_LIMIT, Position, Rule, Rules, Text, event_too_large};

/// The window, and what is known of the text that follows it.
struct Feed {
    window: Window,
    ending: Ending,
    /// An error that waits until the whole events before it are handed over.
    failure: Option<io::Error>,
    /// For a live body: when it last spoke, and how long it may be silent before it is flushed.
    silence: Option<(Instant, Duration)>,
}

impl Feed {
    fn new(window: Window, stale_after: Option<Duration>) -> Feed {
        Feed { window, ending: Ending::Open, failure: None, silence: stale_after.map(|limit| (Instant::now(), limit)) }
    }

    fn fill(&mut self) {
        let before = self.window.unused().len();
        let filled = self.window.fill_up(self.silence.is_some());
        if let Some((since, _)) = &mut self.silence
            && self.window.unused().len() > before
        {
            *since = Instant::now();
        }
        self.ending = match filled {
            Ok(Filled::Enough) => Ending::Open,
            Ok(Filled::End) => Ending::Closed,
            Ok(Filled::Quiet) if self.silence.is_some_and(|(since, limit)| since.elapsed() >= limit) => Ending::Stale,
            Ok(Filled::Quiet) => Ending::Quiet,
            Err(error) => {
                self.failure = Some(error);
                Ending::Quiet
            }
        };
    }

    /// Up to `length` bytes from the start, for choosing a rule. A live body is waited on only for its first line.
    fn head(&mut self, length: usize) -> &[u8] {
        loop {
            let head = self.window.unused();
            let spoke = self.ending == Ending::Stale && !head.is_empty()
                || self.silence.is_some() && head.iter().copied().any(is_line_break);
            if head.len() >= length || spoke || self.failure.is_some() || self.ending == Ending::Closed {
                return &self.window.unused()[..head.len().min(length)];
            }
            self.fill();
        }
    }
}

pub struct TextReader {
    feed: Feed,
    opener: Opener,
    growth: Growth,
    rule: Arc<Rule>,
    breaker: Breaker,
    /// The breaker as it was before it had seen anything.
    fresh_breaker: Breaker,
    records: u64,
    /// The breaker has used all that it can of the window.
    starved: bool,
    /// A chunk was handed over since the last one that was marked idle.
    owes_idle: bool,
}

impl TextReader {
    pub fn open(
        rules: &Rules,
        opener: Opener,
        bytes: Window,
        scope: &Map,
        resume: Option<&Position>,
        may_grow: bool,
        findings: &mut Findings,
    ) -> io::Result<TextReader> {
        let is_live = opener.body.is_live();
        let growth = match may_grow && !is_live {
            true if bytes.is_plain() => Growth::ByBytes,
            true => Growth::ByLines,
            false => Growth::Finished,
        };
        let mut window = opener.decode(bytes)?;
        if let Some(position) = resume {
            let choice = match rules.named(&position.rule) {
                Some(stored) => stored,
                None => rules.choose(scope, window.peek(rules.head_length)?),
            };
            let mut breaker = choice.1.clone();
            if go_to(position, &mut window, &opener)? && breaker.restore(position.state.as_ref(), &opener)? {
                (findings.restarted, findings.rule_name) = (false, choice.0.name.clone());
                let reader = TextReader::new(Feed::new(window, None), opener, growth, choice);
                return Ok(TextReader { breaker, records: position.records, ..reader });
            }
            window = opener.text()?;
        }
        let mut feed = Feed::new(window, is_live.then_some(rules.stale_after));
        let choice = rules.choose(scope, feed.head(rules.head_length));
        findings.rule_name.clone_from(&choice.0.name);
        Ok(TextReader::new(feed, opener, growth, choice))
    }

    fn new(feed: Feed, opener: Opener, growth: Growth, (rule, breaker): Choice) -> TextReader {
        let starved = feed.ending == Ending::Open && feed.window.unused().len() < Buffer::FULL_SIZE / 2;
        let fresh_breaker = breaker.clone();
        TextReader { feed, opener, growth, rule, breaker, fresh_breaker, records: 0, starved, owes_idle: false }
    }

    /// A second reader of the stream, at its start, unless it is live.
    pub fn again(&self) -> io::Result<Option<TextReader>> {
        if self.opener.body.is_live() {
            return Ok(None);
        }
        let choice = (self.rule.clone(), self.fresh_breaker.clone());
        Ok(Some(TextReader::new(Feed::new(self.opener.text()?, None), self.opener.clone(), self.growth, choice)))
    }

    pub fn next_chunk(&mut self, findings: &mut Findings) -> io::Result<Option<Chunk>> {
        loop {
            if self.starved {
                if let Some(error) = self.feed.failure.take() {
                    return Err(error);
                }
                if self.feed.ending == Ending::Closed || findings.held_back {
                    return Ok(None);
                }
                if self.feed.window.unused().len() > EVENT_LIMIT + LOOKAHEAD {
                    return Err(event_too_large());
                }
                self.feed.fill();
            }
            let Feed { window, ending, silence, failure } = &mut self.feed;
            let (text, growth) = match window.unused() {
                [text @ .., CTRL_Z] if *ending == Ending::Closed => (text, self.growth.min(Growth::ByLines)),
                text => (text, self.growth),
            };
            let mut batch = self.breaker.run(&Input {
                text,
                offset: window.offset(),
                ending: *ending,
                lookahead: LOOKAHEAD,
                growth,
                opener: silence.is_none().then_some(&self.opener),
            })?;
            if batch.records.iter().any(|record| record.len() > EVENT_LIMIT) {
                return Err(event_too_large());
            }
            self.starved = !batch.paused;
            findings.held_back |= batch.held_back;
            findings.array_was_absent |= batch.array_absent;
            let idle = self.starved && failure.is_none() && matches!(ending, Ending::Quiet | Ending::Stale);
            if batch.records.is_empty() {
                self.starved |= batch.used > window.unused().len();
                window.skip_to(window.offset() + std::mem::take(&mut batch.used) as u64)?;
                if !(idle && self.owes_idle) {
                    continue;
                }
            }
            self.owes_idle = !idle;
            return Ok(Some(self.hand_over(batch, idle)));
        }
    }

    fn hand_over(&mut self, mut batch: Batch, idle: bool) -> Chunk {
        let window = &mut self.feed.window;
        let (offset, probe) = (window.offset() + batch.used as u64, window.probe(batch.used));
        let (buffer, range) = if batch.spaced.is_empty() {
            window.hand_over(batch.used, self.starved && self.feed.ending == Ending::Closed)
        } else {
            let mut spaced = batch.spaced.into_iter().peekable();
            let text =
                rewrite(window.unused(), &mut batch.records, |index, record, out| match spaced.next_if_eq(&index) {
                    Some(_) => write_compact(record, out),
                    None => out.extend_from_slice(record),
                });
            window.advance(batch.used);
            let range = 0..text.len();
            (text.into(), range)
        };
        let first_record = self.records;
        self.records += batch.records.len() as u64;
        let layout = self.breaker.layout();
        Rule::adapt(&mut self.rule, &layout);
        Chunk {
            text: Text::checked(buffer, range, &mut batch.records),
            records: batch.records,
            first_record,
            rule: self.rule.clone(),
            layout,
            parent: batch.parent,
            end: Position {
                records: self.records,
                offset,
                probe: probe_text(probe),
                rule: self.rule.name.clone(),
                unterminated: batch.unterminated.map(|length| length as u64),
                state: self.breaker.state(),
                day_first: None,
            },
            idle,
        }
    }
}

/// Moves to where reading goes on. False if the content before the position is not what it was.
fn go_to(position: &Position, window: &mut Window, opener: &Opener) -> io::Result<bool> {
    if !window.skip_to(position.offset)? || probe_text(window.probe(0)) != position.probe {
        return Ok(false);
    }
    match position.unterminated {
        // The last event has got longer, and is read again so that it arrives whole.
        Some(length) if window.peek(1)?.first().is_some_and(|&next| !is_line_break(next) && next != CTRL_Z) => {
            *window = opener.text()?;
            window.skip_to(position.offset.saturating_sub(length))
        }
        _ => Ok(true),
    }
}
