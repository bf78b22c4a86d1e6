//! The Azure Blob and Google Cloud Storage collectors.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Extractor, Hidden};
use crate::schema::marks::{self, inert};

/// Which of a container's or bucket's objects are read.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["outputName", "maxBatchSize", "parquetChunkSizeMB", "parquetChunkDownloadTimeout"]))]
pub struct Keys {
    /// A key prefix, empty for everything, with the same tokens as a filesystem path.
    #[schemars(with = "marks::Path", extend("default" = ""))]
    pub path: String,
    /// Derive fields from the path's captures.
    pub extractors: Vec<Extractor>,
    /// Reads the folders below `path` too.
    #[schemars(extend("default" = true))]
    pub recurse: bool,
    /// Keeps events whatever their time.
    pub disable_time_filter: bool,
}

/// Blobs in an Azure container.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = inert(&["certificate"]))]
pub struct AzureBlob {
    /// The container's name: a request field.
    #[schemars(with = "marks::Setting")]
    pub container_name: String,
    /// Which blobs.
    #[serde(flatten)]
    pub keys: Keys,
    /// Gives events their blob's metadata, as `__collectible.metadata`.
    #[schemars(extend("default" = true))]
    pub include_metadata: bool,
    /// Gives events their blob's index tags, as `__collectible.tags`.
    #[schemars(extend("default" = true))]
    pub include_tags: bool,
    /// Where the account is, and who asks.
    #[serde(flatten)]
    pub authentication: AzureAuthentication,
}

/// The ways into an Azure storage account.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "authType", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[schemars(extend("x-default" = "manual", "x-unsupported" = ["clientCert"]))]
pub enum AzureAuthentication {
    /// A connection string.
    Manual {
        /// Unset, it is the executor's `AZURE_STORAGE_CONNECTION_STRING`.
        #[schemars(with = "Option<marks::Credential>")]
        connection_string: Option<Hidden>,
    },
    /// A connection string from a Secret.
    Secret {
        /// The id of a Secret with a `value`.
        #[schemars(with = "marks::SecretId")]
        text_secret: String,
    },
    /// A service principal with a client secret.
    ClientSecret {
        /// The storage account.
        storage_account_name: String,
        /// The principal's tenant.
        tenant_id: String,
        /// The principal.
        client_id: String,
        /// The id of a Secret whose `value` is the client secret.
        #[schemars(with = "marks::SecretId")]
        client_text_secret: String,
        /// The cloud that the account is in.
        #[schemars(extend("default" = "azure"))]
        azure_cloud: AzureCloud,
        /// What follows `.blob.` in the account's host name, in place of the cloud's own.
        endpoint_suffix: Option<String>,
        /// The URL of the account's blob service, in place of the one that its name gives.
        #[schemars(extend("x-secrecy" = "within"))]
        endpoint: Option<String>,
    },
}

/// Azure's clouds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(extend("x-aliases" = {"AzurePublicCloud": "azure", "AzureCloud": "azure", "AzureChinaCloud": "azure_china"}))]
pub enum AzureCloud {
    /// The public one.
    Azure,
    /// China's.
    AzureChina,
    /// The US government's.
    AzureUsGovernment,
}

impl AzureCloud {
    /// Where its tokens come from, and what its storage accounts' host names end in.
    pub fn authority_and_suffix(self) -> (&'static str, &'static str) {
        match self {
            Self::Azure => ("https://login.microsoftonline.com", "core.windows.net"),
            Self::AzureChina => ("https://login.chinacloudapi.cn", "core.chinacloudapi.cn"),
            Self::AzureUsGovernment => ("https://login.microsoftonline.us", "core.usgovcloudapi.net"),
        }
    }
}

/// Objects in a Google Cloud Storage bucket.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GoogleCloudStorage {
    /// The bucket's name: a request field.
    #[schemars(with = "marks::Setting")]
    pub bucket: String,
    /// Which objects.
    #[serde(flatten)]
    pub keys: Keys,
    /// The service's URL; Google's own when unset.
    #[schemars(extend("x-secrecy" = "within"))]
    pub endpoint: Option<String>,
    /// Who asks.
    #[serde(flatten)]
    pub authentication: GoogleAuthentication,
}

/// Where Google credentials come from.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "authType", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[schemars(extend("x-default" = "manual"))]
pub enum GoogleAuthentication {
    /// The executor's application default credentials, or else its machine's service account.
    Auto,
    /// A service account's key file.
    Manual {
        /// The text of the file.
        #[schemars(with = "marks::Json", extend("x-secrecy" = "whole"))]
        service_account_credentials: Hidden,
    },
    /// A service account's key file from a Secret.
    Secret {
        /// The id of a Secret with a `value`.
        #[schemars(with = "marks::SecretId")]
        text_secret: String,
    },
}
