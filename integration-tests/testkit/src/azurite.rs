//! An Azure Blob Storage emulator of a test's own.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::server::Server;
use crate::tool;

const ACCOUNT: &str = "trawltest";
const KEY: &[u8] = b"the key of the test's own account";
const VERSION: &str = "2020-10-02";

/// An Azurite with one empty container, in memory. Stopped on drop.
pub struct Azurite {
    server: Server,
}

impl Azurite {
    /// The name of the container.
    pub const CONTAINER: &str = "logs";

    /// Starts a server and waits until it takes requests.
    pub fn start() -> Self {
        let creates =
            |server: &Server| put(server, "?restype=container&", &[], b"").is_ok_and(|it| it.contains(" 201"));
        Self { server: Server::start("azurite", prepare, creates) }
    }

    /// The URL of the account's blob service.
    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}/{ACCOUNT}", self.server.port)
    }

    /// A connection string with the account's key.
    pub fn connection_string(&self) -> String {
        format!("AccountName={ACCOUNT};AccountKey={};BlobEndpoint={};", BASE64_STANDARD.encode(KEY), self.endpoint())
    }

    /// A connection string with a shared access signature for these permissions, such as `rl`.
    pub fn signed_connection_string(&self, permissions: &str) -> String {
        format!("BlobEndpoint={};SharedAccessSignature={}", self.endpoint(), signature(permissions))
    }

    /// Creates or replaces a block blob.
    pub fn put(&self, name: &str, headers: &[(&str, &str)], content: impl AsRef<[u8]>) {
        let path = format!("/{}?", utf8_percent_encode(name, NON_ALPHANUMERIC));
        let headers = [headers, &[("x-ms-blob-type", "BlockBlob")]].concat();
        let status = put(&self.server, &path, &headers, content.as_ref()).expect("an answer");
        assert!(status.contains(" 201"), "{status}");
    }
}

fn prepare(scratch: &Path, port: u16) -> Command {
    let mut command = Server::command(tool("azurite-blob"), "KILL", scratch);
    command.args(["--blobHost", "127.0.0.1", "--blobPort", &port.to_string()]);
    command.args(["--disableTelemetry", "--inMemoryPersistence", "--silent"]);
    command.env("AZURITE_ACCOUNTS", format!("{ACCOUNT}:{}", BASE64_STANDARD.encode(KEY)));
    command
}

/// An account signature for the blob service, as a query.
fn signature(permissions: &str) -> String {
    let signed = format!("{ACCOUNT}\n{permissions}\nb\nsco\n\n2100-01-01\n\n\n{VERSION}\n");
    let tag = BASE64_STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, KEY), signed.as_bytes()));
    format!(
        "sv={VERSION}&ss=b&srt=sco&sp={permissions}&se=2100-01-01&sig={}",
        utf8_percent_encode(&tag, NON_ALPHANUMERIC)
    )
}

/// `path` follows the container's name, and ends where a parameter can start. Gives the status line.
fn put(server: &Server, path: &str, headers: &[(&str, &str)], body: &[u8]) -> io::Result<String> {
    let mut socket = TcpStream::connect(("127.0.0.1", server.port))?;
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let target = format!("/{ACCOUNT}/{}{path}{}", Azurite::CONTAINER, signature("rwct"));
    let head = format!("PUT {target} HTTP/1.0\r\nHost: 127.0.0.1\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
    socket.write_all(&[head.as_bytes(), body].concat())?;
    BufReader::new(socket).lines().next().unwrap_or(Ok(String::new()))
}
