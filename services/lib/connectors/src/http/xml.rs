//! Reads XML as JSON, so that paths, attributes and custom code work on either.

use trawl_expr::Map;
use trawl_expr::xml::{Keep, parse};

/// Converts a whole document.
pub(crate) fn to_json(text: &str) -> Result<Map, String> {
    let keep = Keep { text_as: "_text", attributes: true, namespaces: false, non_values: &[] };
    parse(text, &keep).map_err(|error| format!("it is not valid XML: {error}"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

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
