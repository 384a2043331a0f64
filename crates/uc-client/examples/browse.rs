//! Lists a schema's tables, and says which of them can be read directly.
//!
//! ```text
//! cargo run -p uc-client --example browse -- main.sales [URL]
//! ```
//!
//! The workspace and the sign-in come from Databricks' variables or its default profile. With a
//! URL, such as `http://localhost:8080` for the open-source server, nothing needs configuring.

use std::process::ExitCode;

use futures::TryStreamExt;
use uc_client::{Access, DatabricksConfig, Environment};

#[tokio::main]
async fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1);
    let Some(schema) = arguments.next() else {
        eprintln!("usage: browse CATALOG.SCHEMA [URL]");
        return ExitCode::from(2);
    };
    match browse(&schema, arguments.next().as_deref()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn browse(schema: &str, url: Option<&str>) -> uc_client::Result<()> {
    let config = DatabricksConfig::load(&Environment::process(), None)?;
    let builder = match url {
        Some(url) => config.client_for(url)?,
        None => config.client()?,
    };
    let client = builder.user_agent("browse/1.0").build()?;

    let mut tables = client.list_tables(&schema.parse()?);
    while let Some(table) = tables.try_next().await? {
        let name = table.full_name()?;
        match table.direct_access(Access::Read) {
            Ok(()) => println!("{name:40} {}", table.location_for(Access::Read)?),
            Err(reason) => println!("{name:40} skipped: {reason}"),
        }
    }
    Ok(())
}
