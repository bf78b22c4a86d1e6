//! A mock of Google Cloud Storage's XML API, written from its reference: listing, reading and deleting.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use aws_lc_rs::encoding::{AsDer, Pkcs8V1Der};
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::percent_decode_str;

/// Small, so that every test meets a second page.
const PAGE_SIZE: usize = 2;

/// One bucket, which only the holder of its service account's key may use.
pub struct GoogleStorage {
    port: u16,
    key_file: String,
    bucket: Arc<Mutex<Bucket>>,
}

#[derive(Default)]
struct Bucket {
    public_key: Vec<u8>,
    objects: BTreeMap<String, Object>,
    generations: u64,
    cut_after: Option<usize>,
}

struct Object {
    generation: u64,
    content: Vec<u8>,
    is_gzip_encoded: bool,
}

struct Request {
    method: String,
    key: String,
    query: BTreeMap<String, String>,
    headers: BTreeMap<String, String>,
}

/// A status, header lines and a body.
type Answer = (u16, String, Vec<u8>);

impl GoogleStorage {
    /// The name of the bucket.
    pub const BUCKET: &str = "logs";

    /// Starts listening.
    pub fn start() -> Self {
        let key = KeyPair::generate(KeySize::Rsa2048).expect("a key");
        let der: Pkcs8V1Der = key.as_der().expect("a key");
        let pem = format!(
            r"-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n",
            BASE64_STANDARD.encode(der.as_ref())
        );
        let key_file = format!(
            r#"{{"type":"service_account","client_email":"test@example.com","private_key_id":"1","private_key":"{pem}"}}"#
        );
        let bucket = Arc::new(Mutex::new(Bucket { public_key: key.public_key().as_ref().into(), ..Bucket::default() }));
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let (port, served) = (listener.local_addr().expect("an address").port(), Arc::downgrade(&bucket));
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let Some(bucket) = served.upgrade() else { return };
                std::thread::spawn(move || serve(socket, &bucket));
            }
        });
        Self { port, key_file, bucket }
    }

    /// The service's URL.
    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The text of the service account's JSON key file.
    pub fn key_file(&self) -> &str {
        &self.key_file
    }

    fn bucket(&self) -> MutexGuard<'_, Bucket> {
        self.bucket.lock().expect("the bucket")
    }

    /// Creates or replaces an object. With `is_gzip_encoded` it has `Content-Encoding: gzip`.
    pub fn put(&self, key: &str, content: impl Into<Vec<u8>>, is_gzip_encoded: bool) {
        let mut bucket = self.bucket();
        bucket.generations += 1;
        let object = Object { generation: bucket.generations, content: content.into(), is_gzip_encoded };
        bucket.objects.insert(key.to_owned(), object);
    }

    /// From here on, each download breaks off after this many bytes.
    pub fn cut_downloads_after(&self, bytes: usize) {
        self.bucket().cut_after = Some(bytes);
    }
}

