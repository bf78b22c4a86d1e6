//! The commands, flags, variables and `make` targets that the pages mention, in prose and in examples that are not run.

use std::fs;

use regex::Regex;
use trawl_integration_tests::all_files;

use super::Page;
use crate::{checkout, trawl};

/// What the pattern's group matches in the pages' code, with the page of each.
fn mentions(pattern: &str) -> Vec<(String, String)> {
    let (pattern, mut found) = (Regex::new(pattern).unwrap(), Vec::new());
    for page in Page::all() {
        let scripts = page.blocks.iter().filter(|block| block.language == "sh").map(|block| &block.text);
        for code in scripts.chain(&page.spans) {
            found.extend(pattern.captures_iter(code).map(|name| (name[1].to_owned(), page.path.clone())));
        }
    }
    found.sort();
    found.dedup_by(|one, other| one.0 == other.0);
    assert!(!found.is_empty());
    found
}

#[test]
fn every_command_exists_and_takes_its_flags() {
    let trawl = trawl();
    trawl.call(&["man", "."]).exits(0);
    let read = |path| fs::read_to_string(path).ok().map(|text| text.replace(r"\-", "-"));
    let names = |text: &str, flag: &str| text.contains(&format!(r"\fB{flag}\fR"));
    for (line, page) in mentions(r"(?m)(?:^|release/|\()(trawl [a-z][^|#;)\n]*)") {
        // A word is a subcommand for as long as the command before it has any.
        let (mut command, mut manual) = (String::new(), "SUBCOMMANDS".to_owned());
        for word in line.split_whitespace() {
            if manual.contains("SUBCOMMANDS") {
                command = format!("{command}-{word}");
                let file = trawl.path(&format!("{}.1", &command[1..]));
                manual = read(file.into()).unwrap_or_else(|| panic!("{page}: `{line}` is no command"));
            }
            assert!(!word.starts_with("--") || names(&manual, word), "{page}: `{line}` has an unknown flag");
        }
    }
    let all: String = all_files(trawl.home()).into_iter().filter_map(read).collect();
    for (flag, page) in mentions(r"^(--[a-z-]+)") {
        assert!(names(&all, &flag), "{page}: no command takes {flag}");
    }
}

#[test]
fn every_variable_is_read() {
    let files = all_files(&checkout("services/trawl/src"));
    let source: String = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    for (variable, page) in mentions(r"\b(TRAWL_[A-Z_]+)\b(?:[^:]|$)") {
        assert!(source.contains(&format!("\"{variable}\"")), "{page}: nothing reads {variable}");
    }
}

#[test]
fn every_make_target_exists() {
    let makefile = fs::read_to_string(checkout("Makefile")).unwrap();
    for (target, page) in mentions(r"(?m)^make ([a-z-]+)") {
        assert!(makefile.contains(&format!("\n{target}:")), "{page}: there is no `make {target}`");
    }
}
