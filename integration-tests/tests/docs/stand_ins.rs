//! What stands in for the hosts, folders and vendors that the examples name.

use std::fs;
use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicBool, Ordering};

use regex::Regex;
use serde_json::json;
use trawl_integration_tests::config::{event, ndjson};
use trawl_integration_tests::{Reply, Trawl, Vendor};
use trawl_testkit::{Authority, Azurite, Etcd, GoogleStorage, Minio, Postgres, free_port, tool};

use crate::{checkout, trawl};

/// All that an example can run beside Trawl, so that one which installs or starts something else fails instead.
const PROGRAMS: &str =
    "awk bash cat chmod cp curl date duckdb find grep gzip head jq ls mkdir sed sleep sort tail tar wc";

/// The servers that all pages share.
pub struct Servers {
    minio: Minio,
    postgres: Postgres,
    etcd: Etcd,
    azurite: Azurite,
    google: GoogleStorage,
    authority: Authority,
}

impl Servers {
    pub fn start() -> Self {
        let (azurite, google) = (Azurite::start(), GoogleStorage::start());
        azurite.put("web/2024/06/12/a.json", &[], ndjson(0..5));
        google.put("a.json", ndjson(0..5), false);
        let (minio, postgres, etcd) = (Minio::start(), Postgres::start(), Etcd::start());
        Self { minio, postgres, etcd, azurite, google, authority: Authority::create() }
    }
}

/// The machine of one page's reader.
pub struct Machine {
    pub trawl: Trawl,
    replacements: Vec<(Regex, String)>,
    _vendor: Vendor,
}

impl Machine {
    pub fn new(servers: &Servers) -> Self {
        let (mut trawl, vendor, port) = (trawl(), vendor(), free_port());
        let (certificate, postgres) = (servers.authority.issue("reader"), servers.postgres.port());
        for (file, name) in [(certificate.chain, "tls.crt"), (certificate.key, "tls.key")] {
            fs::copy(file, trawl.path(name)).unwrap();
        }
        fs::copy(certificate.authority, trawl.path("ca.crt")).unwrap();
        trawl.write("service-account.json", servers.google.key_file());
        fs::create_dir(trawl.path("bin")).unwrap();
        let psql = Postgres::program("psql");
        for program in PROGRAMS.split(' ').map(tool).chain([psql, env!("CARGO_BIN_EXE_trawl").into()]) {
            symlink(&program, trawl.home().join("bin").join(program.file_name().unwrap())).unwrap();
        }

        trawl.env.remove("TRAWL_DATA_DIR");
        let variables = [
            ("PATH", trawl.path("bin")),
            ("CHECKOUT", checkout("").display().to_string()),
            ("VENDOR", vendor.url.clone()),
            ("POSTGRES", servers.postgres.url()),
            ("AZURE_CONNECTION", servers.azurite.connection_string()),
            ("TRAWL_LISTEN", format!("127.0.0.1:{port}")),
            ("SPARE_PORTS", [(); 8].map(|()| free_port().to_string()).join(" ")),
            // A request to any host that the replacements miss ends at the mock.
            ("ALL_PROXY", vendor.url.clone()),
            ("HTTP_PROXY", vendor.url.clone()),
            ("HTTPS_PROXY", vendor.url.clone()),
            ("NO_PROXY", "127.0.0.1".into()),
        ];
        variables.into_iter().chain(servers.minio.env()).for_each(|(name, value)| trawl.set_env(name, value));

        let replacements = [
            (r"trawl\.example\.com|executor-2|\$\(hostname\)|\b0\.0\.0\.0", "127.0.0.1".into()),
            (r":7700", format!(":{port}")),
            (r"http://etcd-\d:2379", format!("http://127.0.0.1:{}", servers.etcd.port())),
            (r"@db\.example\.com(/\w+)(\?sslmode=[\w-]+)?", format!("@127.0.0.1:{postgres}$1")),
            (r"https?://[\w.${}-]+\.example\.com(:\d+)?", vendor.url.clone()),
            (
                r"(type: google_cloud_storage\s+conf:)(\s+)",
                format!("$1${{2}}endpoint: {}$2", servers.google.endpoint()),
            ),
            (r"alias/lake", Minio::KMS_KEY.into()),
            (r#"([\s'"=])(/(var|data|opt)/)"#, format!("${{1}}{}$2", trawl.home().display())),
            (r"(TRAWL_\w+)=…", "$1=the-$1-of-this-test-only".into()),
        ];
        let replacements = replacements.map(|(pattern, with)| (Regex::new(pattern).unwrap(), with)).into();
        Self { trawl, replacements, _vendor: vendor }
    }

    /// An example with this machine's names in it.
    pub fn localize(&self, example: &str) -> Result<String, String> {
        let replace = |text: String, (pattern, with): &(Regex, String)| pattern.replace_all(&text, with).into_owned();
        let text = self.replacements.iter().fold(example.to_owned(), replace);
        let hosts = Regex::new(r"(?:https?|postgres(?:ql)?|mysqls?)://(?:[^@/\n]*@)?([^:/\s]+)").unwrap();
        let foreign = hosts.captures_iter(&text).map(|url| url[1].to_owned()).find(|host| host != "127.0.0.1");
        foreign.map_or(Ok(text), |host| Err(format!("nothing stands in for the host {host}")))
    }
}

/// Plays every API and receiver, by path.
fn vendor() -> Vendor {
    let has_rejected = AtomicBool::new(false);
    Vendor::start(move |request| {
        let authorization = request.headers.get("authorization").map_or("", String::as_str);
        Reply::Json(match (request.path.as_str(), authorization.split(' ').next().unwrap()) {
            ("/health", _) => json!({"healthy": true}),
            ("/v1/users", _) => json!([{"id": "ana"}, {"id": "bo", "disabled": true}]),
            ("/v1/users/ana/logins", _) => event(0),
            ("/v1/audit", _) if request.number("cursor") == 0 => json!({"items": [event(0), event(1)], "next": 2}),
            ("/v1/audit", _) => json!({"items": [event(2)]}),
            ("/example/api/v1/logs", "SSWS") => json!([{"eventType": "user.session.start"}]),
            ("/services/search/v2/jobs/export", "Bearer") => json!({"preview": false, "result": {"_raw": "denied"}}),
            ("/services/collector/event", "Splunk") => {
                let body = std::io::read_to_string(flate2::read::MultiGzDecoder::new(&request.body[..])).unwrap();
                if body.contains("reject me once") && !has_rejected.swap(true, Ordering::SeqCst) {
                    let refusal = json!({"text": "Invalid data format", "code": 6, "invalid-event-number": 0});
                    return Reply::Status(400, refusal.to_string());
                }
                json!({"text": "Success", "code": 0})
            }
            _ => return Reply::Status(404, "the mock has no such thing".into()),
        })
    })
}
