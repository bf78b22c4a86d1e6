//! `C.Text.parseXml`: an XML document as JSON.

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use serde_json::Value;

use crate::Map;

const MAX_DEPTH: usize = 60;

/// What of a document to keep.
pub(super) struct Keep {
    pub attributes: bool,
    /// Namespace declarations and prefixes.
    pub metadata: bool,
    /// Elements whose text is one of these are left out.
    pub non_values: Vec<String>,
}

#[derive(Default)]
struct Element {
    name: String,
    members: Map,
    text: String,
}

/// The document as an object with a member for its root, or `None` if it is not well formed.
pub(super) fn parse(xml: &str, keep: &Keep) -> Option<Value> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut ancestors = Vec::new();
    let mut current = Element::default();
    loop {
        match reader.read_event().ok()? {
            Event::Start(_) if ancestors.len() == MAX_DEPTH => return None,
            Event::Start(tag) => ancestors.push(std::mem::replace(&mut current, Element::open(&tag, keep)?)),
            Event::End(_) => {
                let closed = std::mem::replace(&mut current, ancestors.pop()?);
                current.adopt(closed, keep);
            }
            Event::Text(text) => current.text.push_str(&text.xml10_content()),
            Event::CData(text) => current.text.push_str(&text.xml10_content()),
            Event::GeneralRef(name) => current.text.push_str(&unescape(&format!("&{};", name.xml10_content())).ok()?),
            Event::Eof => return (ancestors.is_empty() && !current.members.is_empty()).then(|| current.members.into()),
            _ => {}
        }
    }
}

impl Element {
    fn open(tag: &BytesStart, keep: &Keep) -> Option<Element> {
        let metadata = keep.attributes && keep.metadata;
        let shown = |name: &str| name.split_once(':').filter(|_| !metadata).map_or(name, |(_, local)| local).to_owned();
        let mut members = Map::new();
        for attribute in tag.attributes().filter(|_| keep.attributes) {
            let attribute = attribute.ok()?;
            if metadata || attribute.key.as_namespace_binding().is_none() {
                members
                    .insert(shown(attribute.key.0), attribute.normalized_value(XmlVersion::Implicit1_0).ok()?.into());
            }
        }
        Some(Element { name: shown(tag.name().0), members, text: String::new() })
    }

    fn adopt(&mut self, Element { name, mut members, text }: Element, keep: &Keep) {
        let text = text.trim();
        if keep.non_values.iter().any(|non_value| non_value == text) {
            return;
        }
        let value = if members.is_empty() {
            text.into()
        } else {
            members.extend((!text.is_empty()).then(|| ("value".to_owned(), text.into())));
            members.into()
        };
        match self.members.get_mut(&name) {
            Some(Value::Array(siblings)) => siblings.push(value),
            Some(sibling) => *sibling = vec![sibling.take(), value].into(),
            None => drop(self.members.insert(name, value)),
        }
    }
}
