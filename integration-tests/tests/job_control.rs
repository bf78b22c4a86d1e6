//! Jobs on a server: pause, resume, cancel, rerun, timeouts, limits and restarts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use trawl_integration_tests::config::{into_folder, paged_api, stateful, with};
use trawl_integration_tests::{Reply, Running, Trawl, Vendor, ids, wait_for};

use crate::rest::page;
use crate::trawl;

/// A server with the collector `case` stored, whose API has ten events and hangs at its fourth page while it is stuck.
struct Scene {
    trawl: Trawl,
    api: Vendor,
    is_stuck: Arc<AtomicBool>,
    server: Running,
}

impl Scene {
    fn new(change: impl Fn(Value) -> Value, more: &[Value]) -> Self {
        let is_stuck = Arc::new(AtomicBool::new(true));
        let stuck = is_stuck.clone();
        let api = Vendor::start(move |request| match request.number("cursor") {
            6 if stuck.load(SeqCst) => Reply::Hang,
            _ => page(request, &Vec::from_iter(0..10)),
        });
        let mut trawl = trawl();
        let server = trawl.serve(&[]);
        let [collector, rules] = paged_api(&api.url);
        let config = trawl.config(&[&into_folder(change(collector), &trawl.path("out"))[..], &[rules], more].concat());
        trawl.call(&["apply", &config]).exits(0);
        Self { trawl, api, is_stuck, server }
    }

    /// Starts a run, and returns it with its job's id once it is stuck.
    fn get_stuck(&self) -> (Running, String) {
        let run = self.trawl.start(&["run", "--collector", "case"]);
        wait_for("the fourth page", || self.api.hanging() == 1);
        (run, self.trawl.jobs()[0]["id"].as_str().unwrap().to_owned())
    }

    fn status(&self, job: &str) -> Value {
        self.trawl.call(&["job", "show", job, "--json"]).exits(0).json_lines()[0]["status"].clone()
    }

    #[track_caller]
    fn finishes_with_each_event_once(&self, job: &str) {
        wait_for("the job to succeed", || self.status(job) == "succeeded");
        assert_eq!(ids(&self.trawl.events("out")), Vec::from_iter(0..10));
    }
}

#[test]
fn a_paused_job_closes_its_socket_and_goes_on_where_it_was() {
    let scene = Scene::new(|collector| collector, &[]);
    let (run, job) = scene.get_stuck();
    scene.trawl.call(&["job", "pause", &job]).exits(0).says("paused");
    wait_for("the socket to close", || scene.api.hanging() == 0);
    scene.is_stuck.store(false, SeqCst);
    scene.trawl.call(&["job", "resume", &job]).exits(0);
    run.wait().exits(0).says("10 delivered");
    scene.finishes_with_each_event_once(&job);
}

#[test]
fn a_cancelled_job_closes_its_socket_and_a_rerun_leaves_state_alone() {
    let scene = Scene::new(stateful, &[]);
    let (run, job) = scene.get_stuck();
    scene.trawl.call(&["job", "delete", &job]).exits(1).says("cancel it first");
    scene.trawl.call(&["job", "cancel", &job]).exits(0).says("cancelled");
    wait_for("the socket to close", || scene.api.hanging() == 0);
    run.wait().exits(1).says("cancelled");

    scene.is_stuck.store(false, SeqCst);
    let rerun = scene.trawl.call(&["job", "rerun", &job]).exits(0).stdout;
    scene.trawl.call(&["job", "watch", rerun.trim()]).exits(0).says("10 delivered");
    assert_eq!(scene.trawl.call(&["state", "get", "case"]).stdout, "{}\n");
    scene.trawl.call(&["job", "delete", &job]).exits(0);
    scene.trawl.call(&["job", "show", &job]).exits(2).says("no job");
}

#[test]
fn the_run_after_a_cancelled_one_delivers_only_the_rest() {
    for steps in [&["cancel"][..], &["pause", "cancel"]] {
        let scene = Scene::new(stateful, &[]);
        let (_run, job) = scene.get_stuck();
        steps.iter().for_each(|step| drop(scene.trawl.call(&["job", step, &job]).exits(0)));
        wait_for("the job to be cancelled", || scene.status(&job) == "cancelled");
        scene.is_stuck.store(false, SeqCst);
        scene.trawl.call(&["run", "--collector", "case"]).exits(0).says("6 by duplicate");
        assert_eq!(ids(&scene.trawl.events("out")), Vec::from_iter(0..10));
    }
}

#[test]
fn a_stateful_job_that_times_out_is_resumed_by_the_server() {
    let scene =
        Scene::new(|collector| stateful(with(collector, json!({"schedule": {"run": {"jobTimeout": "2s"}}}))), &[]);
    scene.trawl.call(&["run", "--collector", "case"]).exits(1).says("timed out");
    scene.is_stuck.store(false, SeqCst);
    scene.finishes_with_each_event_once(scene.trawl.jobs()[0]["id"].as_str().unwrap());
}

#[test]
fn after_a_restart_an_ad_hoc_job_goes_on_only_with_resume_on_boot() {
    for (signal, resumes) in [(Signal::SIGTERM, true), (Signal::SIGKILL, true), (Signal::SIGKILL, false)] {
        let mut scene = Scene::new(|collector| with(collector, json!({"resumeOnBoot": resumes})), &[]);
        let (_run, job) = scene.get_stuck();
        scene.server.signal(signal);
        wait_for("the server to stop", || scene.server.has_ended());
        scene.is_stuck.store(false, SeqCst);
        let stopped = std::mem::replace(&mut scene.server, scene.trawl.serve(&[]));
        assert_eq!(stopped.wait().status, (signal == Signal::SIGTERM).then_some(0));
        if !resumes {
            wait_for("the job to fail", || scene.status(&job) == "failed");
            scene.trawl.call(&["job", "retry", &job]).exits(0);
        }
        scene.finishes_with_each_event_once(&job);
    }
}

#[test]
fn a_job_waits_for_the_groups_limit_until_that_is_raised() {
    let group = |limit: u32| json!({"kind": "Group", "id": "default", "concurrentJobLimit": limit});
    let scene = Scene::new(|collector| collector, &[group(1)]);
    let (_run, job) = scene.get_stuck();
    let second = scene.trawl.call(&["job", "rerun", &job]).exits(0).stdout;
    assert_eq!(scene.trawl.call(&["job", "list", "--json", "--category", "running"]).json_lines().len(), 1);
    assert_eq!(scene.status(second.trim()), "waiting");
    scene.trawl.call(&["apply", &scene.trawl.config(&[group(2)])]).exits(0);
    wait_for("both jobs to run", || scene.api.hanging() == 2);
}

#[test]
fn a_preview_streams_and_ends_when_its_caller_goes() {
    let scene = Scene::new(|collector| collector, &[]);
    let preview = scene.trawl.start(&["run", "--collector", "case", "--mode", "preview"]);
    wait_for("the first three pages", || preview.stdout().lines().count() == 6);
    drop(preview);
    wait_for("the preview to be cancelled", || {
        scene.trawl.jobs()[0]["status"] == "cancelled" && scene.api.hanging() == 0
    });
    assert!(scene.trawl.events("out").is_empty());
}
