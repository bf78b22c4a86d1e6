//! Takes the items out of a discover result: JSON, NDJSON, XML or text, perhaps reshaped by custom code.

use std::io::{self, BufRead, Read};

use serde_json::{Value, json};
use trawl_expr::{Env, Expr, Map};
use trawl_model::config::ResponseFormat;

use crate::http::json_walk::{Walk, WalkError};
use crate::http::{MAX_PARSED_BYTES, Spool, read_whole, xml};
use crate::{Failure, Found, Item};

#[derive(Debug, thiserror::Error)]
pub(super) enum ItemError {
    #[error("it has no {0:?} (discoverDataField)")]
    Absent(String),
    #[error("{0}")]
    Unreadable(String),
    #[error(transparent)]
    Walk(#[from] WalkError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Push(#[from] Failure),
}

/// An object is an item's fields, and a bare value is its `id`. Cribl calls an array `data`.
pub(super) fn item(value: Value) -> Option<Item> {
    let fields = match value {
        Value::Null => return None,
        Value::Object(fields) => fields,
        Value::Array(_) => Map::from_iter([("id".to_owned(), value.clone()), ("data".to_owned(), value)]),
        bare => Map::from_iter([("id".to_owned(), bare)]),
    };
    Some(Item { fields, object: None })
}

/// Where the items are in a result.
pub(super) struct Extraction {
    field: Option<String>,
    format: Option<ResponseFormat>,
    code: Option<Expr>,
}

/// Counts what it passes on.
struct Tally<'a>(&'a mut dyn Found, u64);

impl Tally<'_> {
    async fn push(&mut self, value: Value) -> Result<(), Failure> {
        self.1 += 1;
        match item(value) {
            Some(item) => self.0.push(item).await,
            None => Ok(()),
        }
    }
}

impl Extraction {
    pub fn new(field: Option<&str>, format: Option<ResponseFormat>, code: Option<&str>) -> Result<Self, Failure> {
        // The result may be an array, on which the code then sets named properties that JSON would lose.
        let wrap = |code| {
            format!(
                "__e.result = (function (__e) {{ (() => {{ {code}\n }})(); return __e; }})(__e.result);
                 if (Array.isArray(__e.result))
                     __e.named = Object.fromEntries(Object.entries(__e.result).filter(([key]) => isNaN(key)));"
            )
        };
        let code = code.map(|code| Expr::statements(&wrap(code))).transpose();
        Ok(Self {
            field: field.map(str::trim).filter(|field| !field.is_empty()).map(str::to_owned),
            format,
            code: code.map_err(|error| Failure::permanent(format!("formatResultCode: {error}")))?,
        })
    }

    pub fn has_code(&self) -> bool {
        self.code.is_some()
    }

    /// Pushes the items and returns their number. Only XML and custom code need the whole result in memory.
    pub async fn push_items(&self, result: &Spool, env: &Env, found: &mut dyn Found) -> Result<u64, ItemError> {
        let mut tally = Tally(found, 0);
        let Some(first) = Walk::new(result.text()?).peek()? else { return Ok(0) };
        let format = self.format.map_or_else(|| guess_format(result, first), Ok)?;
        if format == ResponseFormat::Xml || self.code.is_some() {
            let items = self.reshape(parse(result, format)?, format, env)?;
            for value in items {
                tally.push(value).await?;
            }
        } else if format == ResponseFormat::Text {
            self.field.as_ref().map_or(Ok(()), |field| Err(ItemError::Absent(field.clone())))?;
            let mut text = result.text()?;
            while let Some(line) = next_line(&mut text)? {
                tally.push(line.into()).await?;
            }
        } else {
            self.stream(Walk::new(result.text()?), format, &mut tally).await?;
        }
        Ok(tally.1)
    }

    async fn stream(
        &self,
        mut walk: Walk<impl BufRead>,
        format: ResponseFormat,
        tally: &mut Tally<'_>,
    ) -> Result<(), ItemError> {
        let (mut is_empty, mut is_found) = (true, false);
        while walk.peek()?.is_some() {
            let mut open = Vec::new();
            let here = match &self.field {
                Some(field) => enter(&mut walk, field, &mut open, &mut is_empty)?,
                None => true,
            };
            if here && walk.eat(b'[')? {
                while walk.next_element()? {
                    tally.push(walk.value(MAX_PARSED_BYTES)?).await?;
                }
            } else if here && let Some(value) = Some(walk.value(MAX_PARSED_BYTES)?).filter(|value| !value.is_null()) {
                tally.push(value).await?;
            }
            is_found |= here;
            for container in open.into_iter().rev() {
                while if container == b'{' { walk.next_key()?.is_some() } else { walk.next_element()? } {
                    walk.skip()?;
                }
            }
            if format == ResponseFormat::Json && walk.peek()?.is_some() {
                return Err(WalkError::Malformed.into());
            }
        }
        match &self.field {
            Some(field) if !is_found && !is_empty => Err(ItemError::Absent(field.clone())),
            _ => Ok(()),
        }
    }

