//! Tables that the function `lookup` and `C.Lookup` search.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::marks::{self, inert};

/// A CSV table with a header row.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["kind", "id", "description", "tags", "mode", "size", "version"]))]
pub struct LookupTable {
    /// The table's text.
    #[schemars(with = "Option<marks::Prose>")]
    pub content: Option<String>,
    /// The file that holds `content`, relative to the object's own. The command line reads it.
    pub file: Option<String>,
}
