//! The function `regex_filter`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::marks;

/// The settings of `regex_filter`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RegexFilter {
    /// An event that any of them matches is dropped.
    #[serde(flatten)]
    pub regexes: Regexes,
    /// The name of the field to test.
    #[schemars(extend("default" = "_raw"))]
    pub field: String,
}

/// A function's regexes.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Regexes {
    /// A regex literal.
    #[schemars(with = "Option<marks::Regex>")]
    pub regex: Option<String>,
    /// Further ones.
    pub regex_list: Vec<RegexEntry>,
}

/// One of a function's further regexes.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = marks::can_be_disabled)]
pub struct RegexEntry {
    /// A regex literal.
    #[schemars(with = "marks::Regex")]
    pub regex: String,
}

impl Regexes {
    /// All of them, in order.
    pub fn literals(&self) -> impl Iterator<Item = &str> {
        self.regex.iter().chain(self.regex_list.iter().map(|entry| &entry.regex)).map(String::as_str)
    }
}
