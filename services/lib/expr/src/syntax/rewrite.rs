//! Turns the dialect into plain JavaScript by editing its text, and notes the names that it reads.
//!
//! Member accesses become optional, `__e.name` becomes a parameter, and arithmetic goes through functions that keep
//! wide integers exact.

use std::collections::HashSet;

use oxc_ast::AstKind;
use oxc_ast::ast::{
    AssignmentExpression, AssignmentTarget, Expression, IdentifierReference, SimpleAssignmentTarget, UnaryOperator,
};
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};

use super::names::{Names, is_global};
use super::operators::{function_for, function_for_binary, is_wide};
use super::scopes::{Declarations, scope_of};
use super::{EVENT, Refusal, constant_text};
use crate::SyntaxError;

/// Deeper trees would run out of the engine's stack, and it is better to say so before they run.
const MAX_DEPTH: usize = 500;

pub(super) struct Rewriter<'a> {
    declarations: Declarations<'a>,
    ancestors: Vec<AstKind<'a>>,
    scopes: Vec<Span>,
    /// Lists joined by `||` or `&&` add nothing, since the engine reads them in a loop.
    depth: usize,
    /// Member accesses where JavaScript forbids `?.`: what is assigned to, constructed, or used as a template's tag.
    not_optional: HashSet<Span>,
    /// Edits at one position apply in the order in which they were made.
    edits: Vec<(Span, String)>,
    /// Each `__e.name`, with the parameter that can stand for it.
    event_members: Vec<(Span, String)>,
    names: Names,
    unsupported: Option<String>,
}

impl<'a> Rewriter<'a> {
    pub fn new(declarations: Declarations<'a>, whole_event: bool) -> Rewriter<'a> {
        let mut names = Names::default();
        names.whole_event = whole_event;
        Rewriter {
            declarations,
            ancestors: Vec::new(),
            scopes: Vec::new(),
            depth: 0,
            not_optional: HashSet::new(),
            edits: Vec::new(),
            event_members: Vec::new(),
            names,
            unsupported: None,
        }
    }

    /// The edited text of the visited `span` of `source`.
    pub fn finish(mut self, source: &str, span: Span) -> Result<(String, Names), Refusal> {
        if let Some(why) = self.unsupported {
            return Err(Refusal::Unsupported(SyntaxError::new(why)));
        }
        // With the event at hand its members are read from it, so that they show what was assigned to them.
        if !self.names.whole_event {
            self.edits.append(&mut self.event_members);
        }
        self.edits.sort_by_key(|(span, _)| span.start);
        let mut text = String::new();
        let mut copied = span.start as usize;
        for (span, replacement) in &self.edits {
            // An edit inside a replaced `__e.name` has nothing left to change.
            if let Some(kept) = source.get(copied..span.start as usize) {
                text.extend([kept, replacement]);
                copied = span.end as usize;
            }
        }
        text.push_str(&source[copied..span.end as usize]);
        Ok((text, self.names))
    }

    fn replace(&mut self, start: u32, end: u32, text: impl Into<String>) {
        self.edits.push((Span::new(start, end), text.into()));
    }

    fn insert(&mut self, at: u32, text: impl Into<String>) {
        self.replace(at, at, text);
    }

    fn forbid_optional(&mut self, mut link: &Expression<'a>) {
        while self.not_optional.insert(link.span()) {
            link = match link {
                Expression::CallExpression(call) => &call.callee,
                _ if let Some(member) = link.as_member_expression() => member.object(),
                _ => return,
            };
        }
    }

    fn read(&mut self, identifier: &IdentifierReference<'a>) {
        let name = identifier.name.as_str();
        let in_function = || self.ancestors.iter().any(|node| matches!(node, AstKind::Function(_)));
        if self.declarations.declares(&self.scopes, name, identifier.span) || (name == "arguments" && in_function()) {
            return;
        }
        let mut path = vec![name];
        let mut spans = vec![identifier.span];
        let mut call = None;
        for node in self.ancestors.iter().rev() {
            let reached = spans[spans.len() - 1];
            path.push(match node {
                AstKind::StaticMemberExpression(member) => member.property.name.as_str(),
                AstKind::ComputedMemberExpression(member)
                    if member.object.span() == reached
                        && let Some(key) = constant_text(&member.expression) =>
                {
                    key
                }
                AstKind::CallExpression(found) if found.callee.span() == reached => {
                    call = Some(*found);
                    break;
                }
                _ => break,
            });
            spans.push(node.span());
        }

        if is_global(name) {
            self.names.read_global(&path);
            match (path.as_slice(), call) {
                (["C", "Secret"], Some(call)) => {
                    if let Some(id) = call.arguments.first().and_then(|id| constant_text(id.as_expression()?)) {
                        self.names.read_secret(id);
                    }
                }
                (["Number"], Some(_)) => self.edits.push((identifier.span, "$$number".into())),
                _ => {}
            }
            return;
        }
        if call.is_some() && path.len() > 1 {
            // The last name is a method, which reads all of the value before it.
            path.pop();
        }
        if name == EVENT {
            self.names.touch_event(path.get(1).copied());
        }
        if name != EVENT {
            self.names.read_field(&path, true);
        } else if path.len() > 1 && !self.not_optional.contains(&spans[1]) {
            let parameter = self.names.read_field(&path[1..], false);
            self.event_members.push((spans[1], parameter));
        } else {
            self.names.whole_event = true;
        }
    }

    /// Turns `x += y` into `x = $$add(x, y)`, and `a.b += y` into `$$update($$add, a, "b")(y)`.
    fn compound(assignment: &AssignmentExpression<'a>) -> Option<Compound> {
        let function = function_for(assignment.operator.to_binary_operator()?, &assignment.right)?;
        let left = assignment.left.span();
        if left.start != assignment.span.start {
            return None;
        }
        let right = assignment.right.span().start;
        let update = format!(" $$update({function}, ");
        Some(match &assignment.left {
            AssignmentTarget::AssignmentTargetIdentifier(variable) => Compound {
                opening: String::new(),
                joints: vec![(Span::new(left.end, right), format!(" = {function}({}, ", variable.name))],
            },
            AssignmentTarget::StaticMemberExpression(member) if !member.object.is_super() => Compound {
                opening: update,
                joints: vec![(Span::new(member.object.span().end, right), format!(", \"{}\")(", member.property.name))],
            },
            AssignmentTarget::ComputedMemberExpression(member) if !member.object.is_super() => {
                let key = member.expression.span();
                let before_key = Span::new(member.object.span().end, key.start);
                Compound {
                    opening: update,
                    joints: vec![(before_key, ", (".into()), (Span::new(key.end, right), "))(".into())],
                }
            }
            _ => return None,
        })
    }

    fn may_be_optional(&self, member: Span, object: &Expression, optional: bool) -> bool {
        !optional && !object.is_super() && !self.not_optional.contains(&member)
    }
}

/// The edits that turn a compound assignment into a call, but for its closing parenthesis.
struct Compound {
    opening: String,
    joints: Vec<(Span, String)>,
}

fn unary_function(operator: UnaryOperator) -> Option<&'static str> {
    match operator {
        UnaryOperator::UnaryPlus => Some(" $$number("),
        UnaryOperator::Typeof => Some(" $$typeof("),
        _ => None,
    }
}

