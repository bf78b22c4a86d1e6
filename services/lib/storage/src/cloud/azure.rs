//! Azure Blob Storage: connection strings, service principals, listings, and a blob's metadata and tags.

use std::collections::BTreeMap;

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::client::{HttpClient, HttpConnector};
use percent_encoding::percent_decode_str;
use reqwest::Method;
use reqwest::header::HeaderMap;
use roxmltree::{Document, Node};

use super::session::{Ask, Session, Signer};
use super::{SecretSource, Service, child, header, object, text};
use crate::connector::connect;
use crate::{Connector, Entry, Error, Labels, Result};

/// The settings of [`Store::azure`](crate::Store::azure).
#[derive(Clone)]
pub struct AzureOptions {
    pub container: String,
    pub account: AzureAccount,
    /// The connection string, or the service principal's client secret.
    pub secret: SecretSource,
    /// Whether a blob's [`Labels`] hold its `metadata`, and its `tags`.
    pub metadata: bool,
    pub tags: bool,
}

/// Where a storage account is, and who asks.
#[derive(Clone)]
pub enum AzureAccount {
    /// The connection string says both.
    ConnectionString,
    /// An application in Entra ID, whose token comes from `authority`.
    Principal { name: String, endpoint: String, authority: String, tenant_id: String, client_id: String },
}

pub(crate) struct Azure(pub AzureOptions);

/// What a connection string says.
#[derive(Debug, PartialEq)]
struct Connection<'a> {
    account: &'a str,
    endpoint: String,
    /// The kind of credential, as `object_store` names it, and its text.
    credential: (&'static str, &'a str),
}

/// An error never quotes the string.
fn parse(connection_string: &str) -> Result<Connection<'_>> {
    let pairs = connection_string.split([';', '\n']).filter_map(|pair| pair.split_once('='));
    let settings: BTreeMap<_, _> = pairs.map(|(name, value)| (name.trim().to_lowercase(), value.trim())).collect();
    let get = |name: &str| settings.get(name).copied().filter(|value| !value.is_empty());
    let lacks = |what: &str| Error::transient(format!("the connection string has no {what}"));
    let credential = match (get("accountkey"), get("sharedaccesssignature")) {
        (Some(key), _) => ("access_key", key),
        (None, Some(signature)) => ("sas_token", signature),
        (None, None) => return Err(lacks("AccountKey or SharedAccessSignature")),
    };
    let needs_account = get("accountkey").is_some() || get("blobendpoint").is_none();
    let account = get("accountname").or((!needs_account).then_some("")).ok_or_else(|| lacks("AccountName"))?;
    let (scheme, suffix) = (get("defaultendpointsprotocol"), get("endpointsuffix"));
    let usual = || format!("{}://{account}.blob.{}", scheme.unwrap_or("https"), suffix.unwrap_or("core.windows.net"));
    Ok(Connection { account, endpoint: get("blobendpoint").map_or_else(usual, str::to_owned), credential })
}

/// Has `object_store` ask for tokens through a connector's client.
#[derive(Debug)]
struct Through(reqwest::Client);

impl HttpConnector for Through {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}

/// A name that XML cannot carry comes percent-encoded.
fn name(entry: Node<'_, '_>) -> Option<String> {
    let name = child(entry, "Name")?;
    let is_encoded = name.attribute("Encoded") == Some("true");
    Some(if is_encoded { percent_decode_str(name.text()?).decode_utf8_lossy().into() } else { name.text()?.into() })
}

#[async_trait]
impl Service for Azure {
    const VERSION: &str = "etag";
    const IF_VERSION: &str = "if-match";
    const LIST: &[(&str, &str)] = &[("restype", "container"), ("comp", "list")];
    const NEXT_PAGE: &str = "marker";

    fn place(&self) -> (&str, &str) {
        ("az", &self.0.container)
    }

    fn secret(&self) -> Option<&SecretSource> {
        Some(&self.0.secret)
    }

