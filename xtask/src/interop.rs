//! `ucp` against real servers and other engines.

use std::path::PathBuf;

use anyhow::Result;

use crate::project::{Project, chosen_binary};
use crate::tools;

pub fn test(project: &Project, pytest_args: &[&str]) -> Result<()> {
    install_servers(project)?;
    tools::install_spark(project)?;
    let pytest = tools::python(project)?.args(["-m", "pytest"]).args(pytest_args);
    Ok(pytest.env("UCP", ucp(project)?).run()?)
}

pub fn serve(project: &Project) -> Result<()> {
    install_servers(project)?;
    Ok(tools::python(project)?.args(["-m", "harness.serve"]).run()?)
}

/// The `ucp` under test: the user's choice, or else a fresh dev build.
pub fn ucp(project: &Project) -> Result<PathBuf> {
    if let Some(binary) = chosen_binary("UCP")? {
        return Ok(binary);
    }
    // One package alone would get other features than the tests do, and build Polars again.
    project.cargo("build --workspace").run()?;
    Ok(project.binary("debug", "ucp"))
}

fn install_servers(project: &Project) -> Result<()> {
    tools::install_catalog_and_s3(project)?;
    tools::install_azurite(project)
}
