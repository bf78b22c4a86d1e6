//! What a pipeline costs.

use serde_json::{Value, json};
use trawl_integration_tests::Trawl;
use trawl_integration_tests::config::{T0, files, with};

use crate::{percentile, timed};

const EVENTS: u64 = 1_000_000;

fn record(id: u64) -> Value {
    let scattered = id.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    json!({
        "time": T0 + id / 50,
        "id": id,
        "level": if id.is_multiple_of(7) { "ERROR" } else { "INFO" },
        "host": format!("web-{}", scattered % 40),
        "path": format!("/api/v1/orders/{}", scattered % 100_000),
        "status": if id.is_multiple_of(7) { 500 } else { 200 },
        "bytes": scattered % 50_000,
        "card": format!("4{:015}", scattered % 1_000_000_000_000_000),
        "agent": "Mozilla/5.0 (X11; Linux x86_64) Firefox/127.0",
    })
}

/// Both runs write the same fields. The pipeline parses them from `_raw`, and without it the breaker does.
pub fn pipeline(trawl: Trawl) {
    trawl.write("in/a.json", (0..EVENTS).map(|id| format!("{}\n", record(id))).collect::<String>());
    let eval = |name: &str, value: &str| json!({"id": "eval", "conf": {"add": [{"name": name, "value": value}]}});
    let rule = json!({"matchRegex": r"/\d{12}(\d{4})/", "replaceExpr": "`****${g1}`"});
    let functions = json!([
        {"id": "serde", "conf": {"type": "json"}},
        eval("severity", "level.toLowerCase()"),
        eval("failed", "status >= 500"),
        eval("kilobytes", "Math.round(bytes / 1024)"),
        {"id": "mask", "conf": {"fields": ["_raw", "card"], "rules": [rule]}},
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
