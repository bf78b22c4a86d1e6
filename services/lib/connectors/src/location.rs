//! Turns the settings that name a folder or a bucket into what storage needs, for sources and destinations alike.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use trawl_expr::{Env, Expr, Map};
use trawl_model::config::{Aws, AwsAuthentication};
use trawl_storage::{KeyPair, KeySource, Role, S3Options};

use crate::Policy;
use crate::http::storage_connector;

/// A bucket may also be written `lake-${C.vars.stage}`, without backticks, since no bucket's name holds a `$`.
pub(crate) fn bucket_name(field: &str, source: &str, env: &Env) -> Result<String, String> {
    let bare_template = source.contains("${C.") && !source.contains(['`', '\'', '"', '(']);
    let template = bare_template.then(|| Expr::compile(&format!("`{source}`")).ok()).flatten();
    text_of(field, &template.unwrap_or_else(|| Expr::request_field(source)), env)
}

/// The value of an expression that sees no event. The error names `field` and never quotes a value.
pub(crate) fn text_of(field: &str, expr: &Expr, env: &Env) -> Result<String, String> {
    match expr.eval(env, &Map::new()) {
        Ok(Some(Value::String(text))) => Ok(text),
        Ok(Some(Value::Number(number))) => Ok(number.to_string()),
        Ok(_) => Err(format!("{field} is an expression that gives no text")),
        Err(thrown) => Err(format!("{field} cannot be evaluated: {thrown}")),
    }
}

/// The options that reach the root of the bucket that the setting `bucket` names.
pub(crate) fn s3_options(bucket: &str, aws: &Aws, env: &Env, policy: &Policy) -> Result<S3Options, String> {
    let role = aws.assume_role_arn.clone().map(|arn| Role {
        arn,
        external_id: aws.assume_role_external_id.as_deref().map(str::to_owned),
        duration: aws.session_duration,
    });
    Ok(S3Options {
        bucket: bucket_name("bucket", bucket, env)?,
        region: aws.region.clone(),
        endpoint: aws.endpoint.clone(),
        keys: key_source(&aws.authentication, env.clone()),
        role,
        // AWS's own hosts need no guard, and only the SDK's client can ask for a key that has `/./` in it.
        connector: (aws.endpoint.is_some() || !policy.ca_files.is_empty() || !aws.reject_unauthorized)
            .then(|| storage_connector(policy, aws.reject_unauthorized)),
        ..S3Options::default()
    })
}

fn key_source(authentication: &AwsAuthentication, env: Env) -> Option<KeySource> {
    match authentication {
        AwsAuthentication::Auto => None,
        AwsAuthentication::Manual { aws_api_key, aws_secret_key } => {
            let (access_key, secret_key) = (Expr::request_field(aws_api_key), Expr::request_field(aws_secret_key));
            Some(Arc::new(move || {
                let access_key = text_of("awsApiKey", &access_key, &env)?;
                Ok(KeyPair { access_key, secret_key: text_of("awsSecretKey", &secret_key, &env)? })
            }))
        }
        AwsAuthentication::Secret { aws_secret } => {
            let id = aws_secret.clone();
            Some(Arc::new(move || {
                let keys = env.secret(&id).and_then(|secret| secret.api_key.zip(secret.secret_key));
                let (access_key, secret_key) =
                    keys.ok_or_else(|| format!("the secret {id} has no apiKey and secretKey"))?;
                Ok(KeyPair { access_key, secret_key })
            }))
        }
    }
}

/// Where a path leads once links and `..` are followed, even if its end does not exist yet.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        path.components().fold(PathBuf::new(), |mut real, component| {
            if component == Component::ParentDir {
                real.pop();
            } else {
                real.push(component);
            }
            real.canonicalize().unwrap_or(real)
        })
    })
}

/// Refuses a [`real_path`] that is among Trawl's own files.
pub(crate) fn check_not_private(real: &Path, policy: &Policy) -> Result<(), String> {
    if policy.private_paths.iter().any(|private| real.starts_with(private)) {
        return Err(format!("{} holds Trawl's own keys or database, and is closed to jobs", real.display()));
    }
    Ok(())
}
