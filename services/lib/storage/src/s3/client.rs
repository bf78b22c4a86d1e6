//! Builds the S3 client: credentials, endpoint, region and time limits.

use std::time::Duration;

use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::ProfileFileRegionProvider;
use aws_config::sts::AssumeRoleProvider;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::credential_fn::provide_credentials_fn;
use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_s3::Client;
use aws_sdk_s3::config::timeout::TimeoutConfig;
use aws_sdk_s3::config::{
    Builder, Credentials, IdentityCache, RequestChecksumCalculation, ResponseChecksumValidation,
    StalledStreamProtectionConfig,
};
use aws_types::service_config::ServiceConfigKey;

use super::errors::failed;
use super::{S3Options, connections};
use crate::{Result, connector};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// For sending a request, a part included, and getting the start of its answer.
const REQUEST_LIMIT: Duration = Duration::from_secs(120);
/// Stands for whichever of its hosts the SDK chooses.
const AWS_ENDPOINT: &str = "https://s3.amazonaws.com";
const DEFAULT_REGION: Region = Region::from_static("us-east-1");

pub async fn connect(options: &S3Options) -> Result<Client> {
    let shared = shared_config(options).await;
    // Uploads carry Content-MD5, which every S3-compatible service knows; the SDK's newer checksums are not so.
    let mut config = Builder::from(&shared)
        .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
        .response_checksum_validation(ResponseChecksumValidation::WhenRequired)
        .force_path_style(options.endpoint.is_some() || has_default_endpoint(&shared));
    if let Some(endpoint) = &options.endpoint {
        config = config.endpoint_url(if endpoint.contains("://") {
            endpoint.clone()
        } else {
            format!("https://{endpoint}")
        });
    }
    if let Some(connector) = &options.connector {
        let endpoint = options.endpoint.as_deref().unwrap_or(AWS_ENDPOINT);
        config = config.http_client(connections::through(connector::connect(connector, endpoint)?.1));
    }
    if let Some(role) = &options.role {
        let mut provider = AssumeRoleProvider::builder(&role.arn).session_name("trawl").session_length(role.duration);
        if let Some(id) = &role.external_id {
            provider = provider.external_id(id);
        }
        config = config.credentials_provider(provider.configure(&shared).build().await);
        config = config.identity_cache(IdentityCache::lazy().build());
    }
    if options.region.is_none()
        && let Some(region) = bucket_region(&Client::from_conf(config.clone().build()), &options.bucket).await?
    {
        config = config.region(Region::new(region));
    }
    Ok(Client::from_conf(config.build()))
}

async fn shared_config(options: &S3Options) -> SdkConfig {
    // The SDK's own chain would also wait for the instance metadata service, though the bucket knows best.
    let region = RegionProviderChain::first_try(options.region.clone().map(Region::new))
        .or_else(EnvironmentVariableRegionProvider::new())
        .or_else(ProfileFileRegionProvider::new())
        .or_else(DEFAULT_REGION);
    let limits = TimeoutConfig::builder().connect_timeout(CONNECT_LIMIT).operation_attempt_timeout(REQUEST_LIMIT);
    let mut loader = aws_config::defaults(BehaviorVersion::latest())
        .region(region)
        .timeout_config(limits.build())
        // Downloads have a limit of their own, which a slow consumer does not trip.
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled());
    if let Some(source) = options.keys.clone() {
        let provider = provide_credentials_fn(move || {
            let keys = source().map(|keys| Credentials::new(keys.access_key, keys.secret_key, None, None, "trawl"));
            std::future::ready(keys.map_err(CredentialsError::invalid_configuration))
        });
        loader = loader.credentials_provider(provider).identity_cache(IdentityCache::no_cache());
    }
    loader.load().await
}

/// Whether `AWS_ENDPOINT_URL`, `AWS_ENDPOINT_URL_S3` or the profile names an endpoint.
fn has_default_endpoint(shared: &SdkConfig) -> bool {
    let key = ServiceConfigKey::builder().service_id("S3").env("AWS_ENDPOINT_URL").profile("endpoint_url").build();
    let for_s3 = shared.service_config().zip(key.ok()).and_then(|(config, key)| config.load_config(key));
    for_s3.is_some() || shared.endpoint_url().is_some()
}

/// S3 names a bucket's region even in a redirect or a refusal, so this needs no permission.
async fn bucket_region(client: &Client, bucket: &str) -> Result<Option<String>> {
    let region = match client.head_bucket().bucket(bucket).send().await {
        Ok(answer) => answer.bucket_region,
        Err(error) => match error.raw_response().filter(|answer| !answer.status().is_server_error()) {
            Some(answer) => answer.headers().get("x-amz-bucket-region").map(str::to_owned),
            None => return Err(failed("reach", &format!("s3://{bucket}"), &error)),
        },
    };
    Ok(region.filter(|region| !region.is_empty()))
}
