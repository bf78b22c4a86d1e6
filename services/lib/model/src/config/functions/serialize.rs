//! The function `serialize`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::marks;

/// The settings of `serialize`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Serialize {
    /// How the text is written.
    #[serde(flatten)]
    pub notation: Notation,
    /// The names of the columns, in order; for `json` and `kvp`, a wildcard list.
    pub fields: Vec<String>,
    /// The name of the object whose members are written; unset, the event's fields are.
    pub src_field: Option<String>,
    /// The name of the field that gets the text.
    #[schemars(extend("default" = "_raw"))]
    pub dst_field: String,
}

/// How fields are written as text.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Notation {
    /// The family of notations.
    #[serde(rename = "type")]
    #[schemars(extend("default" = "csv"))]
    pub kind: NotationType,
    /// Separates the values of `delim`.
    #[schemars(with = "marks::Character", extend("default" = ","))]
    pub delim_char: char,
    /// Encloses a value of `delim`.
    #[schemars(with = "marks::Character", extend("default" = "\""))]
    pub quote_char: char,
    /// Precedes a quote inside a value of `delim`; unset, it is a backslash in `serde` and the quote in `serialize`.
    #[schemars(with = "Option<marks::Character>")]
    pub escape_char: Option<char>,
    /// The text that stands for no value in `delim`.
    #[schemars(extend("default" = "-", "x-none" = ""))]
    pub null_value: Option<String>,
    /// Replaces all but letters and digits in the names of `kvp` with `_`.
    pub clean_fields: bool,
    /// What is written between the pairs of `kvp`.
    #[schemars(extend("default" = " "))]
    pub pair_delimiter: String,
    /// What stands between a name and its value in `kvp`.
    #[schemars(extend("default" = "="))]
    pub key_value_delimiter: String,
}

/// The families of notations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(extend("x-unsupported" = ["grok"]))]
pub enum NotationType {
    /// Comma-separated values.
    Csv,
    /// The W3C's extended log file format.
    Elff,
    /// The common log format.
    Clf,
    /// Values with a stated delimiter.
    Delim,
    /// `name=value` pairs.
    Kvp,
    /// A JSON object.
    Json,
    /// Whatever regexes capture. It can only be read.
    Regex,
}

impl NotationType {
    /// Whether values are known by their place, and not by a name beside them.
    pub fn is_positional(self) -> bool {
        matches!(self, NotationType::Csv | NotationType::Elff | NotationType::Clf | NotationType::Delim)
    }
}
