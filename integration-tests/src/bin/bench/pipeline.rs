//! What a pipeline costs.

use serde_json::{Value, json};
use trawl_integration_tests::Trawl;
use trawl_integration_tests::config::{files, with};

use crate::corpus::{Shape, document, requests};
use crate::{percentile, timed};

const EVENTS: usize = 1_000_000;
const DISTINCT: usize = 50_000;

/// Both runs write the same fields. The pipeline parses them from `_raw`, and without it the breaker does.
pub fn pipeline(trawl: Trawl) {
    trawl.write("in/a.json", document(Shape::Flat, &Vec::from_iter(requests(0).take(DISTINCT)), EVENTS / DISTINCT));
    let eval = |name: &str, value: &str| json!({"id": "eval", "conf": {"add": [{"name": name, "value": value}]}});
    let rule = json!({"matchRegex": r"/\d+\.\d+\.\d+(\.\d+)/", "replaceExpr": "`****${g1}`"});
    let functions = json!([
        {"id": "serde", "conf": {"type": "json"}},
        eval("method", "verb.toLowerCase()"),
        eval("failed", "status >= 500"),
        eval("kilobytes", "Math.round(size / 1024)"),
        {"id": "mask", "conf": {"fields": ["_raw", "remote_addr"], "rules": [rule]}},
    ]);
    let piped = [
        with(files("in"), json!({"input": {"breakerRulesets": [], "pipeline": "p"}})),
        json!({"id": "p", "conf": {"functions": functions}}),
    ];
    let once = |config: &[Value]| timed(|| drop(trawl.run(config, &[]).exits(0)));
    let (plain, piped) = (0..5).map(|_| (once(&[files("in")]), once(&piped))).unzip();
    let (plain, piped) = (percentile(plain, 50), percentile(piped, 50));
    let ratio = plain.div_duration_f64(piped);
    println!(
        "pipeline: {piped:.2?} for {EVENTS} events, {ratio:.2} of the speed of pass-through, {plain:.2?} (goal: 0.33)"
    );
}
