//! Conditions on events.

use crate::answers::Answers;
use crate::event::Event;
use crate::formula::{Binder, Expression, Formula};

/// A condition that is ready for one chunk's events. Without a formula, everything passes.
pub(crate) struct Filter<'a>(Option<(Formula<'a>, Answers<bool>)>);

impl<'a> Filter<'a> {
    pub fn new(expression: &'a Option<Expression>, binder: &mut Binder<'a>) -> Self {
        Filter(expression.as_ref().map(|expression| (binder.formula(expression), Answers::new(&expression.expr))))
    }

    #[inline]
    pub fn passes(&mut self, event: &Event<'_>) -> bool {
        self.verdict(event) == Some(true)
    }

    /// Whether the event passes; `None` if the condition threw.
    #[inline]
    pub fn verdict(&mut self, event: &Event<'_>) -> Option<bool> {
        let Some((formula, answers)) = &mut self.0 else { return Some(true) };
        answers.get(formula, event, |formula| formula.test(event))
    }
}
