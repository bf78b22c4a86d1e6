//! Data on stdout, as lines or as a table.

use std::fmt::Display;
use std::io::{self, Write};

use bytesize::ByteSize;
use comfy_table::{Table, presets};
use indicatif::HumanCount;
use serde_json::Value;

/// The options of a listing that can grow long.
#[derive(clap::Args)]
pub struct Listing {
    /// The most entries to list [default: 50, or all with --json]
    #[arg(long)]
    limit: Option<usize>,
    /// Print one JSON object a line
    #[arg(long)]
    pub json: bool,
}

impl Listing {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(if self.json { usize::MAX } else { 50 })
    }
}

/// The last word of an enum's value in the API: `saved` for `CONFIG_STAGE_SAVED`.
pub fn variant(name: &str) -> String {
    name.rsplit('_').next().unwrap_or(name).to_lowercase()
}

/// Prints each item on a line. Unlike `println!`, it reports a closed pipe.
pub fn lines(items: impl IntoIterator<Item = impl Display>) -> io::Result<()> {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    items.into_iter().try_for_each(|item| writeln!(stdout, "{item}"))?;
    stdout.flush()
}

/// Prints JSON objects: one a line with `--json`, or else a table of `columns`, each a heading and a JSON pointer.
pub fn listing(json: bool, rows: &[Value], columns: &[(&str, &str)]) -> io::Result<()> {
    if json {
        return lines(rows);
    }
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(columns.iter().map(|(heading, _)| heading));
    for row in rows {
        table.add_row(columns.iter().map(|(_, pointer)| match row.pointer(pointer) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => plain(text),
            Some(other) => other.to_string(),
        }));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    lines([table.trim_fmt()])
}

/// Text from a source, such as a file's name, with nothing in it that a terminal would obey.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// `1 file`, `2,000 files`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}
