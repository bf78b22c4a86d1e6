//! Chooses which operators become calls to `library/integers.js`, where wide integers mix with other numbers.

use oxc_ast::ast::{BinaryExpression, BinaryOperator, Expression, NumericLiteral, UnaryOperator};

use crate::engine::MAX_SAFE_INTEGER;

/// Whether a literal is an integer that a float would round.
pub(super) fn is_wide(literal: &NumericLiteral) -> bool {
    let plain_digits = |raw: &str| !raw.starts_with('0') && raw.bytes().all(|byte| byte.is_ascii_digit());
    literal.value > MAX_SAFE_INTEGER && literal.raw.as_ref().is_some_and(|raw| plain_digits(raw.as_str()))
}

/// The function that replaces an operator. Ordering and loose equality are exact across number types as they are.
pub(super) fn function_for(operator: BinaryOperator, right: &Expression) -> Option<&'static str> {
    Some(match operator {
        BinaryOperator::Addition if !is_text(right) => "$$add",
        BinaryOperator::Subtraction => "$$subtract",
        BinaryOperator::Multiplication => "$$multiply",
        BinaryOperator::Division => "$$divide",
        BinaryOperator::Remainder => "$$remainder",
        BinaryOperator::Exponential => "$$power",
        BinaryOperator::BitwiseAnd => "$$and",
        BinaryOperator::BitwiseOR => "$$or",
        BinaryOperator::BitwiseXOR => "$$xor",
        BinaryOperator::ShiftLeft => "$$left",
        BinaryOperator::ShiftRight => "$$right",
        BinaryOperator::ShiftRightZeroFill => "$$unsignedRight",
        BinaryOperator::StrictEquality if !is_never_wide(right) => "$$same",
        BinaryOperator::StrictInequality if !is_never_wide(right) => "$$differ",
        _ => return None,
    })
}

/// As [`function_for`], but the left operand too can show that the plain operator will do.
pub(super) fn function_for_binary(binary: &BinaryExpression) -> Option<&'static str> {
    function_for(binary.operator, &binary.right).filter(|_| function_for(binary.operator, &binary.left).is_some())
}

fn is_text(operand: &Expression) -> bool {
    matches!(operand, Expression::StringLiteral(_) | Expression::TemplateLiteral(_))
}

fn is_never_wide(operand: &Expression) -> bool {
    match operand {
        Expression::NumericLiteral(literal) => literal.value <= MAX_SAFE_INTEGER,
        Expression::UnaryExpression(unary) => {
            matches!(unary.operator, UnaryOperator::Typeof | UnaryOperator::LogicalNot)
        }
        Expression::NullLiteral(_) | Expression::BooleanLiteral(_) => true,
        _ => is_text(operand) || operand.is_undefined(),
    }
}
