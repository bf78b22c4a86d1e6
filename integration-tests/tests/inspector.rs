//! The Job Inspector, in headless Chromium and over plain HTTP.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use trawl_integration_tests::cluster::Cluster;
use trawl_integration_tests::config::{T0, event, files, into_folder, ndjson, paged_api, with};
use trawl_integration_tests::{Browser, Pages, Reply, Running, Trawl, Vendor, ids, wait_for};

use crate::trawl;

const MARKUP: &str = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>";

fn printed_link(server: &Running) -> String {
    let link = || server.stdout().split_whitespace().find(|word| word.contains("/sign-in?code=")).map(String::from);
    wait_for("the link", || link().is_some());
    assert!(!server.stderr().contains("code="), "the link is in the log");
    link().unwrap()
}

fn page(trawl: &Trawl, path: &str) -> String {
    format!("{}/groups/default/{path}", trawl.env["TRAWL_SERVER"])
}

fn apply(trawl: &Trawl, objects: &[serde_json::Value]) {
    trawl.call(&["apply", &trawl.config(objects)]).exits(0);
}

fn assert_inert(browser: &Browser) {
    let traces = "return [window.ran ?? null, document.querySelectorAll('main script, main img').length]";
    assert_eq!(browser.evaluate(traces), json!([null, 0]));
}

#[test]
fn a_template_is_imported_filled_in_previewed_scheduled_and_watched() {
    let is_held = Arc::new(AtomicBool::new(false));
    let held = is_held.clone();
    let vendor = Vendor::start(move |_| {
        wait_for("the test to go on", || !held.load(Ordering::SeqCst));
        Reply::Json(json!({"items": [with(event(1), json!({"note": MARKUP})), event(2)]}))
    });
    let mut trawl = trawl();
    let server = trawl.serve(&[]);
    let [collector, breaker] = paged_api("<Address|Where the vendor listens>");
    let template = [
        trawl.write("collector.json", json!(into_folder(collector, &trawl.path("out"))).to_string()),
        trawl.write("breaker.json", breaker.to_string()),
    ];

    let browser = Browser::open(&printed_link(&server));
    browser.sees("main", "Nothing has run yet").click("Import a template").choose_files(&template).click("Continue");
    browser.sees("main", "Where the vendor listens").fill("value:Address", &vendor.url).click("Save and deploy");
    browser.sees(".notice", "3 changes deployed").click("Start").sees("h2", "2 events").sees("#preview td", MARKUP);
    assert_inert(&browser);

    browser.click("Schedule").fill("cron", "30 4 29 2 *").sees("#next-runs", "-02-29 04:30:00");
    browser.click("Run on this schedule").click("Save and deploy").sees(".notice", "1 change deployed");
    browser.go(&page(&trawl, "scheduled"));
    browser.sees("#schedules", "30 4 29 2 *").click("case").sees("h1", "case");

    is_held.store(true, Ordering::SeqCst);
    browser.click("Run").click("Full run").click("Start").sees("#status", "running");
    browser.go(&page(&trawl, "jobs?category=running"));
    browser.click_on("#select-all").click_on("#selection [value=Pause]").sees("#jobs", "paused");
    browser.click_on("#jobs td a").click("Resume").sees("#status", "running");
    is_held.store(false, Ordering::SeqCst);
    browser.sees("#status", "succeeded").sees(".figures", "of 2 read");
    assert_eq!(ids(&trawl.events("out")), [1, 2]);
}

