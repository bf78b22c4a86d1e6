//! Lookup tables, and the indexes by which `C.Lookup` and pipelines search them.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use parking_lot::Mutex;

use crate::JsRegex;

/// An index, or why the keys cannot have one.
type Built = Result<Arc<Index>, String>;

/// Rows of text under named columns.
pub struct Table {
    columns: Vec<String>,
    rows: Vec<Vec<String>>,
    indexes: Mutex<HashMap<(Vec<usize>, Keying), Built>>,
}

/// What a table's keys are, and how a value is compared with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Keying {
    /// Text that equals the value.
    Exact {
        /// Whether letters compare in any case.
        ignore_case: bool,
    },
    /// Address ranges, or single addresses, that hold the value.
    Cidr,
    /// Regexes, without slashes, that match in the value.
    Regex {
        /// Whether letters compare in any case.
        ignore_case: bool,
    },
}

/// Finds a table's rows by their keys. Of rows with the same key, only the last is found.
pub struct Index(Search);

enum Search {
    Exact { ignore_case: bool, rows: HashMap<Vec<String>, usize> },
    Cidr { prefixes: BTreeSet<u8>, rows: HashMap<IpNet, usize> },
    Regex(Vec<(JsRegex, usize)>),
}

/// A row that matches.
#[derive(Clone, Copy, Debug)]
pub struct Hit {
    /// Its number, from 0.
    pub row: usize,
    /// The length of its range's prefix, or of its regex's match.
    pub closeness: usize,
}

impl Table {
    /// A row may have fewer or more cells than there are columns.
    pub fn new(columns: Vec<String>, rows: Vec<Vec<String>>) -> Table {
        Table { columns, rows, indexes: Mutex::default() }
    }

    /// The names of the columns.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The number of the column with this name, or else with this name in another letter case.
    pub fn column(&self, name: &str) -> Result<usize, String> {
        let exact = self.columns.iter().position(|column| column == name);
        let found = exact.or_else(|| self.columns.iter().position(|column| column.eq_ignore_ascii_case(name)));
        found.ok_or_else(|| format!("it has no column `{name}`; its columns are {}", self.columns.join(", ")))
    }

    /// A value, without the spaces around it.
    pub fn cell(&self, row: usize, column: usize) -> Option<&str> {
        Some(self.rows[row].get(column)?.trim())
    }

    /// The index of these columns, which is built once. Ranges and regexes stand in the first alone.
    pub fn index(&self, columns: &[usize], keying: Keying) -> Result<Arc<Index>, String> {
        let build = || self.search(columns, keying).map(|search| Arc::new(Index(search)));
        self.indexes.lock().entry((columns.to_vec(), keying)).or_insert_with(build).clone()
    }

    fn search(&self, columns: &[usize], keying: Keying) -> Result<Search, String> {
        // An empty regex would match everything.
        let keys = self.rows.iter().enumerate().filter_map(|(row, cells)| {
            Some((cells.get(*columns.first()?).filter(|key| !key.trim().is_empty())?.as_str(), row))
        });
        Ok(match keying {
            Keying::Exact { ignore_case } => {
                let cells = |row| columns.iter().map(move |&column| self.cell(row, column).unwrap_or_default());
                let rows = (0..self.rows.len()).map(|row| (exact_key(cells(row), ignore_case), row)).collect();
                Search::Exact { ignore_case, rows }
            }
            Keying::Cidr => {
                let range = |(key, row): (&str, usize)| {
                    let range = key.trim().parse::<IpNet>().or_else(|_| key.trim().parse::<IpAddr>().map(IpNet::from));
                    range.map(|range| (range.trunc(), row)).map_err(|_| format!("`{key}` is not an address range"))
                };
                let rows: HashMap<IpNet, usize> = keys.map(range).collect::<Result<_, _>>()?;
                Search::Cidr { prefixes: rows.keys().map(IpNet::prefix_len).collect(), rows }
            }
            Keying::Regex { ignore_case } => {
                let flags = if ignore_case { "i" } else { "" };
                let regex = |(key, row)| match JsRegex::parse(&format!("/{key}/{flags}")) {
                    Ok(regex) => Ok((regex, row)),
                    Err(error) => Err(format!("`{key}`: {error}")),
                };
                Search::Regex(keys.collect::<HashMap<_, _>>().into_iter().map(regex).collect::<Result<_, _>>()?)
            }
        })
    }
}

fn exact_key<'a>(values: impl Iterator<Item = &'a str>, ignore_case: bool) -> Vec<String> {
    values.map(|value| if ignore_case { value.to_lowercase() } else { value.to_owned() }).collect()
}

impl Index {
    /// The rows that match a value for each of the index's columns, from the top down.
    pub fn find(&self, values: &[impl AsRef<str>]) -> Vec<Hit> {
        let first = values.first().map_or("", AsRef::as_ref);
        let mut hits: Vec<Hit> = match &self.0 {
            Search::Exact { ignore_case, rows } => {
                let row = rows.get(&exact_key(values.iter().map(AsRef::as_ref), *ignore_case));
                row.map(|&row| Hit { row, closeness: 0 }).into_iter().collect()
            }
            Search::Cidr { prefixes, rows } => {
                let address = first.trim().parse::<IpAddr>().ok();
                let hit = |&prefix: &u8| {
                    let row = *rows.get(&IpNet::new(address?, prefix).ok()?.trunc())?;
                    Some(Hit { row, closeness: prefix.into() })
                };
                prefixes.iter().filter_map(hit).collect()
            }
            Search::Regex(rows) => {
                let hit = |(regex, row): &(JsRegex, usize)| {
                    Some(Hit { row: *row, closeness: regex.find_at(first, 0)?.len() })
                };
                rows.iter().filter_map(hit).collect()
            }
        };
        hits.sort_by_key(|hit| hit.row);
        hits
    }
}
