//! Finding the step at which a connection fails.

use std::fmt;

use delta_ops::{Error, ErrorKind, Log, Result};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use crate::sync::cause;
use crate::{Address, Catalog, Connection, Namespace, TableEntry};

/// How many schemas are searched for a table to try.
const SCHEMAS_TO_SEARCH: usize = 20;

/// A connection check that has not run yet. It only reads.
#[derive(Debug, Clone)]
#[must_use = "nothing happens until `execute` is awaited"]
pub struct ConnectionCheck {
    connection: Connection,
    table: Option<Address>,
    within: Option<Namespace>,
}

/// One of the things that have to work before a table can be read, in their order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    /// The catalog's host answers.
    Host,
    /// It accepts the credential.
    SignIn,
    /// It shows a table.
    Catalog,
    /// It gives credentials for the table's files.
    Vending,
    /// The table's log can be read with them.
    Storage,
}

/// How a step went.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StepStatus {
    /// It works.
    Passed,
    /// It does not.
    Failed,
    /// It was not tried.
    Skipped,
}

/// How one step went, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StepReport {
    /// The step.
    pub step: Step,
    /// How it went.
    pub status: StepStatus,
    /// What was seen. For a failure, the cause and the remedy.
    pub detail: String,
}

/// What a connection check found.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct CheckReport {
    /// All five steps, in order.
    pub steps: Vec<StepReport>,
    /// The step that failed, if one did. An error from the catalog has a [`uc_client::Error`] as
    /// its source.
    #[serde(skip)]
    pub failure: Option<(Step, Error)>,
}

type Tried<T = ()> = std::result::Result<T, (Step, Error)>;

impl Connection {
    /// Tries each step from reaching the host to reading a table's log.
    pub fn check(&self) -> ConnectionCheck {
        ConnectionCheck { connection: self.clone(), table: None, within: None }
    }
}

impl ConnectionCheck {
    /// Runs the steps until one fails. The failure is part of the report.
    pub async fn execute(self) -> CheckReport {
        let mut report = CheckReport::default();
        let (tried, why_skipped) = match &self.table {
            Some(path @ Address::Location(_)) => {
                (self.try_path(path, &mut report).await, "a path needs no catalog")
            }
            _ => match self.try_catalog(&mut report).await {
                Ok(()) => (Ok(()), "no table was found to try; name one"),
                failed => (failed, "another step failed"),
            },
        };
        report.finish(tried.err(), why_skipped)
    }

    /// Tries this table, and not the first that the listings show.
    pub fn table(mut self, table: impl Into<Address>) -> Self {
        self.table = Some(table.into());
        self
    }

    /// Looks for a table to try in this catalog or schema only.
    pub fn within(mut self, namespace: impl Into<Namespace>) -> Self {
        self.within = Some(namespace.into());
        self
    }

    async fn try_path(&self, path: &Address, report: &mut CheckReport) -> Tried {
        let table = self.connection.table(path.clone()).await;
        try_storage(table.map_err(|error| (Step::Storage, error))?.log(), report).await
    }

    async fn try_catalog(&self, report: &mut CheckReport) -> Tried {
        let catalog = self.connection.catalog().map_err(|error| blame(Step::Host, error))?;
        let found = self.find_table(catalog).await.map_err(|error| blame(Step::Catalog, error));
        report.note_contact(found.as_ref().err());
        let Some(entry) = found? else {
            report.pass(Step::Catalog, "its listings can be read");
            return Ok(());
        };
        report.pass(Step::Catalog, format!("it shows {}", entry.name));
        // The connection may remember a store, and so not ask again.
        let log = catalog.open(&entry).await.map_err(|error| blame(Step::Vending, error))?;
        report.pass(Step::Vending, format!("it gives access to the files of {}", entry.name));
        try_storage(&log, report).await.map_err(with_remedy_for_vended_storage)
    }

