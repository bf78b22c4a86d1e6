//! Conditions on events. Most look at a field with few values, so their answers are remembered.

use foldhash::HashMap;
use trawl_expr::Expr;

use crate::event::Event;
use crate::formula::{Binder, Expression, Formula};
use crate::json::{Field, Key};

/// Past this many different questions in a chunk, remembering costs more than it saves.
const MAX_ANSWERS: usize = 512;

/// The names by which an expression can reach the clock, chance or anything else that changes.
const CHANGING: [&str; 9] =
    ["C", "Date", "Function", "Math", "constructor", "eval", "globalThis", "performance", "this"];

/// The values of the fields that a condition reads, each after a byte for its form and length.
type Question = [u8; 32];

/// A condition that is ready for one chunk's events. Without a formula, everything passes.
pub(crate) struct Filter<'a> {
    formula: Option<Formula<'a>>,
    answers: Option<HashMap<Question, bool>>,
}

impl<'a> Filter<'a> {
    pub fn new(expression: &'a Option<Expression>, binder: &mut Binder<'a>) -> Self {
        Filter {
            formula: expression.as_ref().map(|expression| binder.formula(expression)),
            answers: expression.as_ref().is_some_and(|it| depends_only_on_fields(&it.expr)).then(HashMap::default),
        }
    }

    #[inline]
    pub fn passes(&mut self, event: &Event<'_>) -> bool {
        let Some(formula) = &mut self.formula else { return true };
        let Some((answers, question)) =
            self.answers.as_mut().and_then(|it| Some((it, question(&formula.keys, event)?)))
        else {
            return formula.test(event) == Some(true);
        };
        if let Some(&answer) = answers.get(&question) {
            return answer;
        }
        // An error is not remembered, so that each one is counted.
        let Some(answer) = formula.test(event) else { return false };
        answers.insert(question, answer);
        if answers.len() > MAX_ANSWERS {
            self.answers = None;
        }
        answer
    }
}

fn depends_only_on_fields(expr: &Expr) -> bool {
    let mut words = expr.source().split(|character: char| !character.is_alphanumeric());
    !expr.reads_whole_event() && !words.any(|word| CHANGING.contains(&word))
}

/// `None` if the values are too long, or one is a time, which seldom repeats.
#[inline]
fn question(keys: &[Key], event: &Event<'_>) -> Option<Question> {
    let mut question = Question::default();
    let mut rest = &mut question[..];
    for &key in keys {
        let (form, text) = match event.get(key) {
            None => (0, ""),
            Some(Field::Text(text)) => (0x40, text),
            Some(Field::Quoted(json) | Field::Json(json)) => (0x80, json),
            Some(Field::Time(_)) => return None,
        };
        let (head, bytes) = rest.split_off_mut(..=text.len())?.split_first_mut()?;
        *head = form | text.len() as u8;
        bytes.copy_from_slice(text.as_bytes());
    }
    Some(question)
}
