//! The function `flatten`: makes top-level fields of what objects and arrays hold.

use trawl_model::config::functions;

use super::datum::{Datum, children, container};
use super::wildcards::{Judged, Wildcards};
use super::{Action, Function, changing};
use crate::event::Event;
use crate::formula::Binder;
use crate::json::Field;

pub(super) struct Flatten {
    fields: Wildcards,
    conf: functions::Flatten,
}

impl Flatten {
    pub fn new(conf: &functions::Flatten) -> Flatten {
        Flatten { fields: Wildcards::new(&conf.fields), conf: conf.clone() }
    }

    fn spread(&self, name: &str, value: Field<'_>, levels: usize, event: &mut Event<'_>) {
        let inside = if levels == 0 { Vec::new() } else { children(value) };
        if inside.is_empty()
            && let Some(key) = event.admit(name, || false)
        {
            Datum::copy(value).store(event, key);
        }
        for (step, child) in inside {
            self.spread(&[name, &self.conf.delimiter, &step].concat(), child, levels - 1, event);
        }
    }
}

impl Function for Flatten {
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a> {
        self.fields.require(binder);
        let mut selected = Judged::new();
        changing(move |event| {
            let nested: Vec<_> = (0..)
                .map_while(|index| event.key_at(index))
                .filter(|&key| event.get(key).and_then(container).is_some())
                .filter(|&key| selected.get(event, key, |name| self.fields.selects(name)))
                .filter_map(|key| Some((key, Datum::of(event, key)?)))
                .collect();
            nested.iter().for_each(|(key, _)| event.remove(*key));
            for (key, value) in nested {
                let name = [&self.conf.prefix, event.keys().name(key)].concat();
                self.spread(&name, value.field(), self.conf.depth, event);
            }
        })
    }
}
