//! Puts a user's text into an expression so that it stays text wherever it lands.

use std::ops::Range;

use oxc_ast::AstKind;
use oxc_ast_visit::Visit;
use oxc_span::{GetSpan, Span};
use serde_json::Value;

use crate::engine::json_number;
use crate::expr::looks_like_code;
use crate::syntax::{Refusal, parse};

/// How a field is compiled, which decides what in it is code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// By [`Expr::request_field`](crate::Expr::request_field).
    RequestField,
    /// By [`Expr::compile`](crate::Expr::compile), [`Expr::or_literal`](crate::Expr::or_literal) or
    /// [`JsRegex::parse`](crate::JsRegex::parse).
    Expression,
    /// By [`Expr::statements`](crate::Expr::statements).
    Script,
}

/// Replaces each range of `src` with its text. The ranges must lie on character boundaries and must not overlap.
///
/// In a string, template or regex the text is escaped. In code it becomes a string, unless it is a plain number or a
/// boolean. A field that was literal text evaluates to the filled text, whatever that holds.
pub fn splice(reading: Reading, src: &str, holes: &[(Range<usize>, &str)]) -> String {
    if holes.is_empty() {
        return src.to_owned();
    }
    let mut holes = holes.to_vec();
    holes.sort_by_key(|(range, _)| range.start);
    // What a hole holds now (a description, with quotes and parentheses of its own) says nothing about the field.
    let masked = fill(src, &holes, |out, range, _| out.push_str(&"_".repeat(range.len())));
    match tokens(reading, &masked) {
        Some(tokens) => fill(src, &holes, |out, range, text| {
            let around = tokens.partition_point(|(span, _)| span.start as usize <= range.start).checked_sub(1);
            match around.map(|index| tokens[index]).filter(|(span, _)| range.end <= span.end as usize) {
                Some((_, Token::String)) => push_in_string(out, text),
                Some((_, Token::Template)) if text.is_empty() && out.ends_with('$') => out.push_str("${''}"),
                Some((_, Token::Template)) => push_in_string(out, text),
                Some((_, Token::Regex)) => push_in_regex(out, text),
                Some((span, Token::Name)) => push_in_code(out, text, span.size() as usize == range.len()),
                // A comment, which has no use for the text.
                None => out.push(' '),
            }
        }),
        None => {
            let text = fill(src, &holes, |out, _, text| out.push_str(text));
            if is_text(reading, &text) { text } else { Value::String(text).to_string() }
        }
    }
}

fn fill(src: &str, holes: &[(Range<usize>, &str)], mut push: impl FnMut(&mut String, &Range<usize>, &str)) -> String {
    let mut out = String::new();
    let mut copied = 0;
    for (range, text) in holes {
        out.push_str(&src[copied..range.start]);
        push(&mut out, range, text);
        copied = range.end;
    }
    out + &src[copied..]
}

fn is_text(reading: Reading, source: &str) -> bool {
    match reading {
        Reading::RequestField if !looks_like_code(source) => true,
        Reading::Script => matches!(parse::script(source, |_| ()), Err(Refusal::Invalid(_))),
        _ => matches!(parse::expression(source, |_| ()), Err(Refusal::Invalid(_))),
    }
}

#[derive(Clone, Copy)]
enum Token {
    String,
    Template,
    Regex,
    Name,
}

/// The tokens that a masked hole can be part of, in order, or `None` if the field is not code.
fn tokens(reading: Reading, masked: &str) -> Option<Vec<(Span, Token)>> {
    struct Tokens(Vec<(Span, Token)>);
    impl<'a> Visit<'a> for Tokens {
        fn enter_node(&mut self, node: AstKind<'a>) {
            let token = match node {
                AstKind::StringLiteral(_) => Token::String,
                AstKind::TemplateElement(_) => Token::Template,
                AstKind::RegExpLiteral(_) => Token::Regex,
                AstKind::IdentifierReference(_) | AstKind::IdentifierName(_) | AstKind::BindingIdentifier(_) => {
                    Token::Name
                }
                _ => return,
            };
            self.0.push((node.span(), token));
        }
    }
    let mut found = Tokens(Vec::new());
    match reading {
        Reading::RequestField if !looks_like_code(masked) => return None,
        Reading::Script => parse::script(masked, |tree| found.visit_program(tree)).ok()?,
        _ => parse::expression(masked, |tree| found.visit_expression(tree)).ok()?,
    }
    found.0.sort_by_key(|(span, _)| span.start);
    Some(found.0)
}

/// A backslash just before a hole, as in `'DOMAIN\<User|…>'`, would otherwise escape the first thing put after it.
fn close_escape(out: &mut String) {
    if out.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1 {
        out.push('\\');
    }
}

fn push_in_string(out: &mut String, text: &str) {
    close_escape(out);
    for c in text.chars() {
        match c {
            '\\' | '\'' | '"' | '`' | '$' | '{' => out.extend(['\\', c]),
            _ => push_visible(out, c),
        }
    }
}

fn push_in_regex(out: &mut String, text: &str) {
    close_escape(out);
    if text.is_empty() && out.ends_with(['/', '(']) {
        out.push_str("(?:)");
    }
    for c in text.chars() {
        match c {
            _ if r"\^$.*+?()[]{}|/".contains(c) => out.extend(['\\', c]),
            // These have a meaning in a class or after `(?`, and no escape of their own under the `u` flag.
            _ if "-=!<:,".contains(c) => out.push_str(&format!("\\x{:02x}", u32::from(c))),
            _ => push_visible(out, c),
        }
    }
}

fn push_visible(out: &mut String, c: char) {
    if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') {
        out.push_str(&format!("\\u{:04x}", u32::from(c)));
    } else {
        out.push(c);
    }
}

fn push_in_code(out: &mut String, text: &str, is_whole_name: bool) {
    let quoted = Value::from(text).to_string();
    let before = out.trim_end();
    if !is_whole_name {
        // Part of a field's name, as in `count_<Kind|…>`. Anything that a name cannot hold makes a syntax error.
        let fits = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        out.push_str(if fits { text } else { &quoted });
    } else if let Some(object) = before.strip_suffix('.').filter(|_| !before.ends_with("...")) {
        out.truncate(object.trim_suffix('?').len());
        out.extend(["[", &quoted, "]"]);
    } else if prints_as_itself(text) {
        out.extend([if text.starts_with('-') { " " } else { "" }, text]);
    } else {
        out.push_str(&quoted);
    }
}

/// Whether text is a literal that loses nothing, unlike `007` or `1.10`.
fn prints_as_itself(text: &str) -> bool {
    let is_integer =
        !text.starts_with('0') && (1..=40).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_digit());
    let is_number =
        || text.parse::<f64>().is_ok_and(|n| json_number(n).as_number().is_some_and(|n| n.as_str() == text));
    matches!(text, "true" | "false") || is_integer || is_number()
}
