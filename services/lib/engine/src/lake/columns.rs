//! A dataset's Parquet columns. The first value of a field fixes its type for good, so that all files agree.

use std::io;
use std::sync::OnceLock;

use indexmap::IndexMap;
use parking_lot::Mutex;

/// How many fields get a Parquet column of their own.
pub const MAX_COLUMNS: usize = 500;

/// The JSON column for a row's other fields. In a dataset it also has the nulls, and the values that do not fit.
pub(crate) const OVERFLOW: &str = "_overflow";

const MAX_NAME_BYTES: usize = 200;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum ColumnType {
    /// Booleans.
    Boolean,
    /// Doubles, since a field that starts with whole numbers may go on with fractions.
    Number,
    /// Integers of 64 bits.
    Integer,
    /// Strings.
    Text,
    /// Objects and arrays, or any other value, as JSON text.
    Json,
    /// `_time`.
    Time,
}

/// A field's name and type.
pub type Column = (String, ColumnType);

/// Where all writers of a dataset agree on its columns.
pub trait ColumnRegistry: Send + Sync {
    /// Adds each of `wanted` whose name, in any letter case, is new, up to [`MAX_COLUMNS`]. Returns all. Blocks.
    fn pin(&self, wanted: Vec<Column>) -> io::Result<Vec<Column>>;
}

/// What one job knows of a dataset's columns.
#[derive(Default)]
pub(crate) struct Pins {
    pub registry: OnceLock<Box<dyn ColumnRegistry>>,
    /// By lower-case name.
    known: Mutex<IndexMap<String, Column>>,
}

impl Pins {
    /// The type of each field's column, if it has one. `grown` is shown all the columns whenever there are more.
    pub fn types(
        &self,
        fields: &[(&str, ColumnType)],
        grown: impl FnOnce(&mut dyn Iterator<Item = &Column>),
    ) -> io::Result<Vec<Option<ColumnType>>> {
        let mut known = self.known.lock();
        let own = [("_time", ColumnType::Time), ("_raw", ColumnType::Text), (OVERFLOW, ColumnType::Json)];
        let is_new = |(name, _): &&(&str, _)| is_usable(name) && !known.contains_key(&name.to_lowercase());
        let wanted = own.iter().chain(fields).filter(is_new).take(MAX_COLUMNS.saturating_sub(known.len()));
        let wanted: Vec<_> = wanted.map(|(name, kind)| ((*name).to_owned(), *kind)).collect();
        if !wanted.is_empty() {
            let columns = match self.registry.get() {
                Some(registry) => registry.pin(wanted)?,
                None => wanted,
            };
            for column in columns {
                known.entry(column.0.to_lowercase()).or_insert(column);
            }
            grown(&mut known.values());
        }
        let column = |name: &str| known.get(&name.to_lowercase()).filter(|(own, _)| own == name && name != OVERFLOW);
        Ok(fields.iter().map(|(name, _)| column(name).map(|(_, kind)| *kind)).collect())
    }
}

/// Readers take the partitions' names for columns too.
fn is_usable(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && !name.contains(char::is_control)
        && !super::survey::PARTITION_KEYS.iter().any(|key| key.eq_ignore_ascii_case(name))
}
