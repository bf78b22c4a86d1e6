//! The function `lookup`: copies to the event the values of the table's row that its fields select.

use std::sync::Arc;

use trawl_expr::Env;
use trawl_expr::lookup::{Hit, Index, Keying, Table};
use trawl_model::config::functions::{self, MatchMode, MatchType};

use super::datum::{self, Datum};
use super::field_path::Name;
use super::notation::Pairs;
use super::{Action, Function, changing};
use crate::event::{Event, RAW};
use crate::formula::Binder;
use crate::json::{self, Field};

pub(crate) struct Lookup {
    table: Arc<Table>,
    index: Arc<Index>,
    match_type: MatchType,
    inputs: Vec<Name>,
    outputs: Vec<Output>,
    /// Set if the values are appended to `_raw`.
    appended: Option<Pairs>,
}

struct Output {
    column: usize,
    label: String,
    field: Name,
    default: Option<String>,
}

impl Lookup {
    pub fn new(conf: &functions::Lookup, env: &Env) -> Result<Lookup, String> {
        Lookup::fit(conf, env).map_err(|why| format!("Lookup `{}`: {why}", conf.file))
    }

    fn fit(conf: &functions::Lookup, env: &Env) -> Result<Lookup, String> {
        let table = env.table(&conf.file).ok_or("there is none of this id")?;
        let key = |field: &functions::InField| table.column(field.lookup_field.as_ref().unwrap_or(&field.event_field));
        let keys = conf.in_fields.iter().map(key).collect::<Result<Vec<_>, _>>()?;
        let keying = match conf.match_mode {
            MatchMode::Exact => Keying::Exact { ignore_case: conf.ignore_case },
            MatchMode::Cidr => Keying::Cidr,
            MatchMode::Regex => Keying::Regex { ignore_case: conf.ignore_case },
        };
        let stated = |field: &functions::OutField| {
            let label = field.event_field.as_ref().unwrap_or(&field.lookup_field).clone();
            let (column, default) = (table.column(&field.lookup_field)?, field.default_value.clone());
            Ok(Output { column, field: Name::new(&label), label, default })
        };
        let mut outputs = conf.out_fields.iter().map(stated).collect::<Result<Vec<_>, String>>()?;
        if outputs.is_empty() {
            let others = table.columns().iter().enumerate().filter(|(column, _)| !keys.contains(column));
            outputs.extend(others.map(|(column, name)| Output {
                column,
                label: name.clone(),
                field: Name::top_level(name),
                default: None,
            }));
        }
        Ok(Lookup {
            index: table.index(&keys, keying)?,
            table,
            match_type: if conf.match_mode == MatchMode::Exact { MatchType::First } else { conf.match_type },
            inputs: conf.in_fields.iter().map(|field| Name::new(&field.event_field)).collect(),
            outputs,
            appended: conf.add_to_event.then(Pairs::default),
        })
    }

    fn value<'a>(&'a self, output: &'a Output, hits: &[Hit]) -> Option<Datum<'a>> {
        let cell = |hit: &Hit| self.table.cell(hit.row, output.column).map(Field::Text);
        match self.match_type {
            _ if hits.is_empty() => output.default.as_deref().map(Datum::string),
            MatchType::First => hits.first().and_then(cell).map(Datum::Lent),
            MatchType::Specific => hits.iter().rev().max_by_key(|hit| hit.closeness).and_then(cell).map(Datum::Lent),
            MatchType::All => {
                Some(Datum::Json(json::array(hits.iter().map(|hit| cell(hit).unwrap_or(Field::Json("null"))))))
            }
        }
    }

    fn append(&self, values: &[Option<Datum<'_>>], event: &mut Event<'_>) {
        let Some((pairs, raw)) = self.appended.as_ref().and_then(|pairs| Some((pairs, event.get(RAW)?.string()?)))
        else {
            return;
        };
        let members = self
            .outputs
            .iter()
            .zip(values)
            .filter_map(|(output, value)| Some((&*output.label, value.as_ref()?.field())));
        let text = pairs.write(members);
        if !text.is_empty() {
            Datum::string(format!("{raw} {text}")).store(event, RAW);
        }
    }
}

impl Function for Lookup {
    fn start<'a>(&'a self, binder: &mut Binder<'a>) -> Action<'a> {
        let inputs: Vec<_> = self.inputs.iter().map(|name| name.read(binder)).collect();
        let targets: Vec<_> = self.outputs.iter().map(|output| output.field.write(binder)).collect();
        changing(move |event| {
            let keys: Option<Vec<_>> = inputs.iter().map(|input| input.get(event).map(datum::text)).collect();
            let hits = keys.map_or_default(|keys| self.index.find(&keys));
            let values: Vec<_> = self.outputs.iter().map(|output| self.value(output, &hits)).collect();
            self.append(&values, event);
            for (target, value) in targets.iter().zip(values).filter(|(_, value)| value.is_some()) {
                target.set(event, value);
            }
        })
    }
}
