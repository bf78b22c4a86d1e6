//! Functions that sign requests.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::marks::{self, inert};

/// Builds a header that signs a request.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["kind", "description", "lib", "tags"]))]
pub struct HmacFunction {
    /// Names the function.
    #[serde(default)]
    pub id: String,
    /// Expressions over the request, whose results are joined into `signatureString`.
    #[schemars(with = "Vec<marks::Expression>", extend("x-needed" = true, "x-secrecy" = "within"))]
    pub string_builders: Vec<String>,
    /// A field value that gives the text between those results; nothing when unset.
    #[schemars(with = "Option<marks::FieldValue>")]
    pub string_delim: Option<String>,
    /// The header to set.
    #[schemars(extend("default" = "signature"))]
    pub header_name: String,
    /// An expression over `signatureString` that gives the header's value.
    #[schemars(with = "marks::Expression", extend("x-secrecy" = "within"))]
    pub header_expression: String,
}

impl fmt::Debug for HmacFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The expressions may hold the key.
        f.debug_struct("HmacFunction").field("id", &self.id).finish_non_exhaustive()
    }
}
