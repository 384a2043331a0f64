//! Syncs a schema, profiles the rows that are new since the last run, and remembers how far it got.
//!
//! ```text
//! UCP_CATALOG=https://… UCP_TOKEN=… cargo run --example nightly_monitor -- main.sales state.json
//! ```

use std::process::ExitCode;

use uc_facade::{
    ChangeKind, Connection, Description, ErrorKind, Namespace, Profile, Result, Scanned, SyncState,
    Table, TableName, block_on,
};

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [namespace, state_file] = &arguments[..] else {
        eprintln!("usage: nightly_monitor CATALOG[.SCHEMA] STATE_FILE");
        return Ok(ExitCode::FAILURE);
    };
    block_on(monitor(&Connection::from_env()?, namespace.parse()?, state_file))
}

async fn monitor(catalog: &Connection, namespace: Namespace, state_file: &str) -> Result<ExitCode> {
    let mut state = SyncState::load(state_file)?;
    let report = catalog.sync([namespace]).since(&state).execute().await?;
    for table in &report.unloadable {
        eprintln!("{} cannot be read: {}", table.name, table.cause);
    }

    let mut outcome = ExitCode::SUCCESS;
    for change in &report.changes {
        println!("{}: {} {}", change.name, change.kind, change.columns);
        match change.kind {
            ChangeKind::Dropped | ChangeKind::Unloadable => state.advance(&report, &change.name),
            _ => match profile(catalog, &change.name, &state).await {
                Ok(profiled) => state.advance_to(&change.name, &profiled),
                // The state stays where it was, so the next run sees these rows again.
                Err(error) => {
                    eprintln!("{error}");
                    outcome = ExitCode::FAILURE;
                }
            },
        }
        state.save(state_file)?;
    }
    Ok(outcome)
}

/// Returns the table at the version that was profiled, since it may have moved on after the sync.
async fn profile(catalog: &Connection, name: &TableName, state: &SyncState) -> Result<Description> {
    let table = catalog.table(name.clone()).await?;
    let rows = unseen_rows(&table, name, state).await?;
    let version = rows.version;
    let profile = Profile::of(rows).execute().await?;
    println!("{} rows up to version {version}\n{}", profile.rows, profile.columns);
    table.pinned(version).describe().await
}

async fn unseen_rows(table: &Table, name: &TableName, state: &SyncState) -> Result<Scanned> {
    use ErrorKind::{Replaced, Unsupported, VersionUnavailable};
    if let Some(point) = state.resume_point(name) {
        match table.resume(&point).accept_rewritten(true).execute().await {
            // The table or its schema was replaced, or the log no longer reaches back.
            Err(error) if matches!(error.kind(), Replaced | Unsupported | VersionUnavailable) => {
                eprintln!("{error}\nprofiling all of {name}");
            }
            increment => return increment,
        }
    }
    table.scan().execute().await
}
