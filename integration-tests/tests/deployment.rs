//! The commands and environments in `deploy/`, rendered and then started as local processes.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::Value;
use trawl_integration_tests::config::ndjson;
use trawl_integration_tests::{Running, Trawl, ids, wait_for};
use trawl_testkit::{Authority, Etcd, Postgres, free_port, tool};

use crate::{checkout, trawl};

const TOKEN: &str = "the-admin-token-of-this-test-only";
const SECRETS: [(&str, &str); 3] = [
    ("TRAWL_TOKEN", TOKEN),
    ("TRAWL_CLUSTER_TOKEN", "the-cluster-token-of-this-test-only"),
    ("TRAWL_SECRET_KEY", "the-secret-key-of-this-test-only"),
];

type Env = BTreeMap<String, String>;

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).to_owned()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Starts the binary with nothing but `env`, in which each pair of `local` turns a name into its stand-in here.
fn start(trawl: &Trawl, args: &[String], env: &Env, local: &[(String, String)]) -> Running {
    let localize = |text: &String| local.iter().fold(text.clone(), |text, (from, to)| text.replace(from, to));
    let mut command = trawl.command(&[]);
    command.args(args.iter().map(localize)).env_clear().env("AWS_EC2_METADATA_DISABLED", "true");
    Running::start(command.envs(env.iter().map(|(name, value)| (name, localize(value)))))
}

fn await_while_all_run(what: &str, processes: &mut [Running], mut holds: impl FnMut() -> bool) {
    wait_for(what, || {
        for process in processes.iter_mut() {
            assert!(!process.has_ended(), "a process has stopped:\n{}", process.stderr());
        }
        holds()
    });
}

fn runs_a_job(trawl: &mut Trawl, url: &str, processes: &mut [Running]) {
    trawl.set_env("TRAWL_SERVER", url);
    trawl.write("logs/a.json", ndjson(0..7));
    await_while_all_run("a job to succeed", processes, || {
        let _ = fs::remove_dir_all(trawl.path("out"));
        trawl.call(&["run", "--from", &trawl.path("logs"), "--output", &trawl.path("out")]).status == Some(0)
    });
    assert_eq!(ids(&trawl.events("out")), Vec::from_iter(0..7));
}

/// A container's environment, as a kubelet makes it.
fn pod_env(container: &Value, secret: &Env) -> Env {
    let mut env = Env::new();
    for variable in list(&container["env"]) {
        let source = &variable["valueFrom"];
        let value = if let Some(key) = source["secretKeyRef"]["key"].as_str() {
            assert!(secret.contains_key(key) || source["secretKeyRef"]["optional"] == true, "the Secret has no {key}");
            secret.get(key).cloned()
        } else if source["fieldRef"]["fieldPath"] == "status.podIP" {
            Some("127.0.0.1".into())
        } else {
            let expand = |text: String, (name, value): (&String, &String)| text.replace(&format!("$({name})"), value);
            Some(env.iter().fold(text(&variable["value"]), expand))
        };
        env.extend(value.map(|value| (text(&variable["name"]), value)));
    }
    // A command in front of the binary works out the pod's name.
    if let [shell, script @ .., _binary] = list(&container["command"]) {
        let mut command = Command::new(text(shell));
        command.args(script.iter().map(text)).args(["printenv", "TRAWL_ADVERTISE"]).envs(&env);
        env.insert("TRAWL_ADVERTISE".into(), Running::start(&mut command).wait().exits(0).stdout.trim().into());
    }
    env
}

/// Starts a pod of each Deployment, asks its probes, and runs a job through the one that the Service selects.
fn the_chart_runs(trawl: &mut Trawl, scheme: &str, setting: &str) -> Vec<Running> {
    let (etcd, postgres) = (Etcd::start(), Postgres::start());
    let mut helm = Command::new(tool("helm"));
    helm.args(["template", "trawl", "--namespace", "tools"])
        .arg(checkout("deploy/helm/trawl"))
        .args(["--set", setting]);
    helm.args(["--set", &format!("etcd={{http://127.0.0.1:{}}}", etcd.port())]);
    helm.args(["--set", &format!("artifactUrl={}", trawl.path("artifacts")), "--set", "env.TRAWL_LEASE_TTL=60s"]);
    let rendered = Running::start(helm.args(["--set", "existingSecret=trawl"])).wait().exits(0).stdout;
    let manifests: Vec<Value> = serde_saphyr::from_multiple(&rendered).unwrap();
    let service = manifests.iter().find(|manifest| manifest["kind"] == "Service").unwrap();
    let mut secret: Env = SECRETS.map(|(name, value)| (name.into(), value.into())).into();
    secret.insert("TRAWL_DATABASE_URL".into(), postgres.url());

    let (mut pods, mut probes, mut entrance) = (Vec::new(), Vec::new(), None);
    for deployment in manifests.iter().filter(|manifest| manifest["kind"] == "Deployment") {
        let (pod, port) = (&deployment["spec"]["template"], free_port());
        let container = &pod["spec"]["containers"][0];
        let mut local = vec![("0.0.0.0".into(), "127.0.0.1".into()), (":7700".into(), format!(":{port}"))];
        local.push(("127-0-0-1.tools.pod.cluster.local".into(), "127.0.0.1".into()));
        for mount in list(&container["volumeMounts"]).iter().filter(|mount| mount["name"] != "tmp") {
            let folder = if mount["name"] == "tls" { "tls".into() } else { format!("{port}/{}", text(&mount["name"])) };
            local.push((text(&mount["mountPath"]), trawl.path(&folder)));
        }
        let args = Vec::from_iter(list(&container["args"]).iter().map(text));
        pods.push(start(trawl, &args, &pod_env(container, &secret), &local));
        for probe in ["readinessProbe", "livenessProbe"].map(|name| &container[name]["httpGet"]) {
            probes.push(format!("http://127.0.0.1:{port}{}", text(&probe["path"])));
        }
        let mut selector = service["spec"]["selector"].as_object().unwrap().iter();
        if selector.all(|(label, value)| pod["metadata"]["labels"][label] == *value) {
            entrance = Some(format!("{scheme}://127.0.0.1:{port}"));
        }
    }
    assert_eq!(pods.len(), 6);
    for probe in &probes {
        let mut curl = Command::new(tool("curl"));
        curl.args(["--fail", "--max-time", "10", "--noproxy", "*", probe]);
        await_while_all_run(probe, &mut pods, || curl.output().unwrap().status.success());
    }
    trawl.set_env("TRAWL_TOKEN", TOKEN);
    runs_a_job(trawl, &entrance.unwrap(), &mut pods);
    pods
}

