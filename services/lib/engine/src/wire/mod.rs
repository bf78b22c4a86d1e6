//! What network destinations send: each event in its protocol's form, with its id, in a [`Frame`].

mod elastic;
mod frame;
mod hec;
mod id;
mod otlp;

use std::mem;

use trawl_expr::Expr;
use trawl_model::config::Target;

pub use self::frame::Frame;
pub(crate) use self::frame::Frames;
pub use self::id::Identity;
use self::id::Ids;
pub(crate) use self::id::Provenance;
use crate::event::Event;
use crate::formula::{Binder, Expression, Formula};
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
        let mut named = |name: &str| {
            let key = binder.event.intern(name);
            binder.needs.named.push(key);
            key
        };
        let (own_id, own_index) = (named("__id"), named("__index"));
        let redirections = [named("__url"), named("__headers")];
        let id_field = self.id_field.as_deref().map(named);
        let writer = match &self.form {
            Form::Json => Writer::Json,
            Form::Custom { text, drops_null } => Writer::Custom { text: binder.formula(text), drops_null: *drops_null },
            Form::Hec => Writer::Hec(hec::Envelope::new(&mut binder.event)),
            Form::Elastic(bulk) => Writer::Elastic(Box::new(bulk.start(own_index, binder))),
            Form::Otlp => Writer::Otlp,
        };
        let (ids, frames) = Default::default();
        Framer { writer, id_field, own_id, own_index, redirections, ids, frames }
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
    own_id: Key,
    own_index: Key,
    /// The fields with which Cribl's webhook sends an event elsewhere.
    redirections: [Key; 2],
    ids: Ids,
    frames: Frames,
}

impl Framer<'_> {
    /// Answers false if the destination's settings drop the event.
    pub fn push(&mut self, event: &mut Event<'_>) -> bool {
        let own_id = event.get(self.own_id).and_then(plain_text).filter(|id| !id.is_empty());
        let id = self.ids.next(&event.provenance, own_id);
        let mut frame = self.frames.begin(&id);
        frame.event(|out| write_event(event, [self.own_id, self.own_index], out));

        // An event that has such a field keeps it.
        let added = self.id_field.filter(|&key| event.get(key).is_none());
        if let Some(key) = added {
            event.set_json(key, Field::Text(&id).to_json());
        }
        let is_redirected = self.redirections.iter().any(|&key| event.get(key).is_some());
        let out = frame.wire();
        let written = match &mut self.writer {
            Writer::Json | Writer::Custom { .. } if is_redirected => {
                Err("this version does not support `__url` and `__headers`")
            }
            Writer::Json => {
                write_event(event, [], out);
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
            Writer::Elastic(actions) => actions.write(event, &id, out).map(|()| true),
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
        if !mem::take(&mut self.is_empty) {
            self.out.push(b',');
        }
        json::write_label(name, self.out);
        self.out
    }

    fn close(self) {
        self.out.push(b'}');
    }
}

/// Appends the fields that are not internal, and those of `internal`.
fn write_event<const N: usize>(event: &Event<'_>, internal: [Key; N], out: &mut Vec<u8>) {
    let mut object = Object::open(out);
    let mut write = |key: Key, value: Field<'_>| value.write(object.member(event.keys().name(key)));
    event.for_each_written(&mut write);
    internal.into_iter().filter_map(|key| Some((key, event.get(key)?))).for_each(|(key, value)| write(key, value));
    object.close();
}

/// A string's characters, and the JSON of anything else but `null`.
fn plain_text(value: Field<'_>) -> Option<String> {
    value.string().map(String::from).or_else(|| Some(value.to_json()).filter(|json| json != "null"))
}

/// The same for an expression's result.
fn text_of(value: serde_json::Value) -> Option<String> {
    plain_text(Field::from_json(&value.to_string()))
}
