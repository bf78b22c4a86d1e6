//! Google Cloud Storage, through its XML API. An object's version is its generation.

use object_store::gcp::GoogleCloudStorageBuilder;
use roxmltree::Node;

use super::session::{Session, Signer};
use super::{SecretSource, Service, object, text};
use crate::connector::connect;
use crate::{Connector, Entry, Error, Result};

/// The settings of [`Store::google`](crate::Store::google).
#[derive(Clone)]
pub struct GoogleOptions {
    pub bucket: String,
    /// Unset, it is Google's own.
    pub endpoint: Option<String>,
    /// A service account's key file. Unset, the application default credentials are used, and without those the
    /// machine's metadata service.
    pub key_file: Option<SecretSource>,
}

pub(crate) struct Google(pub GoogleOptions);

impl Service for Google {
    const VERSION: &str = "x-goog-generation";
    const IF_VERSION: &str = "x-goog-if-generation-match";
    const LIST: &[(&str, &str)] = &[("list-type", "2")];
    const NEXT_PAGE: &str = "continuation-token";

    fn place(&self) -> (&str, &str) {
        ("gs", &self.0.bucket)
    }

    fn secret(&self) -> Option<&SecretSource> {
        self.0.key_file.as_ref()
    }

    fn connect(&self, key_file: Option<&str>, connector: &Connector) -> Result<Session> {
        let service = connect(connector, self.0.endpoint.as_deref().unwrap_or("https://storage.googleapis.com"))?;
        let builder = GoogleCloudStorageBuilder::new().with_bucket_name(&self.0.bucket);
        let builder = match (key_file, std::env::var("GOOGLE_APPLICATION_CREDENTIALS")) {
            (Some(key_file), _) => builder.with_service_account_key(key_file.trim_start_matches('\u{feff}')),
            (None, Ok(path)) => builder.with_application_credentials(path),
            (None, Err(_)) => builder,
        };
        // The parser's message could quote the key.
        let unusable = |_| match key_file {
            Some(_) => Error::transient("the credentials are not a service account's JSON key file"),
            None => Error::transient("the application default credentials are not a service account's or a user's"),
        };
        let credentials = builder.build().map_err(unusable)?.credentials().clone();
        Ok(Session::new(service, &self.0.bucket, Signer::Google(credentials)))
    }

    fn page(listing: Node<'_, '_>) -> Option<(Vec<Entry>, Option<String>)> {
        let next = text(listing, "NextContinuationToken").map(str::to_owned);
        if listing.tag_name().name() != "ListBucketResult"
            || (text(listing, "IsTruncated") == Some("true") && next.is_none())
        {
            return None;
        }
        let mut entries = Vec::new();
        for entry in listing.children() {
            let [key, generation, size, modified] =
                ["Key", "Generation", "Size", "LastModified"].map(|it| text(entry, it));
            match entry.tag_name().name() {
                "Contents" => entries.push(Entry::Object(object(key?, generation, size, modified)?)),
                "CommonPrefixes" => entries.push(Entry::Folder(text(entry, "Prefix")?.to_owned())),
                _ => {}
            }
        }
        Some((entries, next))
    }
}