    fn reshape(&self, mut result: Value, format: ResponseFormat, env: &Env) -> Result<Vec<Value>, ItemError> {
        let mut named = Value::Null;
        if let Some(code) = &self.code {
            let changed = code.eval(env, &Map::from_iter([("result".to_owned(), result)]));
            let mut changed = changed
                .map_err(|thrown| ItemError::Unreadable(format!("formatResultCode threw: {thrown}")))?
                .unwrap_or_default();
            [result, named] = ["result", "named"].map(|name| changed.get_mut(name).map_or_default(Value::take));
        }
        let is_xml = format == ResponseFormat::Xml;
        let root = result.as_object().and_then(|document| document.values().next()).filter(|_| is_xml);
        let mut items = match &self.field {
            None => root.unwrap_or(&result),
            Some(field) => {
                // An XML path may leave the root element out, or call it anything.
                let below_root = || at(root?, field).or_else(|| at(root?, field.split_once('.')?.1));
                match at(&named, field).or_else(|| at(&result, field)).or_else(below_root) {
                    Some(items) => items,
                    None if is_xml && has_empty_parent(&result, field) => return Ok(Vec::new()),
                    None => return Err(ItemError::Absent(field.clone())),
                }
            }
        };
        // XML has no arrays: a list is an element whose children all have one name.
        if let Some(members) = items.as_object().filter(|members| is_xml && members.len() == 1) {
            items = members.values().find(|children| !children.is_string()).unwrap_or(items);
        }
        Ok(match items {
            Value::Array(items) => items.clone(),
            Value::Null => Vec::new(),
            Value::String(text) if text.is_empty() => Vec::new(),
            one => vec![one.clone()],
        })
    }
}

fn guess_format(result: &Spool, first: u8) -> io::Result<ResponseFormat> {
    let mut start = String::new();
    result.text()?.take(64).read_to_string(&mut start).ok();
    let start = start.trim_start().to_lowercase();
    if start.starts_with("<!doctype html") || start.starts_with("<html") {
        return Err(io::Error::other("it is a web page"));
    }
    Ok(match first {
        b'{' | b'[' | b'"' => ResponseFormat::Ndjson,
        b'<' => ResponseFormat::Xml,
        _ => ResponseFormat::Text,
    })
}

/// The whole result, as custom code sees it. Lines of text or JSON are an array.
fn parse(result: &Spool, format: ResponseFormat) -> Result<Value, ItemError> {
    let text = read_whole(result.text()?, "XML and for formatResultCode").map_err(ItemError::Unreadable)?;
    match format {
        ResponseFormat::Xml => Ok(xml::to_json(&text).map_err(ItemError::Unreadable)?.into()),
        ResponseFormat::Text => {
            Ok(json!(text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>()))
        }
        ResponseFormat::Json | ResponseFormat::Ndjson => {
            let documents: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(&text).into_iter().collect();
            match (documents.map_err(|_| WalkError::Malformed)?, format) {
                (mut one, _) if one.len() == 1 => Ok(one.remove(0)),
                (_, ResponseFormat::Json) => Err(WalkError::Malformed.into()),
                (many, _) => Ok(many.into()),
            }
        }
    }
}

fn next_line(text: &mut impl BufRead) -> Result<Option<String>, WalkError> {
    loop {
        let mut line = Vec::new();
        match text.take(MAX_PARSED_BYTES as u64).read_until(b'\n', &mut line)? {
            0 => return Ok(None),
            MAX_PARSED_BYTES => return Err(WalkError::TooLarge(MAX_PARSED_BYTES)),
            _ if line.trim_ascii().is_empty() => {}
            _ => return Ok(Some(String::from_utf8_lossy(line.trim_ascii()).into_owned())),
        }
    }
}

/// What is left of `path` below `key`, which may itself hold dots.
fn below<'a>(path: &'a str, key: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(key)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') }
}

fn at<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    match value {
        _ if path.is_empty() => Some(value),
        Value::Object(members) => members.iter().find_map(|(key, member)| at(member, below(path, key)?)),
        Value::Array(elements) => {
            let (index, rest) = path.split_once('.').unwrap_or((path, ""));
            at(elements.get(index.parse::<usize>().ok()?)?, rest)
        }
        _ => None,
    }
}

/// An XML list with no entries has none of their elements, so `items.item` is absent from `<items/>`.
fn has_empty_parent(document: &Value, path: &str) -> bool {
    let parent = path.rsplit_once('.').map_or("", |(parent, _)| parent);
    let root = document.as_object().and_then(|document| document.values().next());
    !parent.is_empty() && at(document, parent).or_else(|| at(root?, parent)).is_some()
        || root.is_some_and(|root| root == "")
}

/// Walks down to the value at `path`, and says whether it is there. `open` gets the containers that are left open.
fn enter(
    walk: &mut Walk<impl BufRead>,
    mut path: &str,
    open: &mut Vec<u8>,
    is_empty: &mut bool,
) -> Result<bool, WalkError> {
    'level: while !path.is_empty() {
        let container = walk.peek()?.ok_or(WalkError::CutShort)?;
        if !matches!(container, b'{' | b'[') {
            walk.skip()?;
            return Ok(false);
        }
        walk.eat(container)?;
        for index in 0u64.. {
            let key =
                if container == b'{' { walk.next_key()? } else { walk.next_element()?.then(|| index.to_string()) };
            let Some(key) = key else { break };
            *is_empty = false;
            if let Some(rest) = below(path, &key) {
                open.push(container);
                path = rest;
                continue 'level;
            }
            walk.skip()?;
        }
        return Ok(false);
    }
    Ok(true)
}
