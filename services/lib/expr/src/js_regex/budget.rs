//! Bounds backtracking. A search that gives up has no answer, so the whole of the work that it was part of fails.

use std::cell::RefCell;
use std::sync::Arc;

use regress::{BudgetedMatch, Match, Regex};

/// What a search may spend on each byte, beside the work's own budget.
const BACKTRACKS_PER_BYTE: u64 = 100;

/// A regex that had not decided when its budget ran out.
#[derive(Debug, thiserror::Error)]
#[error(
    "the regex /{0}/ backtracks too much on this text: avoid nested repetition such as (a+)+, and bound a + or * that can run far, as in {{1,64}}"
)]
pub struct GaveUp(Arc<str>);

thread_local!(static BUDGET: RefCell<Result<u64, GaveUp>> = const { RefCell::new(Ok(u64::MAX)) });

/// Runs `work`, in which each search by a [`JsRegex`](super::JsRegex) on this thread may backtrack so many times.
pub fn with_backtracks<T>(most: u64, work: impl FnOnce() -> T) -> Result<T, GaveUp> {
    let _outer = std::mem::DropGuard::new(BUDGET.replace(Ok(most)), |outer| BUDGET.set(outer));
    let done = work();
    BUDGET.replace(Ok(most)).map(|_| done)
}

/// After one search has given up, the rest end at once.
pub(super) fn search(regex: &Regex, source: &Arc<str>, text: &str, start: usize) -> Option<Match> {
    let most = BUDGET.with_borrow(|budget| budget.as_ref().ok().copied())?;
    match regex.find_from_budgeted(text, start, most.saturating_add(BACKTRACKS_PER_BYTE * text.len() as u64)) {
        BudgetedMatch::Match(found) => return Some(found),
        BudgetedMatch::NoMatch => {}
        BudgetedMatch::BudgetExhausted => BUDGET.set(Err(GaveUp(source.clone()))),
    }
    None
}