    fn connect(&self, secret: Option<&str>, connector: &Connector) -> Result<Session> {
        let (secret, builder) = (secret.unwrap_or_default(), MicrosoftAzureBuilder::new());
        // The kind of credential is always stated, or `object_store` would fall back on the machine's own identity.
        let (account, service, builder) = match &self.0.account {
            AzureAccount::ConnectionString => {
                let Connection { account, endpoint, credential: (kind, text) } = parse(secret)?;
                let key = if kind == "access_key" { AzureConfigKey::AccessKey } else { AzureConfigKey::SasKey };
                let service = connect(connector, &endpoint)?;
                let builder = builder.with_http_connector(Through(service.1.clone()));
                (account, service, builder.with_credential_type(kind).with_config(key, text))
            }
            AzureAccount::Principal { name, endpoint, authority, tenant_id, client_id } => {
                let builder = builder
                    .with_http_connector(Through(connect(connector, authority)?.1))
                    .with_credential_type("client_secret")
                    .with_authority_host(authority.trim_end_matches('/'))
                    .with_client_secret_authorization(client_id, secret.trim(), tenant_id);
                (name.as_str(), connect(connector, endpoint)?, builder)
            }
        };
        let builder = builder.with_account(account).with_container_name(&self.0.container);
        let store = builder.with_endpoint(service.0.to_string()).build();
        let credentials =
            store.map_err(|_| Error::transient("its key or signature is malformed"))?.credentials().clone();
        Ok(Session::new(service, &self.0.container, Signer::Azure { account: account.to_owned(), credentials }))
    }

    fn page(listing: Node<'_, '_>) -> Option<(Vec<Entry>, Option<String>)> {
        let mut entries = Vec::new();
        for entry in child(listing, "Blobs")?.children().filter(Node::is_element) {
            if entry.has_tag_name("BlobPrefix") {
                entries.push(Entry::Folder(name(entry)?));
                continue;
            }
            let properties = child(entry, "Properties")?;
            let [kind, etag, size, modified] =
                ["ResourceType", "Etag", "Content-Length", "Last-Modified"].map(|name| text(properties, name));
            // An account with a hierarchical namespace lists its folders as blobs.
            if kind != Some("directory") {
                entries.push(Entry::Object(object(&name(entry)?, etag, size, modified)?));
            }
        }
        Some((entries, text(listing, "NextMarker").map(str::to_owned)))
    }

    fn condition(version: &str) -> String {
        format!("\"{version}\"")
    }

    async fn labels(&self, session: &Session, key: &str, headers: &HeaderMap) -> Result<Labels> {
        let mut labels = Labels::new();
        if self.0.metadata {
            let metadata = headers.iter().filter_map(|(name, value)| {
                Some((
                    name.as_str().strip_prefix("x-ms-meta-")?.into(),
                    String::from_utf8_lossy(value.as_bytes()).into(),
                ))
            });
            labels.insert("metadata", metadata.collect());
        }
        if self.0.tags && header(headers, "x-ms-tag-count").is_some_and(|count| count != "0") {
            let mut ask = Ask::new("read the tags of", Method::GET, key);
            ask.query.push(("comp", "tags"));
            let xml = session.text(&ask).await?;
            let document =
                Document::parse(&xml).map_err(|_| Error::transient(format!("the tags of {key} are not XML")))?;
            let tag = |tag| Some((text(tag, "Key")?.into(), text(tag, "Value").unwrap_or_default().into()));
            labels.insert("tags", document.descendants().filter_map(tag).collect());
        }
        Ok(labels)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_string_gives_an_endpoint_and_a_credential_or_says_what_it_lacks() {
        let parts = |text| parse(text).map(|it| (it.endpoint, it.credential)).map_err(|error| error.message);
        let china = parts(" accountname=a; AccountKey=a2V5== ;EndpointSuffix=core.chinacloudapi.cn;\r\n");
        assert_eq!(china, Ok(("https://a.blob.core.chinacloudapi.cn".into(), ("access_key", "a2V5=="))));
        let signed = parts("BlobEndpoint=https://b.example/;SharedAccessSignature=sv=1&sig=x");
        assert_eq!(signed, Ok(("https://b.example/".into(), ("sas_token", "sv=1&sig=x"))));
        assert!(parts("AccountKey=a2V5").unwrap_err().ends_with("no AccountName"));
        assert!(parts("AccountName=a").unwrap_err().contains("no AccountKey"));
    }

    #[test]
    fn a_listing_leaves_out_folders_that_are_blobs_and_decodes_names() {
        let blob = |name: &str, more: &str| {
            format!(
                "<Blob>{name}<Properties><Etag>0x1</Etag><Content-Length>0</Content-Length>{more}</Properties></Blob>"
            )
        };
        let blobs = blob("<Name>d</Name>", "<ResourceType>directory</ResourceType>")
            + &blob(r#"<Name Encoded="true">d%2F%EF%BF%BF</Name>"#, "");
        let xml = format!("<EnumerationResults><Blobs>{blobs}</Blobs><NextMarker>m</NextMarker></EnumerationResults>");
        let (entries, next) = Azure::page(Document::parse(&xml).unwrap().root_element()).unwrap();
        assert_eq!((Vec::from_iter(entries.iter().map(Entry::key)), next.as_deref()), (vec!["d/\u{ffff}"], Some("m")));
    }
}
