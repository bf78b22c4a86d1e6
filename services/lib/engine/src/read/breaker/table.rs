//! Reads the CSV of a Lookup, as the `csv` breaker would.

use trawl_expr::lookup::Table;

use super::{Batch, Csv, Dialect, Ending, Input};

/// The header row names the columns.
pub fn table(csv: &str) -> Table {
    let text = csv.trim_start_matches('\u{feff}');
    let input =
        Input { text: text.as_bytes(), offset: 0, ending: Ending::Closed, lookahead: 0, may_grow: false, opener: None };
    let (mut breaker, mut batch) = (Csv::new(Dialect::new(',', b'"', b'"')), Batch::default());
    breaker.run(&input, &mut batch);
    let Some(columns) = breaker.columns() else { return Table::new(Vec::new(), Vec::new()) };
    let mut cells = Vec::new();
    let rows = batch.records.iter().map(|row| {
        columns.split(&text[row.start as usize..row.end as usize], &mut cells);
        cells.drain(..).flatten().map(String::from).collect()
    });
    Table::new(columns.names().to_vec(), rows.collect())
}