impl Drop for GoogleStorage {
    fn drop(&mut self) {
        // The listener then finds its bucket gone.
        self.bucket = Arc::default();
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn serve(mut socket: TcpStream, bucket: &Mutex<Bucket>) -> io::Result<()> {
    let Some(request) = read_request(&socket) else { return Ok(()) };
    let mut bucket = bucket.lock().expect("the bucket");
    let (status, headers, body) = bucket.answer(&request);
    let limit = if request.method == "HEAD" { Some(0) } else { bucket.cut_after.filter(|_| !request.key.is_empty()) };
    drop(bucket);
    write!(socket, "HTTP/1.1 {status} \r\n{headers}content-length: {}\r\nconnection: close\r\n\r\n", body.len())?;
    socket.write_all(&body[..limit.unwrap_or(usize::MAX).min(body.len())])
}

fn read_request(socket: &TcpStream) -> Option<Request> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut lines = BufReader::new(socket).lines().map_while(Result::ok);
    let first = lines.next()?;
    let (method, target) = first.rsplit_once(' ')?.0.split_once(' ')?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let key = path.strip_prefix('/')?.strip_prefix(GoogleStorage::BUCKET)?;
    let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
    let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    Some(Request {
        method: method.to_owned(),
        key: decode(key.trim_prefix('/')),
        query: pairs.map(|(name, value)| (name.to_owned(), decode(value))).collect(),
        headers: lines.map_while(header).collect(),
    })
}

fn error(status: u16, code: &str) -> Answer {
    (status, String::new(), format!("<Error><Code>{code}</Code></Error>").into())
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

impl Bucket {
    /// Whether the request has a JSON Web Token that the service account signed.
    fn admits(&self, request: &Request) -> Option<()> {
        let (signed, signature) = request.headers.get("authorization")?.strip_prefix("Bearer ")?.rsplit_once('.')?;
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &self.public_key);
        key.verify(signed.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?).ok()
    }

    fn answer(&mut self, request: &Request) -> Answer {
        let header = |name: &str| request.headers.get(name);
        if self.admits(request).is_none() {
            return error(401, "AuthenticationRequired");
        }
        if request.key.is_empty() {
            return self.list(&request.query);
        }
        let Some(Object { generation, content, is_gzip_encoded }) = self.objects.get(&request.key) else {
            return error(404, "NoSuchKey");
        };
        if header("x-goog-if-generation-match").is_some_and(|wanted| *wanted != generation.to_string()) {
            return error(412, "PreconditionFailed");
        }
        if request.method == "DELETE" {
            self.objects.remove(&request.key);
            return (204, String::new(), Vec::new());
        }
        let mut headers =
            format!("x-goog-generation: {generation}\r\nlast-modified: Wed, 12 Jun 2024 00:00:00 GMT\r\n");
        if *is_gzip_encoded {
            // Google would unpack it and ignore any range, which this mock does not imitate.
            if header("accept-encoding").is_none_or(|accepted| !accepted.contains("gzip")) {
                return error(501, "NotImplemented");
            }
            headers += "content-encoding: gzip\r\n";
        }
        match header("range").and_then(|range| range.strip_circumfix("bytes=", '-')?.parse().ok()) {
            None => (200, headers, content.clone()),
            Some(start) if start >= content.len() => error(416, "InvalidRange"),
            Some(start) => {
                headers += &format!("content-range: bytes {start}-{}/{}\r\n", content.len() - 1, content.len());
                (206, headers, content[start..].to_vec())
            }
        }
    }

    fn list(&self, query: &BTreeMap<String, String>) -> Answer {
        let [prefix, after] = ["prefix", "continuation-token"].map(|name| query.get(name).map_or("", String::as_str));
        let mut entries = BTreeMap::new();
        for (key, Object { generation, content, .. }) in self.objects.iter().filter(|(key, _)| key.starts_with(prefix))
        {
            let folder_end = query.get("delimiter").and_then(|delimiter| key[prefix.len()..].find(delimiter));
            let name = folder_end.map_or(key.as_str(), |end| &key[..=prefix.len() + end]);
            let xml = match folder_end {
                Some(_) => format!("<CommonPrefixes><Prefix>{}</Prefix></CommonPrefixes>", escape(name)),
                None => format!(
                    "<Contents><Key>{}</Key><Generation>{generation}</Generation>\
                     <LastModified>2024-06-12T00:00:00.000Z</LastModified><Size>{}</Size></Contents>",
                    escape(name),
                    content.len()
                ),
            };
            entries.extend((name > after).then_some((name, xml)));
        }
        let last = entries.keys().nth(PAGE_SIZE - 1).filter(|_| entries.len() > PAGE_SIZE);
        let next = last.map(|last| format!("<NextContinuationToken>{}</NextContinuationToken>", escape(last)));
        let xml = format!(
            "<?xml version='1.0' encoding='UTF-8'?><ListBucketResult xmlns='http://doc.s3.amazonaws.com/2006-03-01'>\
             <IsTruncated>{}</IsTruncated>{}{}</ListBucketResult>",
            next.is_some(),
            next.unwrap_or_default(),
            entries.into_values().take(PAGE_SIZE).collect::<String>()
        );
        (200, String::new(), xml.into())
    }
}
