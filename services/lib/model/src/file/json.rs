//! JSON files.

use std::cell::Cell;
use std::collections::HashSet;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::{Excess, Fault, MAX_NODES};

pub fn parse(text: &str) -> Result<Vec<Value>, Fault> {
    let nodes = Cell::new(0);
    let vetted = Vetting { nodes: &nodes }.deserialize(&mut serde_json::Deserializer::from_str(text));
    vetted.and_then(|()| serde_json::from_str(text)).map(|document| vec![document]).map_err(|why| {
        let message = if is_at_comment(text, &why) { "it may have no comments".into() } else { why.to_string() };
        let too_deep = message.starts_with("recursion limit").then_some(Excess::Depth);
        let excess = too_deep.or((nodes.get() > MAX_NODES).then_some(Excess::Nodes));
        Fault::new("JSON", Some((why.line() as u64, why.column() as u64)), excess, &message)
    })
}

fn is_at_comment(text: &str, error: &serde_json::Error) -> bool {
    let line = text.split('\n').nth(error.line().saturating_sub(1));
    let rest = line.and_then(|line| line.get(error.column().saturating_sub(1)..));
    rest.is_some_and(|rest| rest.starts_with("//") || rest.starts_with("/*"))
}

/// A first reading, which builds nothing. It counts the keys and values, and refuses a key that an object has twice:
/// a `Value` would silently keep the last.
#[derive(Clone, Copy)]
struct Vetting<'a> {
    nodes: &'a Cell<usize>,
}

impl Vetting<'_> {
    fn count<E: de::Error>(self, nodes: usize) -> Result<(), E> {
        self.nodes.update(|counted| counted + nodes);
        if self.nodes.get() > MAX_NODES { Err(E::custom(Excess::Nodes)) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for Vetting<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Vetting<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    visit_as!((); visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {
            self.count(1)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let mut keys = HashSet::new();
        while let Some(key) = fields.next_key::<String>()? {
            if let Some(key) = keys.replace(key) {
                return Err(de::Error::custom(format!("the key `{key}` appears twice in one object")));
            }
            self.count(2)?;
            fields.next_value_seed(self)?;
        }
        Ok(())
    }
}
