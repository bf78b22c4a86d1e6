//! Turns the settings of the Azure Blob and Google Cloud Storage collectors into stores.

use std::sync::Arc;

use trawl_expr::Env;
use trawl_model::config::{AzureAuthentication, AzureBlob, GoogleAuthentication, GoogleCloudStorage, Hidden};
use trawl_storage::{AzureAccount, AzureOptions, GoogleOptions, SecretSource, Store};

use crate::http::storage_connector;
use crate::location::bucket_name;
use crate::{Failure, SourceContext};

fn inline(text: &Hidden) -> SecretSource {
    let text = text.clone();
    Arc::new(move || Ok(text.expose().to_owned()))
}

fn stored(id: &str, env: &Env) -> SecretSource {
    let (id, env) = (id.to_owned(), env.clone());
    Arc::new(move || {
        env.secret(&id).and_then(|secret| secret.value).ok_or_else(|| format!("the secret {id} has no value"))
    })
}

pub fn azure(conf: &AzureBlob, cx: &SourceContext) -> Result<Store, Failure> {
    let (account, secret) = match &conf.authentication {
        AzureAuthentication::Manual { connection_string: Some(text) } => (AzureAccount::ConnectionString, inline(text)),
        AzureAuthentication::Manual { connection_string: None } => {
            const VARIABLE: &str = "AZURE_STORAGE_CONNECTION_STRING";
            let read =
                || std::env::var(VARIABLE).map_err(|_| format!("neither connectionString nor {VARIABLE} is set"));
            (AzureAccount::ConnectionString, Arc::new(read) as _)
        }
        AzureAuthentication::Secret { text_secret } => (AzureAccount::ConnectionString, stored(text_secret, &cx.env)),
        AzureAuthentication::ClientSecret {
            storage_account_name: name,
            tenant_id,
            client_id,
            client_text_secret,
            azure_cloud,
            endpoint_suffix,
            endpoint,
        } => {
            let (authority, suffix) = azure_cloud.authority_and_suffix();
            let usual = || format!("https://{name}.blob.{}", endpoint_suffix.as_deref().unwrap_or(suffix));
            let principal = AzureAccount::Principal {
                name: name.clone(),
                endpoint: endpoint.clone().unwrap_or_else(usual),
                authority: std::env::var("AZURE_AUTHORITY_HOST").unwrap_or_else(|_| authority.into()),
                tenant_id: tenant_id.clone(),
                client_id: client_id.clone(),
            };
            (principal, stored(client_text_secret, &cx.env))
        }
    };
    let container = bucket_name("containerName", &conf.container_name, &cx.env).map_err(Failure::permanent)?;
    let options = AzureOptions { container, account, secret, metadata: conf.include_metadata, tags: conf.include_tags };
    Ok(Store::azure(options, storage_connector(&cx.policy, true))?)
}

pub fn google(conf: &GoogleCloudStorage, cx: &SourceContext) -> Result<Store, Failure> {
    let key_file = match &conf.authentication {
        GoogleAuthentication::Auto => None,
        GoogleAuthentication::Manual { service_account_credentials } => Some(inline(service_account_credentials)),
        GoogleAuthentication::Secret { text_secret } => Some(stored(text_secret, &cx.env)),
    };
    let bucket = bucket_name("bucket", &conf.bucket, &cx.env).map_err(Failure::permanent)?;
    let options = GoogleOptions { bucket, endpoint: conf.endpoint.clone(), key_file };
    Ok(Store::google(options, storage_connector(&cx.policy, true))?)
}
