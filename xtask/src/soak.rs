//! The long form of the tests of faults, races and bad input, with the counts that it reached.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use crate::project::Project;

/// Each group of tests, and how many times its quick form it does in a full run.
const GROUPS: [(&str, u64); 8] = [
    ("soak::faults", 500),
    ("soak::races", 200),
    ("soak::processes", 100),
    ("soak::damage", 100),
    ("soak::pruning", 200),
    ("soak::parsers", 1000),
    ("soak::long_life", 500),
    ("model::", 1000),
];
/// The sequences in the quick form of the model test.
const MODEL_CASES: u64 = 12;

pub fn run(project: &Project, args: &[&str]) -> Result<()> {
    let (percent, seed) = match args {
        [] => ("100", "1"),
        [percent] => (*percent, "1"),
        [percent, seed] => (*percent, *seed),
        _ => bail!("usage: cargo xtask soak [PERCENT [SEED]]"),
    };
    let percent: f64 = percent.parse().context("PERCENT is not a number")?;
    project.cargo("build --workspace").run()?;
    let mut counts = BTreeMap::new();
    for (group, full) in GROUPS {
        let scale = (full as f64 * percent / 100.0).ceil() as u64;
        let tests = project.cargo("test --workspace --test integration -- --nocapture").arg(group);
        let output = tests
            .envs(
                [("UCP_SOAK", scale), ("UCP_MODEL_CASES", scale * MODEL_CASES)]
                    .map(|(name, value)| (name, value.to_string())),
            )
            .envs([("UCP_SOAK_SEED", seed), ("UCP_MODEL_SEED", seed)])
            .ignore_status()
            .output()?;
        let [out, errors] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        ensure!(output.status.success(), "{group} failed at UCP_SOAK={scale}:\n{out}{errors}");
        for (count, what) in out.lines().filter_map(tally) {
            println!("{group}: {count} {what}");
            *counts.entry(what.to_owned()).or_insert(0) += count;
        }
    }
    println!("\nNothing was lost in:");
    counts.iter().for_each(|(what, count)| println!("{count:>10} {what}"));
    Ok(())
}

/// Reads a test's line `soak: COUNT WHAT`.
fn tally(line: &str) -> Option<(u64, &str)> {
    let (count, what) = line.strip_prefix("soak: ")?.split_once(' ')?;
    Some((count.parse().ok()?, what))
}
