//! An XML document as JSON, for `C.Text.parseXml` and for responses.
//!
//! The root element is the document's one member. An element with only text is a string. Any other is an object of its
//! attributes, its children and its text, with repeated children in an array.

use std::error::Error;

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use serde_json::Value;

use crate::Map;

const MAX_DEPTH: usize = 100;

/// What of a document to keep, and where.
pub struct Keep<'a> {
    /// The member that holds the text of an element that is an object.
    pub text_as: &'a str,
    /// Whether attributes are members.
    pub attributes: bool,
    /// Whether namespace declarations and prefixes are kept with them.
    pub namespaces: bool,
    /// Elements whose text is one of these are left out.
    pub non_values: &'a [String],
}

#[derive(Default)]
struct Element {
    name: String,
    members: Map,
    text: String,
}

/// Converts a whole document, or says why it is not well formed.
pub fn parse(xml: &str, keep: &Keep) -> Result<Map, Box<dyn Error>> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut current, mut ancestors) = (Element::default(), Vec::new());
    loop {
        match reader.read_event()? {
            Event::Start(_) if ancestors.len() == MAX_DEPTH => Err(format!("it is nested over {MAX_DEPTH} deep"))?,
            Event::Start(tag) => ancestors.push(std::mem::replace(&mut current, Element::open(&tag, keep)?)),
            Event::End(_) => {
                let closed = std::mem::replace(&mut current, ancestors.pop().ok_or("a tag closes nothing")?);
                current.adopt(closed, keep);
            }
            Event::Text(text) => current.text.push_str(&text.xml10_content()),
            Event::CData(text) => current.text.push_str(&text.xml10_content()),
            Event::GeneralRef(name) => current.text.push_str(&unescape(&format!("&{};", name.xml10_content()))?),
            Event::Eof if !ancestors.is_empty() => Err(format!("<{}> is never closed", current.name))?,
            Event::Eof if current.members.is_empty() => Err("it has no element")?,
            Event::Eof => return Ok(current.members),
            _ => {}
        }
    }
}

impl Element {
    fn open(tag: &BytesStart, keep: &Keep) -> Result<Element, quick_xml::Error> {
        let namespaces = keep.attributes && keep.namespaces;
        let shown =
            |name: &str| name.split_once(':').filter(|_| !namespaces).map_or(name, |(_, local)| local).to_owned();
        let mut members = Map::new();
        for attribute in tag.attributes().filter(|_| keep.attributes) {
            let attribute = attribute?;
            if namespaces || attribute.key.as_namespace_binding().is_none() {
                members.insert(shown(attribute.key.0), attribute.normalized_value(XmlVersion::Implicit1_0)?.into());
            }
        }
        Ok(Element { name: shown(tag.name().0), members, text: String::new() })
    }

    fn adopt(&mut self, Element { name, mut members, text }: Element, keep: &Keep) {
        let text = text.trim();
        if keep.non_values.iter().any(|non_value| non_value == text) {
            return;
        }
        let value = if members.is_empty() {
            text.into()
        } else {
            members.extend((!text.is_empty()).then(|| (keep.text_as.to_owned(), text.into())));
            members.into()
        };
        match self.members.get_mut(&name) {
            Some(Value::Array(siblings)) => siblings.push(value),
            Some(sibling) => *sibling = vec![sibling.take(), value].into(),
            None => drop(self.members.insert(name, value)),
        }
    }
}
