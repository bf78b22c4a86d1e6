//! Peak memory as the input grows tenfold, however that is arranged.

use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use serde_json::json;
use trawl_integration_tests::Trawl;
use trawl_integration_tests::config::{files, gzip, with};

use crate::corpus::{Shape, lines};

/// About 40 MB of text.
const BLOCK: usize = 100_000;

pub fn peaks(trawl: Trawl) -> anyhow::Result<()> {
    let block: Vec<_> = lines(Shape::Flat, 1).take(BLOCK).collect();
    let (as_lines, as_elements) = (gzip(block.join("\n") + "\n"), gzip(block.join(",") + ","));
    let rules = json!({"id": "array", "rules": [{"name": "all", "type": "json_array", "jsonExtractAll": true}]});
    for layout in ["many files", "one gzip file", "one JSON array"] {
        let mut peaks = Vec::new();
        for blocks in [16, 160] {
            let mut collector = files("in");
            match layout {
                "many files" => (0..blocks).for_each(|n| drop(trawl.write(&format!("in/{n}"), &as_lines))),
                "one gzip file" => drop(trawl.write("in/all", as_lines.repeat(blocks))),
                _ => {
                    let mut file = File::create(trawl.write("in/all", ""))?;
                    file.write_all(&[gzip("["), as_elements.repeat(blocks), gzip("{}]")].concat())?;
                    collector = with(collector, json!({"input": {"breakerRulesets": ["array"]}}));
                }
            }
            let mut run = trawl.start(&[
                "run",
                &trawl.config(&[collector, rules.clone()]),
                "--output",
                "out",
                "--format",
                "parquet",
            ]);
            let mut peak = 0;
            while !run.has_ended() {
                peak = peak.max(run.resident_bytes().unwrap_or(0));
                std::thread::sleep(Duration::from_millis(5));
            }
            run.wait().exits(0);
            peaks.push(peak >> 20);
            ["in", "out"].iter().try_for_each(|folder| fs::remove_dir_all(trawl.path(folder)))?;
        }
        println!(
            "memory, {layout} to Parquet: {} MiB for 1.6 million events, {} MiB for 16 million (goal: under 400 MiB)",
            peaks[0], peaks[1]
        );
    }
    Ok(())
}
