//! TLS on Trawl's own port and towards etcd and Postgres, and the rotation of certificates.

use std::fs;

use trawl_integration_tests::cluster::CLUSTER_TOKEN;
use trawl_integration_tests::config::{files, into_folder, ndjson};
use trawl_integration_tests::{Running, Trawl, get, ids, wait_for};
use trawl_testkit::{Authority, Certificate, Etcd, Postgres, free_port};

use crate::trawl;

/// Has later commands show this certificate, and trust its authority.
fn equip(trawl: &mut Trawl, certificate: &Certificate) {
    trawl.set_env("TRAWL_TLS_CERT", &certificate.chain);
    trawl.set_env("TRAWL_TLS_KEY", &certificate.key);
    trawl.set_env("TRAWL_TLS_CA", &certificate.authority);
}

/// A server that asks for clients' certificates, and its address.
fn serve(trawl: &mut Trawl, flags: &[&str]) -> (Running, String) {
    let address = format!("127.0.0.1:{}", free_port());
    trawl.set_env("TRAWL_SERVER", format!("https://{address}"));
    trawl.set_env("TRAWL_TOKEN", "the-admin-token-of-this-test-only");
    let mut server = trawl.start(&[&["serve", "--listen", &address, "--tls-client-auth"], flags].concat());
    wait_for("the server", || {
        assert!(!server.has_ended(), "{}", server.stderr());
        server.stderr().contains("is listening on")
    });
    (server, address)
}

#[test]
fn a_client_with_no_certificate_or_a_foreign_one_is_refused() {
    let (mut trawl, ours, theirs) = (trawl(), Authority::create(), Authority::create());
    let (own, foreign) = (ours.issue("own"), theirs.issue("foreign"));
    equip(&mut trawl, &own);
    let (server, address) = serve(&mut trawl, &["--open-metrics"]);
    trawl.call(&["job", "list"]).exits(0);
    trawl.call(&["job", "list", "--server", &address]).exits(0);
    let distrust = trawl.call(&["job", "list", "--tls-ca", &foreign.authority]).exits(1).says("Give --tls-ca");
    assert_eq!(distrust.stderr.matches("invalid peer certificate").count(), 1, "{}", distrust.stderr);
    trawl.call(&["job", "list", "--tls-cert", &foreign.chain, "--tls-key", &foreign.key]).exits(1);
    trawl.env.retain(|name, _| !matches!(&**name, "TRAWL_TLS_CERT" | "TRAWL_TLS_KEY"));
    trawl.call(&["job", "list"]).exits(1).says("give --tls-cert");
    wait_for("the refusal in the log", || server.stderr().contains("peer sent no certificates"));

    trawl.call(&["job", "list", "--server", &format!("http://{address}")]).exits(1).says("needs TLS");
    let plain = |path| get(&format!("http://{address}{path}"), &[]).0;
    assert_eq!(["/readyz", "/livez", "/metrics", "/"].map(plain), [200, 200, 400, 400]);
    let with_certificate = ["--cacert", &own.authority, "--cert", &own.chain, "--key", &own.key];
    assert_eq!(get(&format!("https://{address}/metrics"), &with_certificate).0, 200);
}

#[test]
fn certificates_are_replaced_without_a_restart_and_half_a_renewal_changes_nothing() {
    let (mut trawl, first, second) = (trawl(), Authority::create(), Authority::create());
    let (served, old, new) = (first.issue("server"), first.issue("client"), second.issue("renewed"));
    equip(&mut trawl, &served);
    let (server, _) = serve(&mut trawl, &[]);
    equip(&mut trawl, &old);
    fs::copy(&new.chain, &served.chain).unwrap();
    trawl.call(&["job", "list"]).exits(0);
    assert!(server.stderr().contains("keeping the last TLS certificates"));

    let old_authority = trawl.write("old.pem", fs::read(&old.authority).unwrap());
    fs::copy(&new.key, &served.key).and_then(|_| fs::copy(&new.authority, &served.authority)).unwrap();
    trawl.call(&["job", "list", "--tls-ca", &old_authority]).exits(1);
    trawl.call(&["job", "list", "--tls-ca", &new.authority]).exits(1);
    equip(&mut trawl, &new);
    trawl.call(&["job", "list"]).exits(0);
}

#[test]
fn unsafe_or_incomplete_settings_are_refused_by_name() {
    let (trawl, authority) = (trawl(), Authority::create());
    let (one, other) = (authority.issue("one"), authority.issue("other"));
    let refusal = |flags: &[&str], words| drop(trawl.call(&[&["serve"], flags].concat()).exits(2).says(words));
    refusal(&["--listen", "0.0.0.0:0"], "--plaintext");
    refusal(&["--tls-cert", &one.chain], "--tls-key");
    refusal(&["--tls-client-auth"], "--tls-ca");
    refusal(&["--tls-cert", &one.chain, "--tls-key", &other.key], "cannot be used together");
    refusal(&["--tls-cert", &one.key, "--tls-key", &one.key], "no PEM certificate");
    refusal(&["--tls-cert", &one.chain, "--tls-key", &one.key, "--plaintext"], "not both");
}

#[test]
fn a_cluster_runs_a_job_with_mutual_tls_between_its_processes_and_to_etcd_and_postgres() {
    let (mut trawl, authority) = (trawl(), Authority::create());
    let all = authority.issue("all");
    let ((_etcd, at_etcd), postgres) = (Etcd::with_tls(&all), Postgres::with_tls(&all));
    equip(&mut trawl, &all);
    let secured = format!("sslmode=verify-full&sslrootcert={}&sslcert={}&sslkey={}", all.authority, all.chain, all.key);
    trawl.set_env("TRAWL_DATABASE_URL", format!("{}?{secured}", postgres.url()));
    trawl.set_env("TRAWL_ETCD", at_etcd);
    trawl.set_env("TRAWL_ARTIFACT_URL", trawl.path("artifacts"));
    trawl.set_env("TRAWL_CLUSTER_TOKEN", CLUSTER_TOKEN);
    trawl.set_env("TRAWL_SECRET_KEY", "the-secret-key-of-this-test-only");
    trawl.set_env("TRAWL_LEASE_TTL", "30");
    let _store = serve(&mut trawl, &["state-store", "artifact", "scheduler"]);
    let _coordinator = serve(&mut trawl, &["job-coordinator"]);
    let _executor = serve(&mut trawl, &["task-executor"]);

    let config = trawl.config(&into_folder(files(&trawl.write("in/a.json", ndjson(0..50))), &trawl.path("out")));
    wait_for("a Leader", || trawl.call(&["apply", &config]).status == Some(0));
    trawl.call(&["run", "--collector", "case"]).exits(0);
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..50));
}
