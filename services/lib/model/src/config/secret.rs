//! Stored credentials, as users write them. A catalog holds them as [`trawl_expr::Secret`].

use schemars::JsonSchema;
use serde::Deserialize;

use super::Hidden;
use crate::schema::marks::{self, inert};

/// The parts that a Secret can have. Each may instead come from `<part>File` or `<part>Env`.
pub(crate) const PARTS: [&str; 5] = ["value", "username", "password", "apiKey", "secretKey"];

/// A text, a user name and password, or a key pair.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["kind", "id", "description", "tags", "secretType"]), transform = sources)]
pub(crate) struct Secret {
    /// The whole of a text secret.
    #[schemars(with = "Option<marks::Credential>")]
    value: Option<Hidden>,
    /// The user name that goes with `password`.
    #[schemars(with = "Option<marks::Credential>")]
    username: Option<Hidden>,
    /// The password of `username`.
    #[schemars(with = "Option<marks::Credential>")]
    password: Option<Hidden>,
    /// The identifying half of a key pair.
    #[schemars(with = "Option<marks::Credential>")]
    api_key: Option<Hidden>,
    /// The private half of a key pair.
    #[schemars(with = "Option<marks::Credential>")]
    secret_key: Option<Hidden>,
}

fn sources(schema: &mut schemars::Schema) {
    for part in PARTS {
        for (suffix, place) in [("File", "file"), ("Env", "environment variable")] {
            let description = format!("The {place} that holds `{part}`.");
            marks::add(
                schema,
                &format!("{part}{suffix}"),
                serde_json::json!({"type": "string", "description": description}),
            );
        }
    }
}

impl From<Secret> for trawl_expr::Secret {
    fn from(secret: Secret) -> trawl_expr::Secret {
        let text = |part: Option<Hidden>| part.map(|part| part.expose().to_owned());
        trawl_expr::Secret {
            value: text(secret.value),
            username: text(secret.username),
            password: text(secret.password),
            api_key: text(secret.api_key),
            secret_key: text(secret.secret_key),
        }
    }
}
