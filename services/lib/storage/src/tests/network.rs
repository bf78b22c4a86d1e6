//! S3 behind a bad connection, and the answers of AWS that MinIO never gives.

use std::sync::Mutex;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy};
use tokio::net::{TcpListener, TcpStream};

use super::*;
use crate::ErrorKind;

async fn listen(options: S3Options) -> (TcpListener, Store) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = Some(format!("http://{}", listener.local_addr().unwrap()));
    (listener, Store::s3(S3Options { endpoint, ..options }).unwrap())
}

/// A store holding `a`, and the same store through a proxy that closes each connection after `limit` bytes.
async fn cut_after(limit: u64, content: &[u8]) -> (Store, Store) {
    let options = minio_options();
    let direct = Store::s3(options.clone()).unwrap();
    direct.put("a", content.to_vec()).await.unwrap();
    let (listener, proxied) = listen(options).await;
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            tokio::spawn(async move {
                let mut server = TcpStream::connect(("127.0.0.1", MINIO.port())).await.unwrap();
                let ((mut requests, mut to_client), (answers, mut to_server)) = (client.split(), server.split());
                let mut answers = answers.take(limit);
                tokio::select! {
                    _ = copy(&mut requests, &mut to_server) => {}
                    _ = copy(&mut answers, &mut to_client) => {}
                }
            });
        }
    });
    (direct, proxied)
}

/// A server that gives each answer in turn, as a status line, headers and body. It records the requests' heads.
async fn scripted(region: Option<&str>, answers: &[(&str, &str)]) -> (Store, Arc<Mutex<Vec<String>>>) {
    let source = Arc::new(|| Ok(keys("any")));
    let options =
        S3Options { bucket: "b".into(), region: region.map(Into::into), keys: Some(source), ..Default::default() };
    let (listener, store) = listen(S3Options { prefix: "lake".into(), ..options }).await;
    let with_length = |(head, body): &(&str, &str)| {
        let length =
            if head.contains("Content-Length") { String::new() } else { format!("\r\nContent-Length: {}", body.len()) };
        format!("HTTP/1.1 {head}{length}\r\nConnection: close\r\n\r\n{body}")
    };
    let answers: Vec<_> = answers.iter().map(with_length).collect();
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    tokio::spawn(async move {
        for answer in answers {
            let mut socket = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while socket.read_line(&mut head).await.unwrap() > 2 {}
            seen.lock().unwrap().push(head);
            socket.write_all(answer.as_bytes()).await.unwrap();
        }
    });
    (store, requests)
}

#[tokio::test]
async fn a_dropped_connection_resumes_where_it_broke() {
    let bytes = noise(1 << 20);
    let (_, proxied) = cut_after(100_000, &bytes).await;
    assert!(content(&proxied, "a").await == bytes);
}

#[tokio::test]
async fn an_object_replaced_during_a_read_is_never_spliced() {
    let (direct, proxied) = cut_after(5_000, &noise(1 << 20)).await;
    let reader = proxied.open("a").await.unwrap();
    direct.put("a", vec![0; 1 << 20]).await.unwrap();
    let error = inner(read_to_end(reader).await.unwrap_err());
    assert!(error.kind == ErrorKind::Transient && error.message.contains("replaced"), "{error}");
}

#[tokio::test]
async fn a_cancelled_read_fails_instead_of_ending() {
    let (_, proxied) = cut_after(5_000, &noise(1 << 20)).await;
    let reader = proxied.open("a").await.unwrap();
    drop(reader.cancel_on_drop());
    assert!(read_to_end(reader).await.is_err());
}

