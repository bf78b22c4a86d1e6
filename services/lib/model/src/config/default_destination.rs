//! The destination of type `default`, which is only another name for a destination.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Object;
use crate::schema::marks::{self, inert, refused};

/// Stands for another destination. With the id `default`, it says where the events go that no route takes.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["kind", "id", "type", "description", "streamtags", "systemFields", "status"]))]
#[schemars(transform = refused(&["pipeline", "environment"]))]
pub(crate) struct DefaultDestination {
    /// The destination that gets the events.
    #[schemars(with = "marks::DestinationId")]
    pub default_id: String,
}

impl DefaultDestination {
    /// Whether an object is one.
    pub fn describes(object: &Object) -> bool {
        let is_named = |name: &str| name.trim().eq_ignore_ascii_case("default");
        object.kind == crate::Kind::Destination && object.body["type"].as_str().is_some_and(is_named)
    }
}
