//! Credentials, upload options and leftovers on S3.

use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use aws_sdk_s3::Client;

use super::*;
use crate::s3::Bucket;
use crate::{ErrorKind, Role, UploadOptions};

async fn client() -> Client {
    Bucket::new(minio_options()).unwrap().client().await.unwrap().clone()
}

#[tokio::test]
async fn encryption_and_storage_class_reach_the_object() {
    let upload = UploadOptions {
        encryption: Some("aws:kms".into()),
        kms_key_id: Some(Minio::KMS_KEY.into()),
        storage_class: Some("REDUCED_REDUNDANCY".into()),
        acl: Some("private".into()),
    };
    let options = S3Options { upload, ..minio_options() };
    let store = Store::s3(options.clone()).unwrap();
    let files = [stage(&store, file_name("", "t", "1-0"), b"secret").await];
    for _ in 0..2 {
        store.publish(&files).await.unwrap();
    }
    let key = format!("{}/out-t-1-0.gz", options.prefix);
    let head = client().await.head_object().bucket(&options.bucket).key(key).send().await.unwrap();
    assert_eq!(head.server_side_encryption().unwrap().as_str(), "aws:kms");
    assert!(head.ssekms_key_id().unwrap().ends_with(Minio::KMS_KEY));
    assert_eq!(head.storage_class().unwrap().as_str(), "REDUCED_REDUNDANCY");
    assert_eq!(content(&store, "out-t-1-0.gz").await, b"secret");
    let listed = store.list("").try_next().await.unwrap().unwrap();
    assert!(store.delete_version(&listed.key, &listed.version).await.unwrap());
}

#[tokio::test]
async fn parts_are_sent_while_writing_and_a_dropped_file_is_aborted() {
    let options = minio_options();
    let (store, client) = (Store::s3(options.clone()).unwrap(), client().await);
    let write = move || {
        let mut writer = store.stage(&file_name("", "t", "1-0")).unwrap();
        writer.write_all(&noise(6 << 20)).unwrap();
        writer
    };
    let writer = spawn_blocking(write).await.unwrap();
    let uploads = client.list_multipart_uploads().bucket(&options.bucket);
    let uploads = uploads.prefix(format!("{}/out-t-1-0.gz", options.prefix));
    let until_there_are = async |count| {
        let poll = async { while uploads.clone().send().await.unwrap().uploads().len() != count {} };
        tokio::time::timeout(Duration::from_secs(120), poll).await.unwrap();
    };
    until_there_are(1).await;
    drop(writer);
    until_there_are(0).await;
}

#[tokio::test]
async fn content_encoding_is_not_undone_and_folder_markers_are_not_objects() {
    let options = minio_options();
    let client = client().await;
    let put = |key| client.put_object().bucket(&options.bucket).key(format!("{}/{key}", options.prefix));
    put("empty/").send().await.unwrap();
    let gzipped = b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x03\0\0\0\0\0\0\0\0\0";
    put("a").content_encoding("gzip").body(gzipped.to_vec().into()).send().await.unwrap();
    let store = Store::s3(options).unwrap();
    assert_eq!(visible(&store).await, ["a"]);
    assert_eq!(content(&store, "a").await, gzipped);
}

#[tokio::test]
async fn refused_keys_are_waited_out_and_new_ones_apply_at_the_next_request() {
    let secret = Arc::new(Mutex::new("wrong-marker"));
    let current = secret.clone();
    let source = Arc::new(move || Ok(keys(&current.lock().unwrap())));
    let store = Store::s3(S3Options { keys: Some(source), region: None, ..minio_options() }).unwrap();
    let error = store.put("a", "x").await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Transient);
    assert!(error.message.contains("SignatureDoesNotMatch") && !error.message.contains("marker"), "{error}");
    *secret.lock().unwrap() = Minio::SECRET_KEY;
    store.put("a", "x").await.unwrap();
}

#[tokio::test]
async fn a_missing_bucket_is_named() {
    let store = Store::s3(S3Options { bucket: "no-such-bucket".into(), ..minio_options() }).unwrap();
    let error = store.entries("", Depth::Level).try_next().await.unwrap_err();
    assert!(error.kind == ErrorKind::Missing && error.message.contains("s3://no-such-bucket/"), "{error}");
}

/// The SDK reads the process's environment, so the test runs itself again with one of its own.
#[tokio::test]
async fn the_environment_gives_endpoint_and_keys_and_a_role_can_be_assumed() {
    const BUCKET: &str = "TRAWL_TEST_BUCKET";
    let Ok(bucket) = std::env::var(BUCKET) else {
        let child = Command::new(std::env::current_exe().unwrap())
            .arg("the_environment_gives_endpoint_and_keys")
            .env_clear()
            .envs(MINIO.env())
            // A name, unlike an address, is reached only in path style.
            .env("AWS_ENDPOINT_URL_S3", format!("http://localhost:{}", MINIO.port()))
            .env(BUCKET, MINIO.bucket())
            .output()
            .unwrap();
        assert!(child.status.success(), "{}", String::from_utf8_lossy(&child.stdout));
        let store = Store::s3(S3Options { prefix: "environment".into(), ..minio_options() }).unwrap();
        return assert_eq!(visible(&store).await, ["default", "role"]);
    };
    Store::at(&format!("s3://{bucket}/environment")).unwrap().put("default", "x").await.unwrap();
    let as_role = |seconds| {
        let arn = "arn:aws:iam::123456789012:role/reader".into();
        let role = Role { arn, external_id: Some("tenant".into()), duration: Duration::from_secs(seconds) };
        Store::s3(S3Options { bucket: bucket.clone(), role: Some(role), ..S3Options::default() }).unwrap()
    };
    as_role(900).put("environment/role", "x").await.unwrap();
    // The token service refuses so short a session, and the base keys are not used in its place.
    assert_eq!(as_role(1).put("environment/refused", "x").await.unwrap_err().kind, ErrorKind::Transient);
}
