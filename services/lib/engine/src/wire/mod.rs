//! What network destinations send: each event in its protocol's form, with its id, in a [`Frame`].

mod elastic;
mod frame;
mod hec;
mod id;
mod otlp;

use std::mem;

use serde_json::Value;
use trawl_expr::Expr;
use trawl_model::config::Target;

pub use self::frame::Frame;
pub(crate) use self::frame::Frames;
pub use self::id::Identity;
use self::id::Ids;
pub(crate) use self::id::Provenance;
use crate::event::Event;
use crate::formula::{Binder, Expression, Formula};
use crate::internal::{HEADERS, ID, INDEX, IS_DEAD_LETTER, URL};
use crate::json::{self, Field, Key};

/// Why an event has no wire form.
type Unfit = &'static str;

/// A network destination's form of an event.
pub(crate) struct Wire {
    form: Form,
    id_field: Option<String>,
}

enum Form {
    Json,
    Custom { text: Expression, drops_null: bool },
    Hec,
    Elastic(Box<elastic::Bulk>),
    Otlp,
}

impl Wire {
    /// `None` for a destination that writes files.
    pub fn of(target: &Target, id: &str) -> Result<Option<Wire>, String> {
        let place = |field: &str| format!("destination `{id}`, {field}");
        let (form, id_field) = match target {
            Target::Webhook(conf) => match &conf.custom_source_expression {
                Some(source) => {
                    let text = Expression::compile(source, place("customSourceExpression"))?;
                    (Form::Custom { text, drops_null: conf.custom_drop_when_null }, conf.id_field.clone())
                }
                None => (Form::Json, conf.id_field.clone()),
            },
            Target::SplunkHec(conf) => (Form::Hec, conf.id_field.clone()),
            Target::Elastic(conf) => {
                let setting =
                    |source: &str, field: &str| Expression { expr: Expr::request_field(source), place: place(field) };
                (Form::Elastic(Box::new(elastic::Bulk::new(conf, setting))), None)
            }
            Target::OpenTelemetry(_) => (Form::Otlp, Some(otlp::ID_ATTRIBUTE.into())),
            _ => return Ok(None),
        };
        Ok(Some(Wire { form, id_field }))
    }

    pub fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Framer<'a> {
        binder.needs.written = true;
        binder.needs.named.extend([ID, INDEX, URL, HEADERS, IS_DEAD_LETTER]);
        let id_field = self.id_field.as_deref().map(|name| binder.event.intern(name));
        binder.needs.named.extend(id_field);
        let writer = match &self.form {
            Form::Json => Writer::Json,
            Form::Custom { text, drops_null } => Writer::Custom { text: binder.formula(text), drops_null: *drops_null },
            Form::Hec => Writer::Hec(hec::Envelope::new(&mut binder.event)),
            Form::Elastic(bulk) => Writer::Elastic(Box::new(bulk.start(binder))),
            Form::Otlp => Writer::Otlp,
        };
        let (ids, frames) = Default::default();
        Framer { writer, id_field, note: binder.event.intern("__deadLetter"), ids, frames }
    }
}

enum Writer<'a> {
    Json,
    Custom { text: Formula<'a>, drops_null: bool },
    Hec(hec::Envelope),
    Elastic(Box<elastic::Actions<'a>>),
    Otlp,
}

/// Encodes one chunk's events for one network destination.
pub(crate) struct Framer<'a> {
    writer: Writer<'a>,
    id_field: Option<Key>,
    /// The field in which a dead letter has its id.
    note: Key,
    ids: Ids,
    frames: Frames,
}

