//! How a store gets its HTTP connections from whoever knows what they may reach and whom they trust.

use std::sync::Arc;

use reqwest::Url;

use crate::{Error, Result};

/// Gives a client for a service's URL, or says why it may not be called. The client must follow no redirect and
/// leave bodies as they are stored.
pub type Connector = Arc<dyn Fn(&Url) -> std::result::Result<reqwest::Client, String> + Send + Sync>;

/// The URL that an `endpoint` setting spells, and a client for it. Without a scheme it is `https`.
pub(crate) fn connect(connector: &Connector, endpoint: &str) -> Result<(Url, reqwest::Client)> {
    let scheme = if endpoint.contains("://") { "" } else { "https://" };
    let url = Url::parse(&format!("{scheme}{}", endpoint.trim())).ok().filter(|url| url.scheme().starts_with("http"));
    let url = url.ok_or_else(|| Error::transient("the endpoint is not an HTTP URL"))?;
    let client = connector(&url).map_err(Error::transient)?;
    Ok((url, client))
}
