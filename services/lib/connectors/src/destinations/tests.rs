//! Tests of the destinations, on a real folder and a real MinIO.

use std::fs;
use std::io::Write;

use futures::TryStreamExt;
use serde_json::{Value, json};
use trawl_expr::Map;
use trawl_model::config::{self, Format};
use trawl_storage::Store;
use trawl_testkit::Minio;

use super::*;
use crate::location::s3_options;
use crate::{Fault, StagedFile};

fn env() -> Env {
    Env::new(Map::from_iter([("stage".into(), "awl".into())]), Map::new(), jiff::tz::TimeZone::UTC)
}

fn destination(body: Value) -> Destination {
    config::parse(body).unwrap()
}

async fn stage(outlet: &Arc<dyn Outlet>, partition: &'static str) -> Result<Option<StagedFile>, Failure> {
    let outlet = outlet.clone();
    let write = move || {
        let mut file = outlet.stage(partition, "tag", "1-0", "json")?;
        file.write_all(b"{}\n")?;
        file.finish()
    };
    tokio::task::spawn_blocking(write).await.unwrap().map_err(Failure::from_io)
}

#[tokio::test]
async fn a_folder_gets_files_under_their_partition_and_base_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/../lake");
    let lake = destination(json!({"type": "filesystem", "destPath": path, "baseFileName": "`tr${C.vars.stage}`"}));
    let outlet = open_outlet(&lake, &env(), &Policy::default()).await.unwrap();
    outlet.publish(&[stage(&outlet, "2024/06").await.unwrap().unwrap()]).await.unwrap();
    let root = output_root(&lake, &env()).unwrap();
    assert_eq!(fs::read(format!("{root}/2024/06/trawl-tag-1-0.json")).unwrap(), b"{}\n");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[tokio::test]
async fn a_bucket_and_its_prefix_may_be_expressions() {
    let minio = Minio::start();
    let lake = destination(json!({
        "type": "s3", "bucket": "tr${C.vars.stage}", "destPath": "'/lake/' + C.vars.stage", "endpoint": minio.endpoint(),
        "awsAuthenticationMethod": "manual", "awsApiKey": Minio::ACCESS_KEY, "awsSecretKey": Minio::SECRET_KEY,
        "serverSideEncryption": "AES256", "storageClass": "REDUCED_REDUNDANCY",
    }));
    assert_eq!(output_root(&lake, &env()).unwrap(), "s3://trawl/lake/awl");
    let outlet = open_outlet(&lake, &env(), &Policy::default()).await.unwrap();
    outlet.publish(&[stage(&outlet, "p").await.unwrap().unwrap()]).await.unwrap();

    let Target::S3(conf) = &lake.target else { panic!("an S3 destination") };
    let bucket = Store::s3(s3_options(&conf.bucket, &conf.aws, &env(), &Policy::default()).unwrap()).unwrap();
    let keys: Vec<_> = bucket.list("").map_ok(|object| object.key).try_collect().await.unwrap();
    assert_eq!(keys, ["lake/awl/p/CriblOut-tag-1-0.json"]);
}

#[tokio::test]
async fn a_broken_destination_is_waited_out_and_never_parks_a_task() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let blocked = Destination::ad_hoc(&format!("{}/out", file.path().display()), Format::Json).unwrap();
    let outlet = open_outlet(&blocked, &env(), &Policy::default()).await.unwrap();
    let failure = stage(&outlet, "").await.unwrap_err();
    assert!(failure.fault == Fault::Transient && failure.message.contains("/out"), "{failure}");
}

#[tokio::test]
async fn nothing_is_written_among_trawls_own_files() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let policy = Policy { private_paths: vec![root.join("data")], ..Policy::default() };
    let at = |path: &str| destination(json!({"type": "filesystem", "destPath": root.join(path)}));
    assert!(open_outlet(&at("other/../data/out"), &env(), &policy).await.is_err());
    let above = open_outlet(&at(""), &env(), &policy).await.unwrap();
    assert!(stage(&above, "data/x").await.unwrap_err().message.contains("Trawl's own"));
}

#[tokio::test]
async fn devnull_has_nothing_to_publish() {
    let devnull = destination(json!({"type": "devnull"}));
    let outlet = open_outlet(&devnull, &env(), &Policy::default()).await.unwrap();
    assert_eq!((stage(&outlet, "").await.unwrap(), output_root(&devnull, &env())), (None, None));
}