impl<'a> Visit<'a> for Rewriter<'a> {
    fn enter_node(&mut self, node: AstKind<'a>) {
        self.depth += usize::from(!matches!(node, AstKind::LogicalExpression(_)));
        if self.depth > MAX_DEPTH && self.unsupported.is_none() {
            self.unsupported = Some(format!("operations are nested more than {MAX_DEPTH} deep"));
        }
        match node {
            AstKind::IdentifierReference(identifier) if self.unsupported.is_none() => self.read(identifier),
            AstKind::NumericLiteral(literal) if is_wide(literal) => self.insert(literal.span.end, "n"),
            AstKind::NewExpression(new) => self.forbid_optional(&new.callee),
            AstKind::TaggedTemplateExpression(tagged) => self.forbid_optional(&tagged.tag),
            AstKind::UpdateExpression(_) => self.names.assigns = true,
            AstKind::BinaryExpression(binary) if let Some(function) = function_for_binary(binary) => {
                self.insert(binary.span.start, format!(" {function}("));
            }
            AstKind::UnaryExpression(unary) if let Some(function) = unary_function(unary.operator) => {
                self.replace(unary.span.start, unary.argument.span().start, function);
            }
            AstKind::UnaryExpression(unary) if unary.operator == UnaryOperator::Delete => {
                self.names.assigns = true;
                let object = unary.argument.get_member_expr().map(|member| member.object());
                self.names.whole_event |= object.is_some_and(|object| object.is_specific_id(EVENT));
            }
            AstKind::AssignmentExpression(assignment) => {
                self.names.assigns = true;
                if let Some(compound) = Self::compound(assignment) {
                    self.insert(assignment.span.start, compound.opening);
                }
            }
            AstKind::ImportExpression(_) | AstKind::AwaitExpression(_) => {
                self.unsupported = Some("expressions cannot import or await".into());
            }
            _ => {}
        }
        self.scopes.extend(scope_of(node));
        self.ancestors.push(node);
    }

    fn leave_node(&mut self, node: AstKind<'a>) {
        self.depth -= usize::from(!matches!(node, AstKind::LogicalExpression(_)));
        self.ancestors.pop();
        if scope_of(node).is_some() {
            self.scopes.pop();
        }
        match node {
            AstKind::StaticMemberExpression(member)
                if self.may_be_optional(member.span, &member.object, member.optional) =>
            {
                self.replace(member.object.span().end, member.property.span.start, "?.");
            }
            AstKind::ComputedMemberExpression(member)
                if self.may_be_optional(member.span, &member.object, member.optional) =>
            {
                self.insert(member.object.span().end, "?.");
            }
            AstKind::BinaryExpression(binary) if function_for_binary(binary).is_some() => {
                self.replace(binary.left.span().end, binary.right.span().start, ", ");
                self.insert(binary.span.end, ")");
            }
            AstKind::UnaryExpression(unary) if unary_function(unary.operator).is_some() => {
                self.insert(unary.span.end, ")")
            }
            AstKind::AssignmentExpression(assignment) if let Some(compound) = Self::compound(assignment) => {
                self.edits.extend(compound.joints);
                self.insert(assignment.span.end, ")");
            }
            _ => {}
        }
    }

    fn visit_simple_assignment_target(&mut self, target: &SimpleAssignmentTarget<'a>) {
        if let Some(member) = target.as_member_expression() {
            self.not_optional.insert(member.span());
            self.forbid_optional(member.object());
        }
        walk::walk_simple_assignment_target(self, target);
    }
}