impl Framer<'_> {
    /// Answers false if the destination's settings drop the event.
    pub fn push(&mut self, event: &mut Event<'_>) -> bool {
        let is_dead_letter = event.get(IS_DEAD_LETTER).is_some();
        let id = self.ids.next(&event.provenance, self.given_id(event, is_dead_letter));
        // A dead letter has an `__index` only if the configuration had set one.
        let index = if is_dead_letter { event.get(INDEX) } else { event.claimed(INDEX) }.and_then(plain_text);
        let mut frame = self.frames.begin(&id);
        frame.event(|out| write_event(event, index.as_deref(), out));

        // An event that has such a field keeps it.
        let added = self.id_field.filter(|&key| event.get(key).is_none());
        if let Some(key) = added {
            event.set_json(key, Field::Text(&id).to_json());
        }
        // With these, Cribl's webhook sends an event elsewhere.
        let is_redirected = event.claimed(URL).or(event.claimed(HEADERS)).is_some();
        let out = frame.wire();
        let written = match &mut self.writer {
            Writer::Json | Writer::Custom { .. } if is_redirected => {
                Err("this version does not support `__url` and `__headers`")
            }
            Writer::Json => {
                write_event(event, None, out);
                Ok(true)
            }
            Writer::Custom { text, drops_null } => match text.value(event).and_then(text_of) {
                Some(text) => {
                    out.extend_from_slice(text.as_bytes());
                    Ok(true)
                }
                None if *drops_null => Ok(false),
                None => Err("customSourceExpression gave no value"),
            },
            Writer::Hec(envelope) => {
                envelope.write(event, added, out);
                Ok(true)
            }
            Writer::Elastic(actions) => actions.write(event, &id, index, out).map(|()| true),
            Writer::Otlp => {
                otlp::write(event, out);
                Ok(true)
            }
        };
        added.into_iter().for_each(|key| event.remove(key));
        match written {
            Ok(true) => frame.finish(),
            Ok(false) => frame.cancel(),
            Err(why) => frame.unfit(why),
        }
        written != Ok(false)
    }

    /// The id that the configuration gives the event, or that it had when it became a dead letter.
    fn given_id(&self, event: &Event<'_>, is_dead_letter: bool) -> Option<String> {
        let configured = event.claimed(ID).and_then(plain_text).filter(|id| !id.is_empty());
        let note = event.get(self.note).filter(|_| is_dead_letter).and_then(Field::json).and_then(json::members);
        let kept = note.into_iter().flatten().find(|(name, _)| name == "id").and_then(|(_, id)| plain_text(id));
        match (configured, kept) {
            // The pipeline has set the same id again, which lacks the suffix that told this event from its siblings.
            (Some(id), Some(kept)) if kept.rsplit_once('-').is_some_and(|(stem, _)| stem == id) => Some(kept),
            (configured, kept) => configured.or(kept),
        }
    }

    pub fn finish(self) -> Option<Frames> {
        Some(self.frames).filter(|frames| frames.bytes() > 0)
    }
}

/// A JSON object on its way out.
struct Object<'o> {
    out: &'o mut Vec<u8>,
    is_empty: bool,
}

impl<'o> Object<'o> {
    fn open(out: &'o mut Vec<u8>) -> Self {
        out.push(b'{');
        Object { out, is_empty: true }
    }

    /// Starts a member, whose value the caller appends.
    fn member(&mut self, name: &str) -> &mut Vec<u8> {
        json::write_label(name, self.next());
        self.out
    }

    /// The same, under the name of one of the event's fields.
    fn field(&mut self, event: &Event<'_>, key: Key) -> &mut Vec<u8> {
        self.next().extend_from_slice(event.keys().label(key).as_bytes());
        self.out
    }

    fn next(&mut self) -> &mut Vec<u8> {
        if !mem::take(&mut self.is_empty) {
            self.out.push(b',');
        }
        self.out
    }

    fn close(self) {
        self.out.push(b'}');
    }
}

/// Appends the fields that are not internal, and any `__index`.
fn write_event(event: &Event<'_>, index: Option<&str>, out: &mut Vec<u8>) {
    let mut object = Object::open(out);
    event.for_each_written(|key, value| value.write(object.field(event, key)));
    index.into_iter().for_each(|index| json::write_string(index, object.member("__index")));
    object.close();
}

/// A string's characters, and the JSON of anything else but `null`.
fn plain_text(value: Field<'_>) -> Option<String> {
    value.string().map(String::from).or_else(|| Some(value.to_json()).filter(|json| json != "null"))
}

/// The same for an expression's result.
fn text_of(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}
