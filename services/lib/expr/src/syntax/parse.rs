//! Parses a source within limits, on a stack that is deep enough for it.

use std::thread;

use oxc_allocator::Allocator;
use oxc_ast::ast::{Expression, Program, Statement};
use oxc_parser::{ParseOptions, Parser, ParserReturn};
use oxc_span::SourceType;

use super::Refusal;
use crate::SyntaxError;

const MAX_SOURCE_BYTES: usize = 64 * 1024;
const MAX_BRACKET_DEPTH: usize = 128;
/// The parser and the visitors recurse at most once for each token, and this much is enough in an unoptimised build.
const STACK_BYTES_PER_TOKEN: usize = 12 * 1024;
/// Sources up to this size fit on any thread's stack.
const MAX_TOKENS_IN_PLACE: usize = 32;

/// Parses one expression, which a semicolon may follow, and gives its tree to `inspect`.
pub(crate) fn expression<T: Send>(source: &str, inspect: impl FnOnce(&Expression) -> T + Send) -> Result<T, Refusal> {
    with_room(source, || {
        let arena = Allocator::default();
        let parse = |end: usize| parser(&arena, &source[..end]).parse_expression();
        let errors = match parse(source.len()) {
            Ok(tree) => return Ok(inspect(&tree)),
            Err(errors) => errors.into_vec(),
        };
        let Some(error) = errors.first() else { return Err(invalid(source, "not an expression", 0)) };
        let at = error.labels.first().map_or(0, |label| label.offset() as usize);
        let only_semicolons = |rest: &str| {
            let parsed = statements(&arena, rest);
            parsed.diagnostics.is_empty()
                && parsed.program.body.iter().all(|s| matches!(s, Statement::EmptyStatement(_)))
        };
        if source.get(at..).is_some_and(|rest| rest.starts_with(';') && only_semicolons(rest))
            && let Ok(tree) = parse(at)
        {
            return Ok(inspect(&tree));
        }
        Err(invalid(source, &error.message, at))
    })
}

/// Parses the statements of a function body, and gives their tree to `inspect`.
pub(crate) fn script<T: Send>(source: &str, inspect: impl FnOnce(&Program) -> T + Send) -> Result<T, Refusal> {
    with_room(source, || {
        let arena = Allocator::default();
        let parsed = statements(&arena, source);
        match parsed.diagnostics.errors().next() {
            None => Ok(inspect(&parsed.program)),
            Some(error) => {
                Err(invalid(source, &error.message, error.labels.first().map_or(0, |l| l.offset() as usize)))
            }
        }
    })
}

fn parser<'a>(arena: &'a Allocator, source: &'a str) -> Parser<'a> {
    let options =
        ParseOptions { parse_regular_expression: true, allow_return_outside_function: true, ..ParseOptions::default() };
    Parser::new(arena, source, SourceType::script()).with_options(options)
}

fn statements<'a>(arena: &'a Allocator, source: &'a str) -> ParserReturn<'a> {
    parser(arena, source).parse()
}

fn invalid(source: &str, message: &str, at: usize) -> Refusal {
    let before = source.get(..at).unwrap_or(source);
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
    Refusal::Invalid(SyntaxError::new(format!("{message} (line {line}, column {column})")))
}

/// Runs `work` where no source of this size can overflow the stack. The parser has no depth limit of its own, and
/// `!!!!…` or `a => a => …` nest without brackets.
fn with_room<T: Send>(source: &str, work: impl FnOnce() -> Result<T, Refusal> + Send) -> Result<T, Refusal> {
    let refuse = |why: String| Err(Refusal::Unsupported(SyntaxError::new(why)));
    if source.len() > MAX_SOURCE_BYTES {
        return refuse(format!("the source is longer than {} KiB", MAX_SOURCE_BYTES / 1024));
    }
    let (mut tokens, mut depth, mut in_word) = (0, 0usize, false);
    for byte in source.bytes() {
        // Counts each word and each other visible byte, which is never fewer than the tokens that nest.
        let continues_word = in_word && byte.is_ascii_alphabetic();
        tokens += usize::from(!(continues_word || byte.is_ascii_whitespace()));
        in_word = byte.is_ascii_alphabetic();
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_BRACKET_DEPTH {
            return refuse(format!("brackets are nested more than {MAX_BRACKET_DEPTH} deep"));
        }
    }
    if tokens <= MAX_TOKENS_IN_PLACE {
        return work();
    }
    let builder = thread::Builder::new().name("parse".into()).stack_size((tokens + 64) * STACK_BYTES_PER_TOKEN);
    thread::scope(|scope| match builder.spawn_scoped(scope, work) {
        Ok(parsing) => parsing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => refuse(format!("no room to parse the source: {error}")),
    })
}
