//! JavaScript regular expressions outside expressions: event breakers, timestamp anchors and pipeline functions.

mod budget;
mod linear;
mod searcher;
#[cfg(test)]
mod tests;
mod translate;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub use self::budget::{GaveUp, with_backtracks};
pub use self::searcher::Searcher;
use crate::SyntaxError;
use linear::{Agreement, Linear};

const MAX_PATTERN_BYTES: usize = 16 * 1024;

/// Where a match and its groups are.
type Groups = Vec<Option<Range<usize>>>;

/// A `/source/flags` literal with JavaScript's meaning. Positions are byte offsets.
///
/// The `regex` crate searches, in linear time, wherever it can find the same matches, and backtracking gives only what
/// that crate cannot. A clone has its own scratch space, so give each thread one.
#[derive(Clone)]
pub struct JsRegex {
    source: Arc<str>,
    sticky: bool,
    global: bool,
    backtracking: Arc<regress::Regex>,
    linear: Option<Linear>,
}

impl JsRegex {
    /// Reads a literal such as `/^\d+/m`.
    pub fn parse(literal: &str) -> Result<JsRegex, SyntaxError> {
        let (source, letters) = literal
            .trim()
            .strip_prefix('/')
            .and_then(|rest| rest.rsplit_once('/'))
            .ok_or_else(|| SyntaxError::new("a regex is written between slashes, as in /^\\d+/"))?;
        if source.len() > MAX_PATTERN_BYTES {
            return Err(SyntaxError::new(format!("the regex is longer than {} KiB", MAX_PATTERN_BYTES / 1024)));
        }
        if let Some(unknown) = letters.chars().find(|letter| !"dgimsuvy".contains(*letter)) {
            return Err(SyntaxError::new(format!("unknown regex flag {unknown:?}")));
        }
        let flags = regress::Flags::from(letters);
        let backtracking = regress::Regex::with_flags(source, flags)
            .map_err(|error| SyntaxError::new(format!("invalid regex: {error}")))?;
        Ok(JsRegex {
            source: source.into(),
            sticky: letters.contains('y'),
            global: letters.contains('g'),
            backtracking: Arc::new(backtracking),
            linear: Linear::new(source, flags),
        })
    }

    /// The pattern, without its slashes and flags.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether it matches anywhere in `text`.
    pub fn is_match(&self, text: &str) -> bool {
        match &self.linear {
            Some(linear) if !self.sticky => linear.regex.is_match(text),
            _ => self.find_at(text, 0).is_some(),
        }
    }

    /// Whether [`is_match`](Self::is_match) never backtracks.
    pub(crate) fn is_linear(&self) -> bool {
        self.linear.is_some() && !self.sticky
    }

    /// The first match that starts at or after `start`. Anchors and lookbehind see the text before `start`.
    pub fn find_at(&self, text: &str, start: usize) -> Option<Range<usize>> {
        let start = boundary(text, start)?;
        let found = match &self.linear {
            Some(linear) if linear.agreement >= Agreement::Range => linear.regex.find_at(text, start)?.range(),
            _ => self.backtrack(text, start)?.range(),
        };
        (!self.sticky || found.start == start).then_some(found)
    }

    /// Whether it has the flag `g`.
    pub fn is_global(&self) -> bool {
        self.global
    }

    /// The first match at index 0, then each of its groups.
    pub fn captures(&self, text: &str) -> Option<Groups> {
        self.captures_at(text, 0)
    }

    /// Readies it for many searches on this thread.
    pub fn searcher(&self) -> Searcher {
        Searcher::new(self.clone())
    }

    /// The linear regex, if its groups are JavaScript's too.
    fn linear_groups(&self) -> Option<&regex::Regex> {
        let linear = self.linear.as_ref().filter(|linear| linear.agreement == Agreement::Groups && !self.sticky);
        linear.map(|linear| &linear.regex)
    }

    fn captures_at(&self, text: &str, start: usize) -> Option<Groups> {
        let start = boundary(text, start)?;
        let groups: Groups = match self.linear_groups() {
            Some(regex) => {
                regex.captures_at(text, start)?.iter().map(|group| group.map(|group| group.range())).collect()
            }
            _ => self.backtrack(text, start)?.groups().collect(),
        };
        (!self.sticky || groups[0].as_ref()?.start == start).then_some(groups)
    }

    /// Backtracking is slowest where it fails, so it starts where the linear search has found a match.
    fn backtrack(&self, text: &str, mut start: usize) -> Option<regress::Match> {
        if let Some(linear) = &self.linear {
            let from = text.floor_char_boundary(start.saturating_sub(linear.starts_early.into()));
            start = start.max(linear.regex.find_at(text, from)?.start());
        }
        budget::search(&self.backtracking, &self.source, text, start)
    }

    /// The number and the name of each group that has a name.
    pub fn named_groups(&self) -> impl Iterator<Item = (usize, &str)> {
        let openings = after_openings(&self.source);
        let groups = openings.filter_map(|rest| match rest.strip_prefix("?<") {
            Some(name) if !name.starts_with(['=', '!']) => Some(name.split_once('>').map(|(name, _)| name)),
            _ => (!rest.starts_with('?')).then_some(None),
        });
        (1..).zip(groups).filter_map(|(number, name)| Some((number, name?)))
    }
}

/// The text after each parenthesis that opens a group.
fn after_openings(source: &str) -> impl Iterator<Item = &str> {
    let (mut is_escaped, mut in_class) = (false, false);
    source.char_indices().filter_map(move |(at, next)| {
        match next {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' => is_escaped = true,
            '[' | ']' => in_class = next == '[',
            '(' if !in_class => return Some(&source[at + 1..]),
            _ => {}
        }
        None
    })
}

/// The first place between characters at or after `start`.
fn boundary(text: &str, start: usize) -> Option<usize> {
    (start <= text.len()).then(|| text.ceil_char_boundary(start))
}

impl fmt::Debug for JsRegex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/{}/", self.source)
    }
}
