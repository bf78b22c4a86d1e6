//! Runs each page's code blocks in order, as one shell session on a [`Machine`]. CONTRIBUTING.md has the rules for each
//! language, and `session.sh` the functions that the steps call.

use std::fs;
use std::process::Command;

use regex::Regex;
use trawl_integration_tests::{Running, all_files};
use trawl_model::{placeholder, read_objects};
use trawl_testkit::tool;

use super::page::{Block, Page};
use super::stand_ins::{Machine, Servers};
use crate::checkout;

/// The blocks that are not run here: a page, some text in each of them, and the test that covers them.
const ELSEWHERE: &[(&str, &str, &str)] = &[
    ("docs/api.md", "call ", "the_documented_examples_run"),
    ("docs/api.md", "run_collector.py", "the_python_example_runs_a_collector"),
    ("docs/backup.md", "tar -", "a_data_directory_restores_elsewhere"),
    ("docs/backup.md", "trawl.dump", "a_dump_restores_to_a_cluster_with_a_new_postgres_and_an_empty_etcd"),
    ("docs/deployment.md", "systemctl", "the_systemd_unit_runs"),
    ("docs/deployment.md", "[Service]", "the_systemd_unit_runs"),
    ("docs/deployment.md", "docker compose", "the_compose_file_runs"),
    ("docs/deployment.md", "helm install", "the_chart_runs_with_tls"),
    ("docs/high-availability.md", "make cluster", "when_only_the_scheduler_dies_a_captain_runs_the_schedules"),
    ("docs/high-availability.md", "WHY NOT", "an_executor_with_an_incompatible_version_is_passed_over"),
];

/// The blocks that no test can run, since they build Trawl or install something.
const NOWHERE: &[(&str, &str)] = &[
    ("README.md", "make test"),
    ("CONTRIBUTING.md", "make test"),
    ("CONTRIBUTING.md", "cargo test"),
    ("docs/deployment.md", "docker build"),
    ("docs/installation.md", "apt install"),
    ("docs/installation.md", "cargo install"),
    ("docs/lake.md", "polars."),
];

fn exemptions() -> impl Iterator<Item = (&'static str, &'static str)> {
    ELSEWHERE.iter().map(|&(page, text, _)| (page, text)).chain(NOWHERE.iter().copied())
}

/// Some shell, and the lines that it must print, in this order.
struct Step {
    place: String,
    script: String,
    shown: Vec<String>,
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn steps(block: &Block, machine: &Machine) -> Result<Vec<Step>, String> {
    let step = |script: String| Step { place: block.place.clone(), script, shown: Vec::new() };
    let (text, mut steps) = (machine.localize(&block.text)?, Vec::<Step>::new());
    match block.language.as_str() {
        "sh" => steps.push(step(text)),
        "console" => {
            for line in text.lines() {
                match line.strip_prefix("$ ") {
                    Some(command) => steps.push(step(command.into())),
                    None => steps.last_mut().ok_or("it starts with no command")?.shown.push(line.into()),
                }
            }
        }
        "yaml" => {
            let name = text.lines().next().and_then(|line| line.strip_prefix("# "));
            let file = name.filter(|name| name.ends_with(".yaml")).map(str::to_owned);
            let file = file.unwrap_or_else(|| format!("{}.yaml", block.place.replace(['/', ':'], "-")));
            let objects = read_objects(&file, text.as_bytes()).map_err(|problems| problems.to_string())?;
            let labels = Vec::from_iter(placeholder::open(&objects).iter().map(|open| quoted(&open.label)));
            steps.push(step(format!("configure {file} {} {}", quoted(&text), labels.join(" "))));
            for object in objects {
                steps.push(step(format!("try {} {} {}", object.kind, object.id, quoted(&object.body.to_string()))));
            }
        }
        "js" => {
            for line in text.lines() {
                let value = line.split_once(" // ").map(|(_, comment)| comment.split(" when ").next().unwrap().into());
                steps.push(Step { shown: Vec::from_iter(value), ..step(format!("evaluate {}", quoted(line))) });
            }
        }
        "sql" => steps.push(step(format!("query {}", quoted(&text)))),
        other => return Err(format!("a block in the language `{other}` cannot be run")),
    }
    Ok(steps)
}

/// Without what differs from one run to the next: times, ids, durations and the widths of columns.
fn steady(line: &str) -> String {
    let unsteady = Regex::new(r"\d{4}-\d\d-\d\dT[\d:]+\.\d+Z|\b\d{10}\.\d{6}\b|\b[\d.]+ (s|k?B)\b").unwrap();
    Vec::from_iter(unsteady.replace_all(line, "…").split_whitespace()).join(" ")
}

impl Step {
    /// A command that is shown with an error must fail, and any other succeed.
    fn in_session(&self, number: usize) -> String {
        let fails = self.shown.iter().any(|line| line.starts_with("error"));
        let script = if fails { format!("if {}\nthen exit 1; fi", self.script) } else { self.script.clone() };
        format!("exec >>~/.step-{number} 2>&1\n{script}\n")
    }

