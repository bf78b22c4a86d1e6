//! Finds the names that a source declares for itself, which hide fields of the same name.

use std::collections::HashSet;

use oxc_ast::AstKind;
use oxc_ast::ast::VariableDeclarationKind;
use oxc_ast_visit::Visit;
use oxc_span::{GetSpan, Span};

/// The span of `node`, if it opens a scope.
pub(super) fn scope_of(node: AstKind) -> Option<Span> {
    if let AstKind::SwitchStatement(switch) = node {
        return Some(Span::new(switch.discriminant.span().end, switch.span.end));
    }
    let is_block = matches!(
        node,
        AstKind::BlockStatement(_)
            | AstKind::ForStatement(_)
            | AstKind::ForInStatement(_)
            | AstKind::ForOfStatement(_)
            | AstKind::CatchClause(_)
            | AstKind::Class(_)
    );
    (is_block || holds_vars(node)).then(|| node.span())
}

fn holds_vars(node: AstKind) -> bool {
    matches!(
        node,
        AstKind::Program(_)
            | AstKind::Function(_)
            | AstKind::ArrowFunctionExpression(_)
            | AstKind::FunctionBody(_)
            | AstKind::StaticBlock(_)
    )
}

/// Every declared name, with the scope that it is visible in. A pass of its own, because declarations are hoisted.
#[derive(Default)]
pub(super) struct Declarations<'a> {
    ancestors: Vec<AstKind<'a>>,
    declared: HashSet<(Span, &'a str)>,
}

impl<'a> Declarations<'a> {
    pub fn declares(&self, scopes: &[Span], name: &'a str, used_at: Span) -> bool {
        scopes.iter().any(|scope| scope.contains_inclusive(used_at) && self.declared.contains(&(*scope, name)))
    }

    fn scope_of_binding(&self) -> Option<Span> {
        let mut outward = self.ancestors.iter().rev().copied();
        let declaration =
            outward.find(|node| matches!(node, AstKind::VariableDeclaration(_)) || scope_of(*node).is_some())?;
        let is_own_name =
            self.ancestors.last().is_some_and(|parent| matches!(parent, AstKind::Function(_) | AstKind::Class(_)));
        let hoisted = match declaration {
            AstKind::VariableDeclaration(variables) => variables.kind == VariableDeclarationKind::Var,
            AstKind::Function(function) if is_own_name && function.is_declaration() => true,
            AstKind::Class(class) if is_own_name && class.is_declaration() => false,
            _ => return Some(declaration.span()),
        };
        outward.filter(|node| !hoisted || holds_vars(*node)).find_map(scope_of)
    }
}

impl<'a> Visit<'a> for Declarations<'a> {
    fn enter_node(&mut self, node: AstKind<'a>) {
        if let AstKind::BindingIdentifier(binding) = node
            && let Some(scope) = self.scope_of_binding()
        {
            self.declared.insert((scope, binding.name.as_str()));
        }
        self.ancestors.push(node);
    }

    fn leave_node(&mut self, _: AstKind<'a>) {
        self.ancestors.pop();
    }
}
