//! YAML files.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, NonFiniteFloatPolicy, Spanned};

use super::{Excess, Fault, MAX_NODES, MAX_OBJECTS};
use crate::object::MAX_DEPTH;

/// The values that a document's aliases may stand for.
pub const MAX_ALIASED: usize = 200_000;

pub fn parse(text: &str) -> Result<Vec<Value>, Fault> {
    let options = serde_saphyr::options! {
        // A snippet of the file could show a credential.
        with_snippet: false,
        // So that `no` stays text where text belongs; the walk makes a flag of it elsewhere.
        strict_booleans: true,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        // Otherwise `password: !secret` is a tag on an empty value.
        reject_unsupported_tags: true,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED },
        budget: serde_saphyr::budget! {
            // Room for a list in `items` around the deepest object.
            max_depth: MAX_DEPTH + 3,
            max_documents: MAX_OBJECTS,
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            // What aliases stand for is limited, so any number of objects may share one anchor.
            max_aliases: MAX_NODES,
            max_anchors: MAX_NODES,
            max_merge_keys: MAX_NODES,
            enforce_alias_anchor_ratio: false,
        },
    };
    match serde_saphyr::from_multiple_with_options::<Spanned<Node>>(text, options) {
        Ok(documents) => Ok(documents.into_iter().map(|document| value(document, text)).collect()),
        Err(why) => {
            let message = why.to_string();
            // What the parser takes for a tag may be a credential.
            let message =
                if message.contains(" tag") { "put quotes around a value that starts with `!`" } else { &message };
            Err(Fault::new("YAML", why.location().map(|place| (place.line(), place.column())), excess(&why), message))
        }
    }
}

fn excess(error: &Error) -> Option<Excess> {
    match error {
        Error::AliasError { error, .. } => excess(error),
        Error::AliasReplayLimitExceeded { .. } => Some(Excess::Aliases),
        Error::Budget { breach, .. } => match breach {
            BudgetBreach::Nodes { .. } | BudgetBreach::Events { .. } => Some(Excess::Nodes),
            BudgetBreach::Documents { .. } => Some(Excess::Objects),
            BudgetBreach::Depth { .. } => Some(Excess::Depth),
            BudgetBreach::ScalarBytes { .. }
            | BudgetBreach::RecordedAnchorEvents { .. }
            | BudgetBreach::RecordedAnchorBytes { .. } => Some(Excess::Aliases),
            _ => None,
        },
        _ => error.to_string().starts_with("recursion limit").then_some(Excess::Depth),
    }
}

/// A value whose numbers are left to be read from the source, so that a key such as `0x1F` or `1.10` keeps its spelling.
enum Node {
    Number,
    Scalar(Value),
    List(Vec<Spanned<Node>>),
    Map(Vec<(String, Spanned<Node>)>),
}

fn value(node: Spanned<Node>, source: &str) -> Value {
    match node.value {
        Node::Number => {
            let span = node.defined.span();
            let range =
                span.byte_offset().zip(span.byte_len()).map(|(start, len)| start as usize..(start + len) as usize);
            let text = range.and_then(|range| source.get(range)).unwrap_or_default();
            let number = text.parse::<serde_json::Number>().ok().filter(|number| number.as_str() == text);
            number.map_or_else(|| text.into(), Value::Number)
        }
        Node::Scalar(scalar) => scalar,
        Node::List(items) => items.into_iter().map(|item| value(item, source)).collect(),
        Node::Map(fields) => fields.into_iter().map(|(key, field)| (key, value(field, source))).collect(),
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Node, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    visit_as!(Node::Scalar(Value::Null); visit_unit());
    visit_as!(Node::Number; visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128), visit_f64(f64));

    fn visit_bool<E>(self, flag: bool) -> Result<Node, E> {
        Ok(Node::Scalar(flag.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(Node::Scalar(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| fields.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }
}
