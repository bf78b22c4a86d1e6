//! The function `xml_unroll`: makes an event of each of some elements in the XML of `_raw`.

use quick_xml::events::Event as Token;
use quick_xml::{Reader, Writer};
use trawl_expr::JsRegex;
use trawl_model::config::functions;

use super::datum::Datum;
use super::field_path::Name;
use super::{Action, Function, Outcome, regex};
use crate::event::RAW;
use crate::formula::Binder;
use crate::json::Field;

/// Each element's path is matched, so this bounds the work for one.
const MAX_PATH_BYTES: usize = 4096;
const DECLARATION: &str = r#"<?xml version="1.0"?>"#;

pub(super) struct XmlUnroll {
    unroll: JsRegex,
    inherit: Option<JsRegex>,
    index: Option<Name>,
    pretty: bool,
}

/// What a document gives.
#[derive(Default)]
struct Parts {
    /// Each from its start tag to its end tag.
    elements: Vec<Vec<Token<'static>>>,
    inherited: Vec<Token<'static>>,
}

impl XmlUnroll {
    pub fn new(conf: &functions::XmlUnroll, place: &str) -> Result<XmlUnroll, String> {
        Ok(XmlUnroll {
            unroll: regex(&conf.unroll, place)?,
            inherit: conf.inherit.as_ref().map(|literal| regex(literal, place)).transpose()?,
            index: conf.unroll_idx_field.as_deref().map(Name::new),
            pretty: conf.pretty,
        })
    }

    /// `None` if the document is not well formed.
    fn take_apart(&self, xml: &str) -> Option<Parts> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let (mut parts, mut path, mut parents) = (Parts::default(), String::new(), Vec::new());
        loop {
            match reader.read_event().ok()? {
                Token::Start(tag) => {
                    let parent = path.len();
                    path.extend([if parent == 0 { "" } else { "." }, tag.name().0]);
                    if path.len() > MAX_PATH_BYTES {
                        return None;
                    } else if self.unroll.is_match(&path) {
                        parts.elements.push(read_element(Token::Start(tag), &mut reader)?);
                    } else if self.inherit.as_ref().is_some_and(|inherit| inherit.is_match(&path)) {
                        parts.inherited.extend(read_element(Token::Start(tag), &mut reader)?);
                    } else {
                        parents.push(parent);
                        continue;
                    }
                    path.truncate(parent);
                }
                Token::End(_) => path.truncate(parents.pop()?),
                Token::Eof => return parents.is_empty().then_some(parts),
                _ => {}
            }
        }
    }

    /// A document whose root is `element`, with the inherited elements as its first children.
    fn write(&self, element: &[Token<'_>], inherited: &[Token<'_>]) -> Option<String> {
        let out = [DECLARATION, if self.pretty { "\n" } else { "" }].concat().into_bytes();
        let mut writer = if self.pretty { Writer::new_with_indent(out, ' ', 2) } else { Writer::new(out) };
        let mut tokens = element[..1].iter().chain(inherited).chain(&element[1..]).peekable();
        while let Some(token) = tokens.next() {
            match token {
                Token::Start(tag) if tokens.next_if(|next| matches!(next, Token::End(_))).is_some() => {
                    writer.write_event(Token::Empty(tag.borrow())).ok()?;
                }
                _ => writer.write_event(token.borrow()).ok()?,
            }
        }
        String::from_utf8(writer.into_inner()).ok()
    }
}

/// The element that `start` opens, without the white space that only lays out its children.
fn read_element(start: Token<'_>, reader: &mut Reader<&[u8]>) -> Option<Vec<Token<'static>>> {
    let (mut tokens, mut depth) = (vec![start.into_owned()], 1);
    while depth > 0 {
        let token = reader.read_event().ok()?;
        match token {
            Token::Start(_) if depth == MAX_PATH_BYTES => return None,
            Token::Start(_) => depth += 1,
            Token::End(_) => depth -= 1,
            Token::Eof => return None,
            _ => {}
        }
        let is_layout = match (&tokens[..], &token) {
            ([.., Token::Start(_), _], Token::End(_)) => false,
            ([.., before, Token::Text(text)], after) => is_markup(before) && is_markup(after) && text.trim().is_empty(),
            _ => false,
        };
        tokens.truncate(tokens.len() - usize::from(is_layout));
        tokens.push(token.into_owned());
    }
    Some(tokens)
}

fn is_markup(token: &Token<'_>) -> bool {
    matches!(token, Token::Start(_) | Token::End(_) | Token::Comment(_))
}

impl Function for XmlUnroll {
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a> {
        binder.needs.written = true;
        let index_field = self.index.as_ref().map(|name| name.write(binder));
        Box::new(move |event| {
            let parts = event.get(RAW).and_then(Field::string).and_then(|xml| self.take_apart(&xml));
            let Parts { elements, inherited } = parts.unwrap_or_default();
            Outcome::split(elements, move |event, index, element| {
                if let Some(xml) = self.write(&element, &inherited) {
                    Datum::string(xml).store(event, RAW);
                }
                if let Some(field) = index_field {
                    field.set(event, Some(Datum::Json(index.to_string())));
                }
            })
        })
    }
}
