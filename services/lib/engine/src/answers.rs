//! Remembers what an expression gave. Most look at a field with few values, and JavaScript is slow to call.

use foldhash::HashMap;
use trawl_expr::{Arg, Expr};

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

/// One expression's answers in one chunk or file. `None` if they are not worth remembering, or could change.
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
        let question = self.0.as_ref().and_then(|_| about_fields(&formula.keys, event));
        self.recall(question, || ask(formula))
    }

    /// As `get`, for values that are not in an event.
    #[inline]
    pub fn get_for(&mut self, args: &[Arg<'_>], ask: impl FnOnce() -> Option<T>) -> Option<T> {
        self.recall(self.0.as_ref().and_then(|_| about_args(args)), ask)
    }

    #[inline]
    fn recall(&mut self, question: Option<Question>, ask: impl FnOnce() -> Option<T>) -> Option<T> {
        let Some((answers, question)) = self.0.as_mut().zip(question) else { return ask() };
        if let Some(answer) = answers.get(&question) {
            return Some(answer.clone());
        }
        let answer = ask()?;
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
fn about_fields(keys: &[Key], event: &Event<'_>) -> Option<Question> {
    let mut question = Question::default();
    keys.iter().try_fold(&mut question[..], |rest, &key| match event.get(key) {
        None => append(rest, Form::Undefined, &[]),
        Some(Field::Text(text)) => append(rest, Form::Text, text.as_bytes()),
        Some(Field::Quoted(json) | Field::Json(json)) => append(rest, Form::Json, json.as_bytes()),
        Some(Field::Time(_)) => None,
    })?;
    Some(question)
}

#[inline]
fn about_args(args: &[Arg<'_>]) -> Option<Question> {
    let mut question = Question::default();
    args.iter().try_fold(&mut question[..], |rest, arg| match *arg {
        Arg::Undefined => append(rest, Form::Undefined, &[]),
        Arg::Str(text) => append(rest, Form::Text, text.as_bytes()),
        Arg::Json(json) => append(rest, Form::Json, json.as_bytes()),
        Arg::Number(number) => append(rest, Form::Bits, &number.to_ne_bytes()),
        Arg::Bool(flag) => append(rest, Form::Bits, &[flag.into()]),
        Arg::Null | Arg::Value(_) => None,
    })?;
    Some(question)
}

enum Form {
    Undefined = 0,
    Text = 0x40,
    Json = 0x80,
    Bits = 0xc0,
}

/// Returns the room that is left.
#[inline]
fn append<'a>(room: &'a mut [u8], form: Form, value: &[u8]) -> Option<&'a mut [u8]> {
    let (head, room) = room.split_first_mut()?;
    let (place, rest) = room.split_at_mut_checked(value.len())?;
    *head = form as u8 | value.len() as u8;
    place.copy_from_slice(value);
    Some(rest)
}
