//! Reads source text: what it names, and the plain JavaScript function that means the same.

mod names;
mod operators;
pub(crate) mod parse;
mod rewrite;
mod scopes;

use std::sync::Arc;

use oxc_ast::ast::{Expression, UnaryOperator};
use oxc_ast_visit::Visit;
use oxc_span::GetSpan;
use serde_json::Value;

pub(crate) use names::Names;

use crate::SyntaxError;
use crate::engine::json_number;
use crate::pruning::Logic;
use rewrite::Rewriter;
use scopes::Declarations;

/// The variable that holds the whole event.
const EVENT: &str = "__e";

/// A source, ready for the engine.
pub(crate) struct Program {
    /// A function with a parameter for each of `names.fields`, then the event if `names.whole_event`.
    pub code: Arc<str>,
    pub names: Names,
}

/// An expression's program, and what can be said of it without running it.
pub(crate) struct Analysis {
    pub program: Program,
    pub constant: Option<Value>,
    pub logic: Logic,
}

/// Why a source has no program.
pub(crate) enum Refusal {
    /// It is not JavaScript, so it may be meant as text.
    Invalid(SyntaxError),
    /// It is past a limit, or uses something that cannot run here.
    Unsupported(SyntaxError),
}

impl From<Refusal> for SyntaxError {
    fn from(refusal: Refusal) -> SyntaxError {
        let (Refusal::Invalid(error) | Refusal::Unsupported(error)) = refusal;
        error
    }
}

pub(crate) fn expression(source: &str) -> Result<Analysis, Refusal> {
    parse::expression(source, |tree| {
        let mut declarations = Declarations::default();
        declarations.visit_expression(tree);
        let mut rewriter = Rewriter::new(declarations, false);
        rewriter.visit_expression(tree);
        let (body, names) = rewriter.finish(source, tree.span())?;
        let code = format!("{} return ({body}); }})", names.function_head()).into();
        let logic = if names.assigns { Logic::Unknown } else { Logic::of(tree, source) };
        Ok(Analysis { program: Program { code, names }, constant: constant(tree), logic })
    })?
}

pub(crate) fn script(source: &str) -> Result<Program, Refusal> {
    parse::script(source, |tree| {
        let mut declarations = Declarations::default();
        declarations.visit_program(tree);
        let mut rewriter = Rewriter::new(declarations, true);
        rewriter.visit_program(tree);
        let (body, names) = rewriter.finish(source, tree.span)?;
        let code = format!("{} (() => {{ {body}\n}})(); return {EVENT}; }})", names.function_head()).into();
        Ok(Program { code, names })
    })?
}

pub(crate) fn constant(tree: &Expression) -> Option<Value> {
    match tree.without_parentheses() {
        Expression::NullLiteral(_) => Some(Value::Null),
        Expression::BooleanLiteral(literal) => Some(literal.value.into()),
        Expression::NumericLiteral(literal) if !operators::is_wide(literal) => Some(json_number(literal.value)),
        Expression::UnaryExpression(unary) if unary.operator == UnaryOperator::UnaryNegation => {
            constant(&unary.argument)?.as_f64().map(|number| json_number(-number))
        }
        other => constant_text(other).map(Value::from),
    }
}

pub(crate) fn constant_text<'a>(tree: &'a Expression) -> Option<&'a str> {
    match tree {
        Expression::StringLiteral(literal) => literal.value.as_str(),
        Expression::TemplateLiteral(template) => match &template.quasis[..] {
            [only] => only.value.cooked?.as_str(),
            _ => None,
        },
        _ => None,
    }
}
