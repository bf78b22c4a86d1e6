//! Reads XML as JSON, so that paths, attributes and custom code work on either.
//!
//! The root element is the document's one key. An element with only text is a string. Otherwise it is
//! an object of its attributes and children, with repeated children in an array and its text in `_text`.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion, escape};
use serde_json::Value;
use trawl_expr::Map;

const MAX_DEPTH: usize = 100;

#[derive(Default)]
struct Element {
    name: String,
    members: Map,
    text: String,
}

impl Element {
    fn open(tag: &BytesStart) -> Result<Self, quick_xml::Error> {
        let mut element = Self { name: tag.local_name().into_inner().into(), ..Self::default() };
        for attribute in tag.attributes() {
            let attribute = attribute?;
            if attribute.key.as_namespace_binding().is_none() {
                let value = attribute.normalized_value(XmlVersion::default())?;
                element.members.insert(attribute.key.local_name().into_inner().into(), value.into());
            }
        }
        Ok(element)
    }

    fn adopt(&mut self, mut child: Self) {
        let text = child.text.trim();
        let value = if child.members.is_empty() {
            text.into()
        } else {
            child.members.extend((!text.is_empty()).then(|| ("_text".to_owned(), text.into())));
            Value::Object(child.members)
        };
        match self.members.get_mut(&child.name) {
            Some(Value::Array(siblings)) => siblings.push(value),
            Some(first) => *first = Value::Array(vec![first.take(), value]),
            None => drop(self.members.insert(child.name, value)),
        }
    }
}

/// Converts a whole document.
pub(crate) fn to_json(text: &str) -> Result<Map, String> {
    convert(text).map_err(|error| format!("it is not valid XML: {error}"))
}

fn convert(text: &str) -> Result<Map, Box<dyn std::error::Error>> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let (mut current, mut parents) = (Element::default(), Vec::new());
    loop {
        match reader.read_event()? {
            Event::Start(_) if parents.len() == MAX_DEPTH => Err(format!("it is nested over {MAX_DEPTH} deep"))?,
            Event::Start(tag) => parents.push(std::mem::replace(&mut current, Element::open(&tag)?)),
            Event::End(_) => {
                let child = std::mem::replace(&mut current, parents.pop().ok_or("a tag closes nothing")?);
                current.adopt(child);
            }
            Event::Text(text) => current.text.push_str(&text),
            Event::CData(text) => current.text.push_str(&text),
            Event::GeneralRef(name) => current.text.push_str(&escape::unescape(&format!("&{};", &*name))?),
            Event::Eof if !parents.is_empty() => Err(format!("<{}> is never closed", current.name))?,
            Event::Eof if current.members.is_empty() => Err("it has no element")?,
            Event::Eof => return Ok(current.members),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn elements_attributes_and_entities_become_members() {
        let text = r#"<?xml version="1.0"?>
            <s:list xmlns:s="urn:x"><f size="1">a &amp; &#66;</f><f><![CDATA[<c>]]></f><end/></s:list>"#;
        let expected = json!({"list": {"f": [{"size": "1", "_text": "a & B"}, "<c>"], "end": ""}});
        assert_eq!(Value::Object(to_json(text).unwrap()), expected);
    }

    #[test]
    fn broken_deep_and_entity_laden_documents_are_refused() {
        for text in ["<a><b></a>", "<a>", "plain", &"<a>".repeat(200), "<!DOCTYPE a [<!ENTITY e \"x\">]><a>&e;</a>"] {
            assert!(to_json(text).is_err(), "{text}");
        }
    }
}
