//! The Azure Blob collector on Azurite, and the Google Cloud Storage and S3 collectors on mocks.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use serde_json::{Value, json};
use trawl_integration_tests::config::{T0, collector, gzip, ndjson, stateful, with};
use trawl_integration_tests::{Reply, Trawl, Vendor, ids, wait_for};
use trawl_testkit::{Azurite, GoogleStorage};

use crate::trawl;

/// Each test has a folder of its own there.
static AZURITE: LazyLock<Azurite> = LazyLock::new(Azurite::start);

enum Cloud {
    Azure,
    Google(GoogleStorage),
}

fn both() -> [Cloud; 2] {
    [Cloud::Azure, Cloud::Google(GoogleStorage::start())]
}

fn azure(path: &str, conf: Value) -> Value {
    collector("azure_blob", with(json!({"containerName": Azurite::CONTAINER, "path": path}), conf))
}

fn google(storage: &GoogleStorage, path: &str, conf: Value) -> Value {
    let place = json!({"bucket": GoogleStorage::BUCKET, "endpoint": storage.endpoint(), "path": path});
    collector("google_cloud_storage", with(place, conf))
}

fn secret(value: &str) -> Value {
    json!({"kind": "Secret", "id": "key", "value": value})
}

impl Cloud {
    fn put(&self, key: &str, content: impl AsRef<[u8]>) {
        match self {
            Cloud::Azure => AZURITE.put(key, &[], content),
            Cloud::Google(storage) => storage.put(key, content.as_ref(), false),
        }
    }

    fn collector(&self, path: &str) -> Value {
        match self {
            Cloud::Azure => azure(path, json!({"connectionString": AZURITE.connection_string()})),
            Cloud::Google(storage) => google(storage, path, json!({"serviceAccountCredentials": storage.key_file()})),
        }
    }

    /// The keys that the path leads to.
    fn discover(&self, trawl: &Trawl, path: &str, flags: &[&str]) -> Vec<String> {
        let config = trawl.config(&[self.collector(path)]);
        let found = trawl.call(&[&["run", &config, "--mode", "discover"], flags].concat()).exits(0).json_lines();
        let root = if matches!(self, Cloud::Azure) { "az://logs/" } else { "gs://logs/" };
        let key = |item: &Value| item["source"].as_str().unwrap().strip_prefix(root).unwrap().to_owned();
        let mut keys: Vec<_> = found.iter().map(key).collect();
        keys.sort();
        keys
    }
}

#[test]
fn tokens_give_fields_and_prune_by_range_and_filter() {
    for cloud in both() {
        let trawl = trawl();
        for (id, folder) in (0..).zip(["2024-06-11/web 1", "2024-06-12/web 1", "2024-06-12/web2", "2024-06-13/web 1"]) {
            cloud.put(&format!("pruned/{folder}/app.log"), gzip(ndjson(id..id + 1)));
        }
        let path = "pruned/${_time:%Y-%m-%d}/${host}/app.log";
        let (earliest, latest) = (T0.to_string(), (T0 + 86_400).to_string());
        let flags = ["--earliest", &earliest, "--latest", &latest, "--filter", "host != 'web2'"];
        assert_eq!(cloud.discover(&trawl, path, &flags), ["pruned/2024-06-12/web 1/app.log"]);
        trawl.run(&[cloud.collector(path)], &flags).exits(0);
        let events = trawl.events("out");
        assert_eq!((ids(&events), &events[0]["host"]), (vec![1], &json!("web 1")));
    }
}

#[test]
fn every_key_is_read_however_it_is_spelt() {
    for cloud in both() {
        let trawl = trawl();
        for (id, key) in (0..).zip(["a+b &<c>%20?#.log", "x//y", "x/../z", "z", "ü/é"]) {
            cloud.put(&format!("spelt/{key}"), ndjson(id..id + 1));
        }
        cloud.put("spelt/empty", "");
        trawl.run(&[cloud.collector("spelt")], &[]).exits(0);
        assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..5));
        assert_eq!(cloud.discover(&trawl, "spelt/z", &[]), ["spelt/z"]);
    }
}