    async fn find_table(&self, catalog: &dyn Catalog) -> Result<Option<TableEntry>> {
        if let Some(Address::Name(name)) = &self.table {
            return catalog.entry(name).await.map(Some);
        }
        let namespaces = match self.within.clone() {
            Some(namespace) => stream::iter([Ok(namespace)]).boxed(),
            None => catalog.catalogs().map_ok(Namespace::Catalog).boxed(),
        };
        let schemas =
            namespaces.map_ok(|namespace| namespace.schemas(catalog)).try_flatten().boxed();
        let entries = schemas.take(SCHEMAS_TO_SEARCH).map_ok(|schema| catalog.tables(&schema));
        let mut entries = entries.try_flatten().boxed();
        // A catalog can be visible and yet closed, which matters only if none is open.
        let mut denied = None;
        while let Some(entry) = entries.next().await {
            match entry {
                Ok(entry) if entry.unreadable.is_some() => {}
                Err(error) if error.kind() == ErrorKind::Denied => denied = denied.or(Some(error)),
                entry => return entry.map(Some),
            }
        }
        denied.map_or(Ok(None), Err)
    }
}

async fn try_storage(log: &Log, report: &mut CheckReport) -> Tried {
    let snapshot = log.latest().await.map_err(|error| match cause::<uc_client::Error>(&error) {
        // The catalog holds the latest commits of a managed table.
        Some(_) => blame(Step::Catalog, error),
        None => (Step::Storage, error),
    })?;
    report.pass(Step::Storage, format!("read version {} at {}", snapshot.version(), log.storage()));
    Ok(())
}

/// The storage's own errors send the user to credentials that, here, are not theirs to set.
fn with_remedy_for_vended_storage((step, error): (Step, Error)) -> (Step, Error) {
    if step != Step::Storage || !matches!(error.kind(), ErrorKind::Denied | ErrorKind::Unavailable)
    {
        return (step, error);
    }
    let message = format!(
        "{error}. The catalog gave credentials, so check that the storage's firewall admits this machine, \
         that the `region` and `endpoint` options are right, and that the catalog's storage credential covers the location"
    );
    (step, Error::new(error.kind(), message).caused_by(error))
}

/// The step that is at fault for an error that was met during `step`.
fn blame(step: Step, error: Error) -> (Step, Error) {
    use uc_client::Error::{BadReply, Unreachable};
    let step = match cause::<uc_client::Error>(&error) {
        _ if error.kind() == ErrorKind::Unauthenticated => Step::SignIn,
        Some(Unreachable { .. }) => Step::Host,
        // What answers with a web page or a redirect is not a catalog.
        Some(BadReply { .. }) if step == Step::Catalog => Step::Host,
        _ => step,
    };
    (step, error)
}

impl CheckReport {
    /// Passes the host and the sign-in, as far as the outcome of the first requests proves them.
    fn note_contact(&mut self, failure: Option<&(Step, Error)>) {
        let from_catalog = failure.and_then(|(_, error)| cause::<uc_client::Error>(error));
        let answer = from_catalog.and_then(uc_client::Error::refusal);
        if from_catalog.is_none() || answer.is_some() {
            self.pass(Step::Host, "the catalog answers");
        }
        if from_catalog.is_none()
            || matches!(
                from_catalog,
                Some(uc_client::Error::Denied { .. } | uc_client::Error::NotFound { .. })
            )
        {
            self.pass(Step::SignIn, "the catalog lets us in");
        }
    }

    fn pass(&mut self, step: Step, detail: impl Into<String>) {
        self.steps.push(StepReport { step, status: StepStatus::Passed, detail: detail.into() });
    }

    fn finish(self, failure: Option<(Step, Error)>, why_skipped: &str) -> Self {
        let report = |step| match (&failure, self.steps.iter().find(|passed| passed.step == step)) {
            (Some((failed, error)), _) if *failed == step => {
                StepReport { step, status: StepStatus::Failed, detail: error.to_string() }
            }
            (_, Some(passed)) => passed.clone(),
            _ => StepReport { step, status: StepStatus::Skipped, detail: why_skipped.to_owned() },
        };
        let steps =
            [Step::Host, Step::SignIn, Step::Catalog, Step::Vending, Step::Storage].map(report);
        Self { steps: steps.into(), failure }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Host => "host",
            Self::SignIn => "sign-in",
            Self::Catalog => "catalog",
            Self::Vending => "vending",
            Self::Storage => "storage",
        })
    }
}

impl fmt::Display for StepStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        })
    }
}
