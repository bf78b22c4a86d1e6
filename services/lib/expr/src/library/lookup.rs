//! `C.Lookup` and its kin.

use std::sync::Arc;

use rquickjs::prelude::Func;
use rquickjs::{Ctx, Exception, Object, Result};
use serde_json::Value;

use crate::engine::{Json, Text};
use crate::lookup::{Keying, Table};
use crate::{Env, Map};

pub(super) fn add(native: &Object, env: &Env) -> Result<()> {
    // Weak, because the engine is dropped once nothing else holds its `Env`.
    let surroundings = Arc::downgrade(&env.0);
    let lookup = move |ctx: Ctx, id: Text, column: Option<Text>, keying: Text, value: Text| {
        let keying = match keying.0.as_str() {
            "cidr" => Keying::Cidr,
            "regex" => Keying::Regex { ignore_case: false },
            other => Keying::Exact { ignore_case: other == "any case" },
        };
        let table = surroundings.upgrade().and_then(|surroundings| Env(surroundings).table(&id.0));
        let table = table.ok_or_else(|| "there is none of this id".to_owned());
        let row = table.and_then(|table| last_match(&table, column, keying, &value.0));
        row.map(|row| row.map(Json)).map_err(|why| Exception::throw_message(&ctx, &format!("Lookup `{}`: {why}", id.0)))
    };
    native.set("lookup", Func::from(lookup))
}

/// The last row that matches, as an object. The first column is the key unless another is named.
fn last_match(
    table: &Table,
    column: Option<Text>,
    keying: Keying,
    value: &str,
) -> std::result::Result<Option<Value>, String> {
    let column = column.map_or(Ok(0), |name| table.column(&name.0))?;
    Ok(table.index(&[column], keying)?.find(&[value]).last().map(|hit| {
        let cell = |(column, name): (usize, &String)| Some((name.clone(), table.cell(hit.row, column)?.into()));
        table.columns().iter().enumerate().filter_map(cell).collect::<Map>().into()
    }))
}