    /// The first shown line that was not printed. `…` stands for any text.
    fn lacks(&self, output: &str) -> Option<&String> {
        let mut printed = output.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
        self.shown.iter().find(|shown| {
            let pattern = Regex::new(&format!("^{}$", regex::escape(&steady(shown)).replace('…', ".*"))).unwrap();
            !printed.any(|line| pattern.is_match(&line))
        })
    }
}

fn run(page: &Page, servers: &Servers) -> Result<(), String> {
    let is_exempt = |block: &Block| exemptions().any(|(path, text)| path == page.path && block.text.contains(text));
    let blocks = Vec::from_iter(page.blocks.iter().filter(|block| !is_exempt(block)));
    if blocks.is_empty() {
        return Ok(());
    }
    let machine = Machine::new(servers);
    let prepare = format!(r#". "$CHECKOUT/integration-tests/tests/docs/session.sh"; prepare {}"#, page.path);
    let mut all = vec![Step { place: page.path.clone(), script: prepare, shown: Vec::new() }];
    for block in blocks {
        all.extend(steps(block, &machine).map_err(|why| format!("{}: {why}", block.place))?);
    }
    let script: String = all.iter().enumerate().map(|(number, step)| step.in_session(number)).collect();
    let mut bash = Command::new(tool("bash"));
    bash.args(["-euo", "pipefail", "-c", &script]).env_clear().envs(&machine.trawl.env);
    let ended = Running::start(bash.current_dir(machine.trawl.home()).stdin(std::process::Stdio::null())).wait();

    let output = |number: usize| fs::read_to_string(machine.trawl.path(&format!(".step-{number}")));
    for (number, step) in all.iter().enumerate() {
        let printed = output(number).unwrap_or_default();
        let has_failed = ended.status != Some(0) && output(number + 1).is_err();
        let fault =
            if has_failed { Some("fails".into()) } else { step.lacks(&printed).map(|line| format!("lacks `{line}`")) };
        if let Some(fault) = fault {
            return Err(format!("{}: {fault}\n$ {}\n{printed}{}", step.place, step.script.trim(), ended.stderr));
        }
    }
    Ok(())
}

#[test]
fn every_example_runs() {
    let (servers, mut pages) = (Servers::start(), Page::all());
    let only = std::env::var("PAGE").unwrap_or_default();
    pages.retain(|page| page.path.contains(&only));
    assert!(!pages.is_empty(), "PAGE names no page");
    let faults = Vec::from_iter(pages.iter().filter_map(|page| run(page, &servers).err()));
    assert!(faults.is_empty(), "\n{}", faults.join("\n\n"));
}

#[test]
fn each_exempt_example_exists_and_so_does_its_test() {
    for (path, text) in exemptions() {
        assert!(Page::read(path).blocks.iter().any(|block| block.text.contains(text)), "{path} has no `{text}`");
    }
    let files = all_files(&checkout("integration-tests/tests"));
    let tests: String = files.iter().filter_map(|file| fs::read_to_string(file).ok()).collect();
    for (_, _, test) in ELSEWHERE {
        assert!(tests.contains(&format!("fn {test}")), "there is no test {test}");
    }
}