#[tokio::test]
async fn a_publication_whose_caller_dies_at_any_moment_can_be_repeated() {
    let options = minio_options();
    let direct = Store::s3(options.clone()).unwrap();
    let (listener, proxied) = listen(options).await;
    for delay in (0..60).map(|step| Duration::from_micros(step * 50)) {
        let serial = format!("1-{}", delay.as_micros()).leak();
        let staged = [stage(&direct, file_name("", "t", serial), b"events").await];
        let forward_and_die = async {
            let mut request = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while request.read_line(&mut head).await.unwrap() > 2 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            let mut server = TcpStream::connect(("127.0.0.1", MINIO.port())).await.unwrap();
            let mut whole = AsyncReadExt::chain(head.as_bytes(), request.take(length.parse().unwrap()));
            copy(&mut whole, &mut server).await.unwrap();
            // Tokio's timer counts whole milliseconds.
            std::thread::sleep(delay);
            // MinIO sees what a death would show it, and closes its own end when it has done all that it will.
            server.shutdown().await.unwrap();
            copy(&mut server, &mut tokio::io::sink()).await.unwrap();
        };
        tokio::select! {
            _ = proxied.publish(&staged) => panic!("the proxy gives no answer"),
            () = forward_and_die => {}
        }
        direct.publish(&staged).await.unwrap();
    }
    assert_eq!(visible(&direct).await.len(), 60);
}

#[tokio::test]
async fn a_body_that_never_comes_whole_is_an_error() {
    let rest = ("206 Partial\r\nETag: \"v\"\r\nContent-Range: bytes 4-9/10\r\nContent-Length: 6", "");
    let first = ("200 OK\r\nETag: \"v\"\r\nContent-Length: 10", "half");
    let (store, requests) = scripted(Some("us-east-1"), &[first, rest, rest, rest, rest]).await;
    let error = inner(read_to_end(store.open("a").await.unwrap()).await.unwrap_err());
    assert!(error.kind == ErrorKind::Transient && error.message.contains("past byte 4 of 10"), "{error}");
    let resumed = &requests.lock().unwrap()[1];
    assert!(resumed.contains("range: bytes=4-") && resumed.contains("if-match: \"v\""), "{resumed}");
}

#[tokio::test]
async fn an_archived_object_is_reported_and_waited_for_while_it_is_restored() {
    let archived = ("403 Forbidden", "<Error><Code>InvalidObjectState</Code></Error>");
    let restoring = ("200 OK\r\nx-amz-restore: ongoing-request=\"true\"", "");
    let restored = ("200 OK\r\nx-amz-storage-class: GLACIER", "back");
    let (store, _) = scripted(Some("us-east-1"), &[archived, ("200 OK", ""), archived, restoring, restored]).await;
    for kind in [ErrorKind::Permanent, ErrorKind::Transient] {
        let error = store.open("a").await.err().unwrap();
        assert!(error.kind == kind && error.message.contains("s3://b/lake/a") && error.message.contains("archived"));
    }
    assert_eq!(content(&store, "a").await, b"back");
}

#[tokio::test]
async fn the_region_is_learnt_from_the_bucket_even_in_a_refusal() {
    let (store, requests) =
        scripted(None, &[("301 Moved\r\nx-amz-bucket-region: eu-north-1", ""), ("200 OK", "x")]).await;
    assert_eq!(content(&store, "a").await, b"x");
    assert!(requests.lock().unwrap()[1].contains("/eu-north-1/s3/"));
}

#[tokio::test]
async fn a_sweep_pages_through_the_uploads_under_its_prefix() {
    let page = |more: &str, key: &str| {
        format!(
            "<ListMultipartUploadsResult>{more}<Upload><Key>{key}</Key><UploadId>u</UploadId></Upload></ListMultipartUploadsResult>"
        )
    };
    let more =
        "<IsTruncated>true</IsTruncated><NextKeyMarker>k</NextKeyMarker><NextUploadIdMarker>m</NextUploadIdMarker>";
    let (first, second) = (page(more, "lake/t-2-0.gz"), page("", "lake/t-1-0.gz"));
    let (store, requests) =
        scripted(Some("us-east-1"), &[("200 OK", &first), ("200 OK", &second), ("204 Gone", "")]).await;
    store.sweep("t", 2).await.unwrap();
    let requests = requests.lock().unwrap();
    assert!(["prefix=lake%2F", "key-marker=k", "upload-id-marker=m"].iter().all(|part| requests[1].contains(part)));
    assert!(requests[2].starts_with("DELETE /b/lake/t-1-0.gz?"), "{requests:?}");
}