#[test]
fn state_takes_only_what_is_new() {
    for cloud in both() {
        let (trawl, objects) = (trawl(), [stateful(cloud.collector("state/"))]);
        cloud.put("state/a", ndjson(0..2));
        cloud.put("state/b", ndjson(10..12));
        trawl.run(&objects, &[]).exits(0);
        cloud.put("state/a", ndjson(0..3));
        cloud.put("state/c", ndjson(20..21));
        trawl.run(&objects, &[]).exits(0).says("1 unchanged");
        assert_eq!(ids(&trawl.events("out")), [0, 1, 2, 10, 11, 20]);
    }
}

#[test]
fn destructive_deletes_only_the_version_that_was_delivered() {
    for cloud in both() {
        let mut trawl = trawl();
        cloud.put("taken/a", ndjson(0..1));
        cloud.put("taken/b", ndjson(1..2));
        let objects = [stateful(with(cloud.collector("taken/"), json!({"collector": {"destructive": true}})))];
        trawl.set_env("FAILPOINTS", "published=return");
        trawl.run(&objects, &[]).exits(137);
        cloud.put("taken/b", ndjson(2..3));
        trawl.env.remove("FAILPOINTS");
        trawl.run(&objects, &[]).exits(0);
        assert_eq!(ids(&trawl.events("out")), [0, 1, 2]);
        assert_eq!(cloud.discover(&trawl, "taken/", &[]), [""; 0]);
    }
}

#[test]
fn parquet_is_read_by_ranges() {
    let trawl = trawl();
    trawl.write("in/a.json", ndjson(0..100));
    trawl.call(&["run", "--from", "in", "--output", "table", "--format", "parquet"]).exits(0);
    let table = std::fs::read(&trawl_integration_tests::visible_files(&trawl.home().join("table"))[0]).unwrap();
    for cloud in both() {
        let trawl = crate::trawl();
        cloud.put("table/a.parquet", &table);
        trawl.run(&[cloud.collector("table/")], &[]).exits(0);
        assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..100));
    }
}

#[test]
fn a_gzip_encoded_object_resumes_where_its_download_broke() {
    let (trawl, storage) = (trawl(), GoogleStorage::start());
    storage.put("a", gzip(ndjson(0..2000)), true);
    storage.cut_downloads_after(1000);
    let conf = json!({"authType": "secret", "textSecret": "key"});
    trawl.run(&[google(&storage, "", conf), secret(storage.key_file())], &[]).exits(0);
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..2000));
}

#[test]
fn google_takes_the_default_credentials_only_when_asked_and_names_a_refusal() {
    let (mut trawl, storage) = (trawl(), GoogleStorage::start());
    storage.put("a", ndjson(0..1), false);
    trawl.set_env("GOOGLE_APPLICATION_CREDENTIALS", trawl.write("key.json", storage.key_file()));
    trawl.run(&[google(&storage, "", json!({}))], &[]).exits(2).says("serviceAccountCredentials: is required");
    trawl.run(&[google(&storage, "", json!({"authType": "auto"}))], &[]).exits(0).says("1 delivered");
    let strangers = json!({"serviceAccountCredentials": GoogleStorage::start().key_file()});
    trawl.run(&[google(&storage, "", strangers)], &[]).exits(1).says("gs://logs/: status 401 AuthenticationRequired");
}

#[test]
fn a_blobs_metadata_and_tags_reach_expressions_under_a_signature() {
    let mut trawl = trawl();
    AZURITE.put("labelled/a", &[("x-ms-meta-team", "blue"), ("x-ms-tags", "tier=hot")], ndjson(0..1));
    let field = json!({"name": "labels", "value": "[__collectible.metadata.team, __collectible.tags.tier]"});
    let objects = [with(azure("labelled/", json!({})), json!({"input": {"metadata": [field]}}))];
    trawl.run(&objects, &[]).exits(1).says("neither connectionString nor AZURE_STORAGE_CONNECTION_STRING");

    let weak = AZURITE.signed_connection_string("w");
    trawl.set_env("AZURE_STORAGE_CONNECTION_STRING", &weak);
    let refused = trawl.run(&objects, &[]).exits(1).says("status 403");
    assert!(!refused.stderr.contains(weak.rsplit("sig=").next().unwrap()));

    trawl.set_env("AZURE_STORAGE_CONNECTION_STRING", AZURITE.signed_connection_string("rlt"));
    trawl.run(&objects, &[]).exits(0);
    assert_eq!(trawl.events("out")[0]["labels"], json!(["blue", "hot"]));
}

