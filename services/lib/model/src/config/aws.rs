//! How the S3 collector and the S3 destination reach a bucket.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Hidden;
use crate::schema::marks::{self, inert};

/// Where S3 is, and who asks.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["signatureVersion", "reuseConnections", "verifyPermissions"]))]
pub struct Aws {
    /// The bucket's region; the environment's when unset.
    pub region: Option<String>,
    /// The URL of an S3-compatible service.
    #[schemars(extend("x-secrecy" = "within"))]
    pub endpoint: Option<String>,
    /// Where the credentials come from.
    #[serde(flatten)]
    pub authentication: AwsAuthentication,
    /// Trades those credentials for a role's.
    pub enable_assume_role: bool,
    /// The role; set exactly when `enableAssumeRole` is.
    #[schemars(extend("x-when" = {"enableAssumeRole": [true]}, "x-needed" = true))]
    pub assume_role_arn: Option<String>,
    /// The external id that the role's trust policy asks for.
    #[schemars(with = "Option<marks::Credential>", extend("x-when" = {"enableAssumeRole": [true]}))]
    pub assume_role_external_id: Option<Hidden>,
    /// The life of a role session.
    #[serde(rename = "durationSeconds")]
    #[schemars(with = "marks::Seconds", extend("default" = 3600))]
    pub session_duration: Duration,
    /// False asks not to verify certificates, which only an executor that allows it grants.
    #[schemars(extend("default" = true))]
    pub reject_unauthorized: bool,
}

/// Where AWS credentials come from.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "awsAuthenticationMethod", rename_all = "lowercase", rename_all_fields = "camelCase")]
#[schemars(extend("x-default" = "auto"))]
pub enum AwsAuthentication {
    /// The default credential chain.
    Auto,
    /// Keys in the configuration.
    Manual {
        /// The access key id: a request field.
        #[schemars(with = "marks::RequestCredential")]
        aws_api_key: Hidden,
        /// The secret access key: a request field.
        #[schemars(with = "marks::RequestCredential")]
        aws_secret_key: Hidden,
    },
    /// Keys in a Secret.
    Secret {
        /// The id of a Secret with `apiKey` and `secretKey`.
        #[schemars(with = "marks::SecretId")]
        aws_secret: String,
    },
}
