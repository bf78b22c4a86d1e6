//! Every breaker, timestamp format, pipeline function, store and destination, each beside its nearest neighbour.

mod cases;
mod mocks;
mod rig;

use std::time::Duration;

use anyhow::Context;
use trawl_integration_tests::Trawl;

use crate::percentile;
use cases::{BLOCK, Case};
use rig::{Cost, Rig};

const ROUNDS: usize = 3;
/// A case that has taken this long gets no further round.
const PATIENCE: Duration = Duration::from_secs(1);

/// Prints a Markdown table of the cases whose group and name contain `matching`.
pub fn table(new: impl Fn() -> Trawl, matching: &str) -> anyhow::Result<()> {
    println!(
        "| Group | Case | {BLOCK} events | Large input | Time | MB a CPU-second | Cost beside the group's first |"
    );
    println!("|---|---|---|---|---|---|---|");
    for (group, cases) in cases::all() {
        let is_chosen = |case: &Case| format!("{group}: {}", case.name).to_lowercase().contains(matching);
        if !cases.iter().any(is_chosen) {
            continue;
        }
        let mut neighbour = None;
        for case in cases[..1].iter().chain(cases[1..].iter().filter(|case| is_chosen(case))) {
            let (small, large, megabytes) = measure(new(), case).with_context(|| format!("{group}: {}", case.name))?;
            let rate = megabytes / large.processor.as_secs_f64();
            let decimals = usize::from(rate < 10.0);
            println!(
                "| {} | {} | {} ms | {megabytes:.0} MB | {:.2} s | {rate:.decimals$} | {:.1}x |",
                if neighbour.is_none() { group } else { "" },
                case.name,
                small.wall.as_millis(),
                large.wall.as_secs_f64(),
                *neighbour.get_or_insert(rate) / rate,
            );
        }
    }
    Ok(())
}

/// The cost of one block and of many, and the megabytes of the latter.
fn measure(trawl: Trawl, case: &Case) -> anyhow::Result<(Cost, Cost, f64)> {
    let rig = Rig::new(trawl, case)?;
    rig.load(1)?;
    let small = median(|| rig.run(1))?;
    rig.check_output()?;
    let bytes = rig.load(case.blocks)?;
    Ok((small, median(|| rig.run(case.blocks))?, bytes as f64 / 1e6))
}

fn median(run: impl Fn() -> anyhow::Result<Cost>) -> anyhow::Result<Cost> {
    let (mut walls, mut processors) = (Vec::new(), Vec::new());
    while walls.len() < ROUNDS && walls.iter().sum::<Duration>() < PATIENCE {
        let cost = run()?;
        walls.push(cost.wall);
        processors.push(cost.processor);
    }
    Ok(Cost { wall: percentile(walls, 50), processor: percentile(processors, 50) })
}
