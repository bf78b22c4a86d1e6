//! Finds one match after another.

use std::ops::Range;

use super::{Groups, JsRegex};

/// A regex with scratch space of its own, so that a match neither allocates nor waits for other threads.
pub struct Searcher {
    regex: JsRegex,
    /// Set if the linear search gives the groups.
    locations: Option<regex::CaptureLocations>,
    groups: Groups,
}

impl Searcher {
    pub(super) fn new(regex: JsRegex) -> Searcher {
        Searcher { locations: regex.linear_groups().map(regex::Regex::capture_locations), regex, groups: Vec::new() }
    }

    /// Gives `each` the first `most` matches, whatever the flags. Without `with_groups`, which is faster, each has only
    /// index 0.
    pub fn search(
        &mut self,
        text: &str,
        most: usize,
        with_groups: bool,
        mut each: impl FnMut(&[Option<Range<usize>>]),
    ) {
        let mut start = 0;
        for _ in 0..most {
            let Some(found) = self.next(text, start, with_groups) else { return };
            start = found.end + usize::from(found.is_empty());
            each(&self.groups);
        }
    }

    fn next(&mut self, text: &str, start: usize, with_groups: bool) -> Option<Range<usize>> {
        self.groups.clear();
        match self.regex.linear_groups().zip(self.locations.as_mut()) {
            _ if !with_groups => self.groups.push(self.regex.find_at(text, start)),
            Some((linear, locations)) if text.is_char_boundary(start) => {
                linear.captures_read_at(locations, text, start)?;
                self.groups.extend((0..locations.len()).map(|group| locations.get(group).map(|(from, to)| from..to)));
            }
            _ => self.groups = self.regex.captures_at(text, start)?,
        }
        self.groups[0].clone()
    }
}
