//! Release builds timed beside their peers.

use anyhow::Result;

use crate::project::{Project, chosen_binary};
use crate::tools;

pub fn run(project: &Project, args: &[&str]) -> Result<()> {
    let driver = tools::python(project)?.arg("bench/run.py").args(args);
    if args.iter().any(|arg| matches!(*arg, "--help" | "-h")) {
        return Ok(driver.run()?);
    }
    if args.iter().any(|arg| arg.starts_with("--latency")) {
        tools::install_catalog_and_s3(project)?;
    }
    let (ucp, library) = (chosen_binary("UCP")?, chosen_binary("UC_BENCH")?);
    if ucp.is_none() || library.is_none() {
        project.cargo("build --release -p uc-cli -p uc-bench").run()?;
    }
    Ok(driver
        .env("UCP", ucp.unwrap_or_else(|| project.binary("release", "ucp")))
        .env("UC_BENCH", library.unwrap_or_else(|| project.binary("release", "uc-bench")))
        .run()?)
}
