//! Searches of a field's text, the commonest filters: `/re/.test(f)`, `f.match(/re/)` and `f.includes('text')`.
//!
//! QuickJS copies the text and tries a regex at each character, which is ten times slower than [`JsRegex`].

use std::sync::OnceLock;

use oxc_ast::ast::Expression;
use oxc_span::GetSpan;

use crate::JsRegex;
use crate::syntax::constant_text;

pub(crate) struct Search {
    pub field: String,
    sought: Sought,
}

enum Sought {
    Text(String),
    /// A literal. It is compiled when it is first needed, and kept if it matches in linear time.
    Regex(String, OnceLock<Option<JsRegex>>),
}

impl Search {
    pub fn of(tree: &Expression, source: &str) -> Option<Search> {
        let Expression::CallExpression(call) = tree.without_parentheses() else { return None };
        let (Expression::StaticMemberExpression(method), [argument]) = (&call.callee, &call.arguments[..]) else {
            return None;
        };
        let regex = |literal: &Expression| Sought::Regex(literal.span().source_text(source).into(), OnceLock::new());
        let (field, sought) = match (&method.object, method.property.name.as_str(), argument.as_expression()?) {
            (literal @ Expression::RegExpLiteral(_), "test", Expression::Identifier(field))
            | (Expression::Identifier(field), "match", literal @ Expression::RegExpLiteral(_)) => {
                (field, regex(literal))
            }
            (Expression::Identifier(field), "includes", text) => (field, Sought::Text(constant_text(text)?.into())),
            _ => return None,
        };
        Some(Search { field: field.name.to_string(), sought })
    }

    /// `None` leaves it to JavaScript.
    pub fn finds(&self, text: &str) -> Option<bool> {
        match &self.sought {
            Sought::Text(sought) => Some(text.contains(sought)),
            Sought::Regex(literal, compiled) => {
                let regex =
                    compiled.get_or_init(|| JsRegex::parse(literal).ok().filter(JsRegex::is_linear)).as_ref()?;
                // JavaScript sees two characters in each of these.
                let has_pairs = |text: &str| text.bytes().fold(0, u8::max) >= 0xf0;
                (!has_pairs(text) && literal.is_ascii()).then(|| regex.is_match(text))
            }
        }
    }
}
