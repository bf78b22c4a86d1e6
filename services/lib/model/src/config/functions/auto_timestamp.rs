//! The function `auto_timestamp`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::marks::{self, inert};

/// The settings of `auto_timestamp`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["spacer"]))]
pub struct AutoTimestamp {
    /// The name of the field to search.
    #[schemars(extend("default" = "_raw"))]
    pub src_field: String,
    /// The name of the field to set.
    #[schemars(extend("default" = "_time"))]
    pub dst_field: String,
    /// The zone of times that state none.
    #[schemars(with = "marks::Zone", extend("default" = "local"))]
    pub default_timezone: String,
    /// An expression that makes the field's value of the `Date` in `time`; unset, that is epoch seconds.
    #[schemars(with = "Option<marks::Expression>", extend("x-none" = "time.getTime() / 1000"))]
    pub time_expression: Option<String>,
    /// How many characters to skip.
    #[schemars(extend("default" = 0))]
    pub offset: usize,
    /// How many characters after those are searched for a usual spelling.
    #[schemars(extend("default" = 150))]
    pub max_len: usize,
    /// What stands in for a time that is not found.
    #[schemars(extend("default" = "now"))]
    pub default_time: DefaultTime,
    /// A time before this one is not believed.
    #[schemars(with = "Option<marks::Time>")]
    pub earliest_date_allowed: Option<String>,
    /// A time after this one is not believed.
    #[schemars(with = "Option<marks::Time>")]
    pub latest_date_allowed: Option<String>,
    /// Spellings to try before the usual ones.
    pub timestamps: Vec<TimePattern>,
}

/// What stands in for a time that is not found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(extend("x-unsupported" = ["last"]))]
pub enum DefaultTime {
    /// The present time.
    Now,
    /// Nothing: the field stays as it is.
    None,
}

/// One spelling of a time.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TimePattern {
    /// A regex literal whose first group, or else whole match, is the time.
    #[schemars(with = "marks::Regex")]
    pub regex: String,
    /// d3 format codes.
    pub strptime: String,
}
