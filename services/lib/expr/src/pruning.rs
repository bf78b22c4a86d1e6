//! Decides whether a filter can hold when only some of its fields are known, so that files can be skipped,
//! and whether it holds when searches alone settle that, so that JavaScript can be.

use std::ops::Range;
use std::sync::OnceLock;

use oxc_ast::ast::{Expression, LogicalOperator, UnaryOperator};
use oxc_span::GetSpan;

use crate::Expr;
use crate::bounds::Comparison;
use crate::search::Search;

/// Anything nested deeper is judged as a whole.
const MAX_DEPTH: usize = 32;

/// The `&&`, `||`, `!` and `?:` of an expression, down to the parts that they join.
pub(crate) enum Logic {
    Not(Box<Logic>),
    All(Vec<Logic>),
    Any(Vec<Logic>),
    /// The test, then the two branches.
    Choice(Box<[Logic; 3]>),
    /// A stretch of the source, compiled when it is first needed.
    Part(Range<usize>, OnceLock<Option<Expr>>, Option<Comparison>, Option<Box<Search>>),
    Unknown,
}

impl Logic {
    pub fn of(tree: &Expression, source: &str) -> Logic {
        Logic::at_depth(tree, source, 0)
    }

    fn at_depth(tree: &Expression, source: &str, depth: usize) -> Logic {
        let below = |tree: &Expression| Logic::at_depth(tree, source, depth + 1);
        let range = tree.span().start as usize..tree.span().end as usize;
        let part = || Logic::Part(range, OnceLock::new(), Comparison::of(tree), Search::of(tree, source).map(Box::new));
        match tree.without_parentheses() {
            _ if depth > MAX_DEPTH => part(),
            Expression::UnaryExpression(unary) if unary.operator == UnaryOperator::LogicalNot => {
                Logic::Not(Box::new(below(&unary.argument)))
            }
            Expression::ConditionalExpression(choice) => {
                Logic::Choice(Box::new([&choice.test, &choice.consequent, &choice.alternate].map(below)))
            }
            mut rest @ Expression::LogicalExpression(outer) if outer.operator != LogicalOperator::Coalesce => {
                let mut operands = Vec::new();
                while let Expression::LogicalExpression(link) = rest
                    && link.operator == outer.operator
                {
                    operands.push(below(&link.right));
                    rest = &link.left;
                }
                operands.push(below(rest));
                operands.reverse();
                if outer.operator == LogicalOperator::And { Logic::All(operands) } else { Logic::Any(operands) }
            }
            _ => part(),
        }
    }

    /// Whether the expression is truthy, if JavaScript would have needed nothing but searches to tell.
    #[inline]
    pub fn searched(&self, finds: &impl Fn(&Search) -> Option<bool>) -> Option<bool> {
        let first = |operands: &[Logic], decisive: bool| {
            let mut truths = operands.iter().map(|operand| operand.searched(finds));
            truths.find(|truth| *truth != Some(!decisive)).unwrap_or(Some(!decisive))
        };
        match self {
            Logic::Not(inner) => inner.searched(finds).map(|value| !value),
            Logic::All(operands) => first(operands, false),
            Logic::Any(operands) => first(operands, true),
            Logic::Choice(parts) => parts[if parts[0].searched(finds)? { 1 } else { 2 }].searched(finds),
            Logic::Part(.., search) => finds(search.as_deref()?),
            Logic::Unknown => None,
        }
    }

    /// Whether the expression is truthy, or `None` if that depends on a part that `judge` cannot decide.
    ///
    /// A part that might throw does not spoil a `false`, since an expression that throws does not hold either.
    pub fn truth(&self, source: &str, judge: &dyn Fn(&Expr, Option<&Comparison>) -> Option<bool>) -> Option<bool> {
        let truth = |logic: &Logic| logic.truth(source, judge);
        let decided_by = |operands: &[Logic], decisive: bool| {
            let mut all_known = true;
            for operand in operands {
                match truth(operand) {
                    Some(value) if value == decisive => return Some(decisive),
                    value => all_known &= value.is_some(),
                }
            }
            all_known.then_some(!decisive)
        };
        match self {
            Logic::Not(inner) => truth(inner).map(|value| !value),
            Logic::All(operands) => decided_by(operands, false),
            Logic::Any(operands) => decided_by(operands, true),
            Logic::Choice(parts) => match truth(&parts[0]) {
                Some(true) => truth(&parts[1]),
                Some(false) => truth(&parts[2]),
                None => truth(&parts[1]).filter(|value| truth(&parts[2]) == Some(*value)),
            },
            Logic::Part(range, compiled, comparison, _) => judge(
                compiled.get_or_init(|| Expr::compile(&source[range.clone()]).ok()).as_ref()?,
                comparison.as_ref(),
            ),
            Logic::Unknown => None,
        }
    }
}
