//! The ways in which `serde` reads fields from text, and in which it and `serialize` write them.

mod pairs;
mod row;

use trawl_model::config::functions::{self, NotationType};

pub(super) use self::pairs::Pairs;
pub(super) use self::row::Row;
use crate::json::{self, Field};

pub(super) enum Notation {
    Json,
    Pairs(Box<Pairs>),
    Row(Row),
}

impl Notation {
    /// `escape` is that of `delim` if none is stated. What regexes capture is written as JSON.
    pub fn new(conf: &functions::Notation, escape: char) -> Notation {
        match conf.kind {
            NotationType::Json | NotationType::Regex => Notation::Json,
            NotationType::Kvp => Notation::Pairs(Box::new(Pairs::new(conf))),
            NotationType::Csv => Notation::Row(Row::csv()),
            NotationType::Elff => Notation::Row(Row::extended_log()),
            NotationType::Clf => Notation::Row(Row::common_log()),
            NotationType::Delim => Notation::Row(Row::delimited(conf, escape)),
        }
    }

    /// A member without a value keeps its place in a row, and is otherwise left out.
    pub fn write<'m>(&self, members: impl Iterator<Item = (&'m str, Option<Field<'m>>)>) -> String {
        let present = |(name, value): (&'m str, Option<Field<'m>>)| Some((name, value?));
        match self {
            Notation::Json => json::object(members.filter_map(present)),
            Notation::Pairs(pairs) => pairs.write(members.filter_map(present)),
            Notation::Row(row) => row.write(members.map(|(_, value)| value)),
        }
    }
}