#[test]
fn a_service_principal_trades_its_secret_for_a_token_and_pages_through_a_listing() {
    let service = Vendor::start(|request| {
        if request.path == "/tenant/oauth2/v2.0/token" {
            assert!(String::from_utf8_lossy(&request.body).contains("client_secret=open-sesame"));
            return Reply::Json(json!({"access_token": "granted", "expires_in": 3600}));
        }
        assert_eq!(request.headers["authorization"], "Bearer granted");
        let (name, next) = if request.query.contains_key("marker") { ("b", "") } else { ("a", "more") };
        let properties = "<Properties><Etag>0x1</Etag><Content-Length>1</Content-Length></Properties>";
        let blobs = format!("<Blobs><Blob><Name>{name}</Name>{properties}</Blob></Blobs>");
        Reply::Status(
            200,
            format!("\u{feff}<EnumerationResults>{blobs}<NextMarker>{next}</NextMarker></EnumerationResults>"),
        )
    });
    let mut trawl = trawl();
    trawl.set_env("AZURE_AUTHORITY_HOST", &service.url);
    let principal = json!({
        "authType": "clientSecret", "storageAccountName": "account", "tenantId": "tenant", "clientId": "client",
        "clientTextSecret": "key", "endpoint": service.url,
    });
    let config = trawl.config(&[azure("", principal), secret("open-sesame")]);
    assert_eq!(trawl.call(&["run", &config, "--mode", "discover"]).exits(0).json_lines().len(), 2);
}

#[test]
fn s3_trusts_the_executors_certificate_authorities() {
    let (trawl, service) = (trawl(), Vendor::start(|_| Reply::Status(500, String::new())));
    let conf = json!({
        "bucket": "logs", "endpoint": service.url.replace("http:", "https:"), "awsAuthenticationMethod": "manual",
        "awsApiKey": "key", "awsSecretKey": "secret-key",
    });
    let flags = ["--ca-file", &trawl.write("authority.pem", "no certificate")];
    trawl.run(&[collector("s3", conf)], &flags).exits(1).says("authority.pem");
}

#[test]
fn folders_are_listed_and_objects_opened_side_by_side_and_a_missing_one_fails_alone() {
    const FOLDERS: u64 = 8;
    let (listings, openings) = (AtomicU64::new(0), AtomicU64::new(0));
    let bucket = Vendor::start(move |request| {
        let meet = |requests: &AtomicU64| {
            requests.fetch_add(1, SeqCst);
            wait_for("the other folders' requests", || requests.load(SeqCst) >= FOLDERS);
        };
        let entries = match request.query.get("prefix").map(String::as_str) {
            Some("") => {
                (0..FOLDERS).map(|n| format!("<CommonPrefixes><Prefix>{n}/</Prefix></CommonPrefixes>")).collect()
            }
            Some(folder) => {
                meet(&listings);
                format!("<Contents><Key>{folder}log</Key><Size>40</Size></Contents>")
            }
            None => {
                meet(&openings);
                let n = request.path.split('/').nth(2).unwrap().parse().unwrap();
                return if n == 3 { Reply::Status(404, String::new()) } else { Reply::Status(200, ndjson(n..n + 1)) };
            }
        };
        Reply::Status(200, format!("<ListBucketResult>{entries}</ListBucketResult>"))
    });
    let conf = json!({
        "bucket": "logs", "path": "${folder}/", "endpoint": bucket.url, "region": "us-east-1",
        "awsAuthenticationMethod": "manual", "awsApiKey": "unchecked", "awsSecretKey": "unchecked",
    });
    let trawl = trawl();
    trawl.run(&[collector("s3", conf)], &[]).exits(1).says("s3://logs/3/log");
    assert_eq!(ids(&trawl.events("out")), [0, 1, 2, 4, 5, 6, 7]);
}
