//! Every check that a change must pass, quickest first.

use std::env;

use anyhow::{Result, ensure};

use crate::project::Project;
use crate::{interop, tools};

/// Each crate, and the families of crates that its users must not have to compile.
const LAYERS: [(&str, &[&str]); 2] =
    [("uc-client", &["polars", "arrow"]), ("delta-ops", &["polars"])];

/// The examples that need no catalog of the user's.
const EXAMPLES: [&str; 6] =
    ["quickstart", "dimension", "async_service", "mock_catalog", "evolve_table", "change_rows"];

pub fn run(project: &Project) -> Result<()> {
    project.cargo("fmt --all --check").run()?;
    check_layers(project)?;
    check_licenses(project)?;
    check_python(project)?;
    project.cargo("clippy --workspace --all-targets -- -D warnings").run()?;
    check_cloud_features(project)?;
    project.cargo("doc --workspace --lib --no-deps").env("RUSTDOCFLAGS", "-D warnings").run()?;
    project.cargo("test --workspace").run()?;
    run_examples(project)?;
    score_conformance(project)?;
    interop::test(project, &[])
}

fn check_layers(project: &Project) -> Result<()> {
    for (package, families) in LAYERS {
        let tree = project.cargo("tree --all-features --edges normal,build --prefix none");
        let tree = tree.args(["--package", package]).read()?;
        let found = crates_of(&tree, families);
        ensure!(found.is_empty(), "{package} must not depend on {}", found.join(", "));
    }
    Ok(())
}

fn crates_of<'a>(tree: &'a str, families: &[&str]) -> Vec<&'a str> {
    tree.lines()
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| families.iter().any(|family| name.starts_with(family)))
        .collect()
}

/// `deny.toml` lists the licences that a dependency may have.
pub fn check_licenses(project: &Project) -> Result<()> {
    Ok(tools::cargo_deny(project)?.args(["--locked", "check", "licenses"]).run()?)
}

/// The workspace turns them all on, which would hide one that leans on another.
fn check_cloud_features(project: &Project) -> Result<()> {
    let client = ["", "store", "aws", "azure", "gcp"].map(|feature| ("uc-client", feature));
    let facade = ["", "aws", "azure", "gcp"].map(|feature| ("uc-facade", feature));
    for (package, feature) in client.into_iter().chain(facade) {
        let clippy = project.cargo("clippy --no-default-features --package").arg(package);
        clippy.args(["--features", feature, "--", "-D", "warnings"]).run()?;
    }
    Ok(())
}

fn run_examples(project: &Project) -> Result<()> {
    EXAMPLES.iter().try_for_each(|name| Ok(project.cargo("run --example").arg(name).run()?))
}

fn check_python(project: &Project) -> Result<()> {
    for check in ["ruff check", "ruff format --check", "mypy"] {
        tools::python(project)?.arg("-m").args(check.split(' ')).run()?;
    }
    Ok(())
}

/// The corpora are other projects' test data, so they lie beside the checkout and not in it.
fn score_conformance(project: &Project) -> Result<()> {
    let tables = project.root.join("../shared/conformance");
    for corpus in [tables.clone(), tables.join("parquet")] {
        if !corpus.join("cases.json").exists() {
            ensure!(env::var_os("CI").is_none(), "CI needs the corpus {}", corpus.display());
            eprintln!("SKIPPED a conformance corpus: there is none in {}", corpus.display());
            continue;
        }
        let score = tools::python(project)?.arg(tables.join("score.py"));
        score.args(["cli", "--corpus"]).arg(corpus).env("UCP", interop::ucp(project)?).run()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_family_by_crate_name_and_not_by_path() {
        let tree = "uc-client v0.1.0 (/src/uc-polars/uc-client)\narrow-array v59.0.0\nurl v2.5.0";
        assert_eq!(crates_of(tree, &["polars", "arrow"]), ["arrow-array"]);
    }
}
