//! The function `serialize`: writes fields as one text.

use trawl_model::config::functions;

use super::datum::Datum;
use super::field_path::{Name, value_at};
use super::notation::Notation;
use super::removal::Removal;
use super::wildcards::{Judged, Wildcards};
use super::{Action, Function, changing};
use crate::event::is_internal;
use crate::formula::Binder;
use crate::json::{self, Field};

/// Without a list, an event's text is not written into itself.
const USUAL_FIELDS: [&str; 2] = ["!_raw", "*"];

pub(super) struct Serialize {
    notation: Notation,
    source: Option<Name>,
    target: Name,
    selection: Selection,
}

enum Selection {
    Columns(Vec<Name>),
    /// The list, and the removal of all that it does not select.
    Matching(Wildcards, Removal),
}

impl Serialize {
    pub fn new(conf: &functions::Serialize) -> Serialize {
        let selection = if conf.notation.kind.is_positional() {
            Selection::Columns(conf.fields.iter().map(|name| Name::new(name.trim())).collect())
        } else {
            let fields = if conf.fields.is_empty() { &USUAL_FIELDS.map(String::from)[..] } else { &conf.fields };
            Selection::Matching(Wildcards::new(fields), Removal::all_but(fields))
        };
        Serialize {
            notation: Notation::new(&conf.notation, conf.notation.quote_char),
            source: conf.src_field.as_deref().map(Name::new),
            target: Name::new(&conf.dst_field),
            selection,
        }
    }

    fn write(&self, members: &[(&str, Datum<'_>)]) -> String {
        self.notation.write(members.iter().map(|(name, value)| (*name, Some(value.field()))))
    }

    /// `None` if the value is no object.
    fn write_object(&self, object: Field<'_>) -> Option<String> {
        let members = json::members(object.json()?)?;
        Some(match &self.selection {
            Selection::Columns(names) => {
                self.notation.write(names.iter().map(|name| ("", value_at(object, &name.path))))
            }
            Selection::Matching(_, removal) => {
                let chosen = members
                    .iter()
                    .filter_map(|(name, value)| Some((&**name, removal.remains(name, Datum::Lent(*value))?)));
                self.write(&chosen.collect::<Vec<_>>())
            }
        })
    }
}

impl Function for Serialize {
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a> {
        let target = self.target.write(binder);
        match (&self.source, &self.selection) {
            (Some(source), _) => {
                let source = source.read(binder);
                changing(move |event| {
                    if let Some(text) = source.get(event).and_then(|object| self.write_object(object)) {
                        target.set(event, Some(Datum::string(text)));
                    }
                })
            }
            (None, Selection::Columns(names)) => {
                let columns: Vec<_> = names.iter().map(|name| name.read(binder)).collect();
                changing(move |event| {
                    let text = self.notation.write(columns.iter().map(|column| ("", column.get(event))));
                    target.set(event, Some(Datum::string(text)));
                })
            }
            (None, Selection::Matching(fields, removal)) => {
                fields.require(binder);
                let mut verdicts = Judged::new();
                changing(move |event| {
                    let chosen = (0..).map_while(|index| event.key_at(index)).filter_map(|key| {
                        let judge = |name: &str| {
                            (!is_internal(name) || fields.selects(name)).then(|| removal.judge(name, None))
                        };
                        let verdict = verdicts.get(event, key, judge)?;
                        let name = event.keys().name(key);
                        Some((name, removal.remains_after(verdict, name, Datum::Lent(event.get(key)?))?))
                    });
                    let text = self.write(&chosen.collect::<Vec<_>>());
                    target.set(event, Some(Datum::string(text)));
                })
            }
        }
    }
}
