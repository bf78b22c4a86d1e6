//! Remembers what an expression gave. Most look at a field with few values, and JavaScript is slow to call.

use foldhash::HashMap;
use trawl_expr::Expr;

use crate::event::Event;
use crate::formula::Formula;
use crate::json::{Field, Key};

/// Past this many different questions in a chunk, remembering costs more than it saves.
const MAX_ANSWERS: usize = 512;

/// The names by which an expression can reach the clock, chance or anything else that changes.
const CHANGING: [&str; 9] =
    ["C", "Date", "Function", "Math", "constructor", "eval", "globalThis", "performance", "this"];

/// The values of the fields that an expression reads, each after a byte for its form and length.
type Question = [u8; 32];

/// One expression's answers in one chunk. `None` if they are not worth remembering, or could change.
pub(crate) struct Answers<T>(Option<HashMap<Question, T>>);

impl<T: Clone> Answers<T> {
    pub fn new(expr: &Expr) -> Self {
        Answers(depends_only_on_fields(expr).then(HashMap::default))
    }

    /// What `ask` gives for this event. Its `None` is not remembered, so that each error is counted.
    #[inline]
    pub fn get<'a>(
        &mut self,
        formula: &mut Formula<'a>,
        event: &Event<'_>,
        ask: impl FnOnce(&mut Formula<'a>) -> Option<T>,
    ) -> Option<T> {
        let Some((answers, question)) = self.0.as_mut().and_then(|it| Some((it, question(&formula.keys, event)?)))
        else {
            return ask(formula);
        };
        if let Some(answer) = answers.get(&question) {
            return Some(answer.clone());
        }
        let answer = ask(formula)?;
        answers.insert(question, answer.clone());
        if answers.len() > MAX_ANSWERS {
            self.0 = None;
        }
        Some(answer)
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