#[test]
fn a_failed_tasks_log_is_read_and_state_and_configuration_are_edited() {
    let vendor = Vendor::start(|_| Reply::Status(403, MARKUP.into()));
    let mut trawl = trawl();
    let server = trawl.serve(&[]);
    let [collector, breaker] = paged_api(&vendor.url);
    apply(&trawl, &[collector, breaker]);
    trawl.call(&["run", "--collector", "case", "--output", "devnull"]).exits(1);

    let browser = Browser::open(&printed_link(&server));
    browser.sees("#jobs", "failed").click_on("#jobs td a").sees(".errors", "403").click_on(".errors a");
    browser.sees("[name=task]", "1").sees(".log", "403").sees(".log", "<script>");
    assert_inert(&browser);

    browser.go(&page(&trawl, "collectors/case/state"));
    browser.fill("json", "{\n\"cursor\": 9007199254740993\n\"b\"}").click("Save state");
    browser.sees(".editor li:nth-child(3)", "expected `,`");
    browser.fill("json", r#"{"cursor": 9007199254740993}"#).click("Save state").sees(".notice", "The state is saved");
    browser.sees("[name=json]", "9007199254740993");
    assert!(trawl.call(&["state", "get", "case"]).stdout.contains("9007199254740993"));
    trawl.call_with_input(&["state", "set", "case"], r#"{"cursor": 2}"#).exits(0);
    browser.click("Save state").sees(".notice", "the state has changed");
    browser.click("Refresh").sees("[name=json]", r#""cursor": 2"#).click("Delete state").sees("table", "deleted");

    browser.go(&page(&trawl, "objects/Variable"));
    browser.fill("json", "{\"kind\": \"Variable\", \"id\": \"team\",\n\"valeu\": 1}").click("Save to the draft");
    browser.sees(".editor li:nth-child(2)", "value");
    browser.fill("json", r#"{"kind": "Variable", "id": "team", "value": "blue"}"#).click("Save to the draft");
    browser.sees("#heading", "draft").click_on("aside [href$=changes]").sees("ins", "blue").click("Commit and deploy");
    browser.sees(".notice", "1 change deployed").click("Roll back").sees(".notice", "rolled back");
    assert!(!trawl.call(&["export", "all"]).exits(0).stdout.contains("blue"));
}

#[test]
fn one_click_backfills_exactly_a_gap() {
    let mut trawl = trawl();
    let server = trawl.serve(&[]);
    // An event in each of five minutes, the last of which ended five minutes ago.
    let start = trawl_proto::now_ms() as u64 / 60_000 * 60 - 600;
    let events = (0..5).map(|id| format!("{}\n", json!({"time": start + id * 60 + 30, "id": id})));
    let schedule = json!({"schedule": {"cronSchedule": "* * * * *", "run": {"earliest": "-1m@m", "latest": "@m"}}});
    let collector = with(files(&trawl.write("in.json", events.collect::<String>())), schedule);
    apply(&trawl, &into_folder(collector, &trawl.path("out")));
    for slot in [start + 60, start + 300] {
        trawl.call(&["backfill", "case", "--from", &(slot - 60).to_string(), "--to", &slot.to_string()]).exits(0);
    }
    assert_eq!(ids(&trawl.events("out")), [0, 4]);

    let browser = Browser::open(&printed_link(&server));
    browser.go(&page(&trawl, "collectors/case"));
    browser.sees("#coverage td", "3 min").click_on(".gap button").sees(".notice", "Backfilling with 3 jobs");
    wait_for("the gap to close", || browser.evaluate("return document.querySelectorAll('#coverage rect').length") == 1);
    assert_eq!(ids(&trawl.events("out")), [0, 1, 2, 3, 4]);
}

#[test]
fn the_link_works_once_and_neither_it_nor_the_cookie_holds_the_token() {
    let mut trawl = trawl();
    let server = trawl.serve(&[]);
    let (url, token) = (&trawl.env["TRAWL_SERVER"], &trawl.env["TRAWL_TOKEN"]);
    let (link, stranger) = (printed_link(&server).replace(url, ""), Pages::sign_in(url, "not-a-token"));
    assert_eq!(stranger.get("/groups/default/lake").headers["location"], "/sign-in?next=%2Fgroups%2Fdefault%2Flake");
    let cookie = stranger.get(&link).headers["set-cookie"].to_str().unwrap().to_owned();
    assert!(cookie.contains("HttpOnly; SameSite=Lax") && !cookie.contains(token) && !server.stderr().contains(token));
    assert_eq!(stranger.get(&link).status, 401);

    let admin = Pages::sign_in(url, token);
    let jobs = admin.get("/groups/default/jobs");
    assert!(jobs.headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
    assert_eq!(admin.post_from("http://127.0.0.1:1", "/sign-out", &[]).status, 403);
    assert_eq!(admin.get("/groups/default/cluster").status, 200);
    admin.post("/sign-out", &[]);
    assert_eq!(admin.get("/groups/default/cluster").status, 303);
}

#[test]
fn roles_the_audit_log_and_revocation_apply_as_in_the_api() {
    let mut trawl = trawl();
    let _server = trawl.serve(&[]);
    let token = trawl.call(&["token", "create", "vera", "--role", "viewer"]).exits(0).stdout;
    let (vera, state) = (Pages::sign_in(&trawl.env["TRAWL_SERVER"], &token), "/groups/default/collectors/case/state");
    assert!(!vera.get(state).text.contains("Save state"));
    assert!(vera.post(state, &[("json", "{}")]).text.contains("needs the role operator"));
    let audit = trawl.call(&["token", "audit", "vera"]).exits(0).stdout;
    assert!(audit.contains("SetState") && audit.contains("PERMISSION_DENIED"), "{audit}");
    trawl.call(&["token", "revoke", "vera"]).exits(0);
    assert_eq!(vera.get(state).status, 303);
}

#[test]
fn jobs_sort_and_page_by_the_address_and_a_large_job_is_drawn_from_a_sample() {
    let mut trawl = trawl();
    let _server = trawl.serve(&[]);
    (0..160).for_each(|n| drop(trawl.write(&format!("many/{n}.json"), ndjson(n..n + 1))));
    let devnull = json!({"input": {"sendToRoutes": false, "output": "devnull"}});
    let unbundled = json!({"id": "many", "schedule": {"run": {"minTaskSize": 1, "maxTaskSize": 1}}});
    let each_second = json!({"schedule": {"cronSchedule": "* * * * * *"}});
    let collectors =
        [with(files(&trawl.path("many")), unbundled), with(files(&trawl.path("many/0.json")), each_second)];
    apply(&trawl, &collectors.map(|collector| with(collector, devnull.clone())));
    trawl.call(&["run", "--collector", "many"]).exits(0);
    let many = trawl.jobs()[0]["id"].as_str().unwrap().to_owned();
    trawl.call(&["backfill", "case", "--from", &T0.to_string(), "--to", &(T0 + 55).to_string()]).exits(0);

    let pages = Pages::sign_in(&trawl.env["TRAWL_SERVER"], &trawl.env["TRAWL_TOKEN"]);
    let get = |path: &str| pages.get(&format!("/groups/default/{path}")).text;
    let listed = |page: &str| {
        Vec::from_iter(page.split("aria-label=\"Actions for ").skip(1).map(|rest| rest[..many.len()].to_owned()))
    };
    for sort in ["created", "collector", "state", "category", "duration", "events"] {
        let first = get(&format!("jobs?sort={sort}"));
        let next = first.split("rel=\"next\" href=\"").nth(1).and_then(|rest| rest.split('"').next()).unwrap();
        let all = [listed(&first), listed(&get(&format!("jobs{}", next.replace("&amp;", "&"))))].concat();
        assert_eq!((all.len(), std::collections::BTreeSet::from_iter(&all).len()), (56, 56), "by {sort}");
        assert!(
            sort == "duration" || all[if matches!(sort, "collector" | "events") { 0 } else { 55 }] == many,
            "by {sort}"
        );
    }
    let overview = get(&format!("jobs/{many}"));
    assert!(overview.contains("150 of 161 tasks") && overview.contains("Task 0,") && overview.contains("Task 160,"));
    assert!(get(&format!("jobs/{many}/artifacts/export?path=status.json")).contains("\"many\""));
    assert!(get(&format!("jobs/{many}/logs/export")).lines().all(|line| line.starts_with('{')));
    assert!(get("export?kind=collector&id=many").contains("minTaskSize"));
}

#[test]
fn in_a_cluster_it_runs_in_a_process_of_its_own() {
    let mut cluster = Cluster::new(trawl());
    cluster.start(&["inspector", "all"]);
    cluster.await_orchestrator("inspector", 1, |name| name == "all");
    let (url, token) = (cluster.url("inspector").unwrap(), &cluster.trawl.env["TRAWL_TOKEN"]);
    wait_for("the other process on the page", || {
        Pages::sign_in(&url, token).get("/groups/default/cluster").text.contains(&cluster.id("all"))
    });
}
