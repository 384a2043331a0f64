//! The flags and the report of every command that commits.

use anyhow::Result;
use clap::Args;
use itertools::Itertools;
use uc_facade::{Address, Report};

use crate::Context;
use crate::output::{counted, label, size};

#[derive(Args)]
pub struct CommitFlags {
    /// With --app-version, makes a repeat a no-op
    #[arg(long, value_name = "ID", requires = "app_version")]
    pub app_id: Option<String>,
    /// Do nothing if the application has committed this version, or a later one
    #[arg(long, value_name = "N", requires = "app_id", allow_negative_numbers = true)]
    pub app_version: Option<i64>,
    /// Free text for the history
    #[arg(long, value_name = "TEXT")]
    pub user_metadata: Option<String>,
}

/// Passes [`CommitFlags`] to any of the library's builders, which share setters but no trait.
macro_rules! with_commit_flags {
    ($builder:expr, $flags:expr) => {
        $builder
            .with_each($flags.app_id.zip($flags.app_version), |b, (id, n)| b.app_version(id, n))
            .with_each($flags.user_metadata, |builder, text| builder.user_metadata(text))
    };
}
pub(super) use with_commit_flags;

/// Prints what a commit did.
pub fn print(context: &Context, table: &Address, report: &Report) -> Result<()> {
    let (table, version) = (label(table), report.version);
    let applications = report.app_versions.iter();
    let applications = applications
        .map(|(id, version)| format!("{id:?} has committed version {version}"))
        .join(", ");
    if !report.committed {
        let reason = match applications.is_empty() {
            true => String::new(),
            false => format!(", as the application {applications} already"),
        };
        return context
            .report(report, format!("{table}: nothing to do{reason}; still at version {version}"));
    }
    let added = format!("added ({})", size(report.bytes_added));
    let counts = [
        (report.rows_inserted, "row", "inserted"),
        (report.rows_updated, "row", "updated"),
        (report.rows_deleted, "row", "deleted"),
        (report.files_added, "file", &added),
        (report.files_removed, "file", "removed"),
        (report.deletion_vectors_added, "deletion vector", "written"),
    ];
    let counts = counts
        .into_iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, noun, verb)| format!(", {} {verb}", counted(count, noun)))
        .join("");
    let kept = match applications.is_empty() {
        true => String::new(),
        false => format!(
            "\nThe table keeps its application versions ({applications}); a write needs a higher --app-version to run again"
        ),
    };
    context.report_change(report, format!("{table}: version {version}{counts}{kept}"))
}