#[test]
fn the_chart_runs_in_a_mesh() {
    the_chart_runs(&mut trawl(), "http", "plaintext=true");
}

/// A Trawl that trusts a new authority, and has the files of the chart's TLS Secret in `tls/`.
fn with_tls_secret(authority: &Authority) -> Trawl {
    let (mut trawl, pods) = (trawl(), authority.issue("pods"));
    for (name, file) in [("ca.crt", &pods.authority), ("tls.crt", &pods.chain), ("tls.key", &pods.key)] {
        trawl.write(&format!("tls/{name}"), fs::read(file).unwrap());
    }
    trawl.set_env("TRAWL_TLS_CA", pods.authority);
    trawl
}

#[test]
fn the_chart_runs_with_tls() {
    the_chart_runs(&mut with_tls_secret(&Authority::create()), "https", "tls.existingSecret=trawl-tls");
}

#[test]
fn the_chart_runs_with_mutual_tls() {
    let authority = Authority::create();
    let (mut trawl, user) = (with_tls_secret(&authority), authority.issue("user"));
    trawl.set_env("TRAWL_TLS_CERT", user.chain);
    trawl.set_env("TRAWL_TLS_KEY", user.key);
    let _pods = the_chart_runs(&mut trawl, "https", "tls.existingSecret=trawl-tls,tls.clientAuth=true");
    trawl.env.retain(|name, _| !matches!(&**name, "TRAWL_TLS_CERT" | "TRAWL_TLS_KEY"));
    trawl.call(&["status"]).exits(1).says("give --tls-cert");
}

#[test]
fn the_compose_file_runs() {
    let (mut trawl, etcd, postgres) = (trawl(), Etcd::start(), Postgres::start());
    let mut compose = Command::new(tool("docker-compose"));
    compose.arg("--file").arg(checkout("deploy/compose.yaml")).args(["config", "--format", "json"]);
    compose.env_clear().envs(SECRETS).env("POSTGRES_PASSWORD", "unused").env("HOME", trawl.home());
    let project: Value = serde_json::from_str(&Running::start(&mut compose).wait().exits(0).stdout).unwrap();

    let (mut containers, mut entrance) = (Vec::new(), None);
    for (name, service) in project["services"].as_object().unwrap().iter().filter(|(_, s)| s["command"][0] == "serve") {
        let address = format!("127.0.0.1:{}", free_port());
        let local = [
            ("0.0.0.0:7700".into(), address.clone()),
            (format!("{name}:7700"), address.clone()),
            ("etcd:2379".into(), format!("127.0.0.1:{}", etcd.port())),
            ("postgres://trawl:unused@postgres/trawl".into(), postgres.url()),
            ("/var/lib/trawl".into(), trawl.path(name)),
            ("/srv/trawl".into(), trawl.path("shared")),
        ];
        let variables = service["environment"].as_object().unwrap();
        let mut env: Env = variables.iter().map(|(name, value)| (name.clone(), text(value))).collect();
        env.insert("TRAWL_LEASE_TTL".into(), "60s".into());
        containers.push(start(&trawl, &Vec::from_iter(list(&service["command"]).iter().map(text)), &env, &local));
        entrance = entrance.or(service.get("ports").map(|_| format!("http://{address}")));
    }
    trawl.set_env("TRAWL_TOKEN", TOKEN);
    runs_a_job(&mut trawl, &entrance.unwrap(), &mut containers);
}

#[test]
fn the_systemd_unit_runs() {
    let mut trawl = trawl();
    let unit = fs::read_to_string(checkout("deploy/systemd/trawl.service")).unwrap();
    let settings = |name: &'static str| unit.lines().filter_map(move |line| line.strip_prefix(name));
    let args = Vec::from_iter(settings("ExecStart=/usr/bin/trawl ").flat_map(str::split_whitespace).map(String::from));
    let variables = settings("Environment=").filter_map(|pair| pair.split_once('='));
    let mut env: Env = variables.map(|(name, value)| (name.into(), value.into())).collect();
    let address = format!("127.0.0.1:{}", free_port());
    env.insert("TRAWL_LISTEN".into(), address.clone());
    let server = start(&trawl, &args, &env, &[("/var/lib/trawl".into(), trawl.path("data"))]);
    runs_a_job(&mut trawl, &format!("http://{address}"), &mut [server]);
}
