//! What the executor's operator says about certificates and proxies.
//!
//! `certificates/loopback.pem` is for 127.0.0.1 alone, until 2120. The key of its authority was thrown away.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, mpsc};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use trawl_integration_tests::config::{paged_api, with};
use trawl_integration_tests::{Reply, Vendor, ids};

use crate::trawl;

const AUTHORITY: &str = include_str!("certificates/authority.pem");
const LOOPBACK: &[u8] = include_bytes!("certificates/loopback.pem");

/// Serves each connection in turn, for as long as the tests run.
fn listen(serve: impl Fn(TcpStream) -> io::Result<()> + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(serve(stream))));
    address
}

/// The first line of a request that has no body.
fn request_line(stream: impl Read) -> io::Result<String> {
    let head = BufReader::new(stream).lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    Ok(head.collect::<io::Result<Vec<_>>>()?.into_iter().next().unwrap_or_default())
}

/// An API with one event.
fn https_api() -> SocketAddr {
    let (chain, key) = (CertificateDer::from_pem_slice(LOOPBACK), PrivateKeyDer::from_pem_slice(LOOPBACK));
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![chain.unwrap()], key.unwrap()).unwrap());
    listen(move |stream| {
        let mut stream = rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), stream);
        request_line(&mut stream)?;
        let body = r#"{"items": [{"id": 1}]}"#;
        write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
        stream.flush()
    })
}

fn collector(url: &str, verifies: bool) -> [Value; 2] {
    let [collector, rules] = paged_api(url);
    [with(collector, json!({"collector": {"conf": {"rejectUnauthorized": verifies}}})), rules]
}

#[test]
fn a_private_authority_is_trusted_only_when_named_and_only_for_its_names() {
    let (trawl, api) = (trawl(), https_api());
    let trust = ["--ca-file", &trawl.write("authority.pem", AUTHORITY)];
    trawl.run(&collector(&format!("https://{api}"), true), &[]).exits(1).says("--ca-file");
    trawl
        .run(&collector(&format!("https://localhost:{}", api.port()), true), &trust)
        .exits(1)
        .says("not valid for name");
    trawl.run(&collector(&format!("https://{api}"), true), &trust).exits(0);
    assert_eq!(ids(&trawl.events("out")), [1]);
}

#[test]
fn certificates_go_unchecked_only_if_the_collector_and_the_operator_both_say_so() {
    let (trawl, url) = (trawl(), format!("https://{}", https_api()));
    trawl.run(&collector(&url, false), &[]).exits(1).says("TLS failed");
    trawl.run(&collector(&url, true), &["--allow-insecure-tls"]).exits(1).says("TLS failed");
    trawl.run(&collector(&url, false), &["--allow-insecure-tls"]).exits(0);
    assert_eq!(ids(&trawl.events("out")), [1]);
}

#[test]
fn http_goes_through_the_environments_proxy_unless_the_host_is_exempt() {
    let [api, proxy] = [1, 2].map(|id| Vendor::start(move |_| Reply::Json(json!({"items": [{"id": id}]}))));
    let mut trawl = trawl();
    trawl.set_env("HTTP_PROXY", proxy.url.replace("//", "//me:secret@"));
    trawl.run(&collector(&api.url, true), &[]).exits(0);
    assert_eq!(ids(&trawl.events("out")), [2]);
    let headers = &proxy.requests()[0].headers;
    assert!(api.url.ends_with(&headers["host"]) && headers["proxy-authorization"] == "Basic bWU6c2VjcmV0");
    trawl.set_env("NO_PROXY", "127.0.0.1");
    trawl.run(&collector(&api.url, true), &[]).exits(0);
    assert_eq!(ids(&trawl.events("out")), [1, 2]);
}

#[test]
fn https_is_tunnelled_through_the_environments_proxy_and_still_verified() {
    let (api, (asked, tunnels)) = (https_api(), mpsc::channel());
    let proxy = listen(move |mut client| {
        asked.send(request_line(&client)?).unwrap();
        let mut server = TcpStream::connect(api)?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
        std::thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut server, &mut client).map(drop)
    });
    let (mut trawl, config) = (trawl(), collector(&format!("https://{api}"), true));
    trawl.set_env("HTTPS_PROXY", format!("http://{proxy}"));
    trawl.run(&config, &["--ca-file", &trawl.write("authority.pem", AUTHORITY)]).exits(0);
    assert_eq!(tunnels.try_recv().unwrap(), format!("CONNECT {api} HTTP/1.1"));
    trawl.run(&config, &[]).exits(1).says("TLS failed");
    assert_eq!(ids(&trawl.events("out")), [1]);
}
