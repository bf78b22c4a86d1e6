//! Reads the CSV of a Lookup, as the `csv` breaker would.

use trawl_expr::lookup::Table;

use super::{Batch, CTRL_Z, Csv, Dialect, Input};

/// The header row names the columns.
pub fn table(csv: &str) -> Table {
    let text = csv.trim_start_matches('\u{feff}').trim_end_matches(char::from(CTRL_Z));
    let (mut breaker, mut batch) = (Csv::new(Dialect::new(',', b'"', b'"')), Batch::default());
    breaker.run(&Input::whole(text.as_bytes()), &mut batch);
    let Some(columns) = breaker.columns() else { return Table::new(Vec::new(), Vec::new()) };
    let mut cells = Vec::new();
    let rows = batch.records.iter().map(|row| {
        columns.split(&text[row.start as usize..row.end as usize], &mut cells);
        cells.drain(..).flatten().map(String::from).collect()
    });
    Table::new(columns.names().to_vec(), rows.collect())
}
