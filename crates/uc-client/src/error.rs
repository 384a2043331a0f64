//! Errors, sorted by what the caller does next.

use std::fmt;
use std::sync::Arc;

use crate::NoDirectAccess;

/// The result of any call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error, as a [`TokenSource`](crate::TokenSource) returns it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a call failed. `object` is what the call was about, such as `table main.sales.orders`.
///
/// A change that fails with any variant but [`Error::OutcomeUnknown`] was not made. No variant
/// holds a token or a key. Messages are complete without their sources.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are the same throughout, and described above")]
pub enum Error {
    /// The text is not a name that Unity Catalog allows.
    #[error("{name:?} is not a valid name: {reason}")]
    InvalidName { name: String, reason: &'static str },

    /// The JSON is not a Delta schema, or lacks a partition column.
    #[error("the schema cannot be sent to the catalog: {reason}")]
    InvalidSchema { reason: String },

    /// A setting is missing or wrong.
    #[error("{message}")]
    Config { message: String },

    /// The catalog says that the object, or the parent that `missing` tells, does not exist.
    #[error(
        "{object}: no such {missing}; check the name, and that you are allowed to see it ({reply})"
    )]
    NotFound { object: String, missing: ObjectKind, reply: Box<Refusal> },

    /// The name is taken.
    #[error("{object} already exists; use it, drop it or choose another name ({reply})")]
    AlreadyExists { object: String, reply: Box<Refusal> },

    /// A catalog or schema cannot be dropped while it holds anything.
    #[error("{object} is not empty; drop what it holds first, or force the drop ({reply})")]
    NotEmpty { object: String, reply: Box<Refusal> },

    /// No token could be obtained.
    #[error("cannot sign in with {method}: {reason}")]
    SignIn {
        method: &'static str,
        reason: String,
        source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    },

    /// The catalog wants a token, or refuses ours even when fresh.
    #[error(
        "{object}: the catalog did not accept the sign-in; give a token that has not expired and belongs to this workspace ({reply})"
    )]
    Unauthenticated { object: String, reply: Box<Refusal> },

    /// The caller lacks a grant.
    #[error("{object}: access is denied; ask its owner for {needs} ({reply})")]
    Denied { object: String, needs: &'static str, reply: Box<Refusal> },

    /// The metastore vends no credentials to engines outside Databricks.
    #[error(
        "{object}: external data access is off; ask a metastore admin to turn on \"External data access\" (external_access_enabled) for the metastore ({reply})"
    )]
    ExternalAccessDisabled { object: String, reply: Box<Refusal> },

    /// The caller lacks `EXTERNAL USE SCHEMA`.
    #[error(
        "{object}: EXTERNAL USE SCHEMA is missing; ask the catalog's owner to grant it on the schema, since neither ownership nor ALL PRIVILEGES includes it ({reply})"
    )]
    MissingExternalUseSchema { object: String, reply: Box<Refusal> },

    /// The caller lacks `EXTERNAL USE LOCATION`.
    #[error(
        "{object}: EXTERNAL USE LOCATION is missing; ask the external location's owner to grant it, since neither ownership nor ALL PRIVILEGES includes it ({reply})"
    )]
    MissingExternalUseLocation { object: String, reply: Box<Refusal> },

    /// Databricks does not know our User-Agent as a writer of managed tables.
    #[error(
        "{object}: Databricks lets only the products that it has registered write managed tables; ask Databricks to register this User-Agent, or write to an external table ({reply})"
    )]
    UnregisteredWriter { object: String, reply: Box<Refusal> },

    /// The table's files are closed to other engines, whatever the caller's grants.
    #[error("{object}: {reason}")]
    NoDirectAccess { object: String, reason: NoDirectAccess },

    /// The server was still throttling when the retries ran out.
    #[error(
        "{object}: the server is limiting our requests; try later, with fewer at once, or allow more retries ({reply})"
    )]
    Throttled { object: String, reply: Box<Refusal> },

    /// No reply came, and the retries ran out.
    #[error("{object}: cannot reach {host}: {cause}; {remedy}")]
    Unreachable { object: String, host: String, cause: String, remedy: &'static str },

    /// The server kept failing until the retries ran out.
    #[error("{object}: the server is failing; try again later ({reply})")]
    Unavailable { object: String, reply: Box<Refusal> },

    /// The server does not offer the call, or not for this table.
    #[error(
        "{object}: the server does not offer this call; check the catalog's URL and the server's version ({reply})"
    )]
    Unsupported { object: String, reply: Box<Refusal> },

    /// The catalog found fault with the request, and says why.
    #[error("{object}: the catalog rejected the request ({reply})")]
    Rejected { object: String, reply: Box<Refusal> },

    /// The reply is not one that a catalog gives: a web page, a redirect, or past a limit.
    #[error("{object}: the reply cannot be used: {reason}")]
    BadReply { object: String, reason: String },

    /// Another commit has the version. If this proposal was sent before, that commit may be ours.
    #[error(
        "{object}: another commit took this version; reload the table and commit the next one ({reply})"
    )]
    CommitVersionConflict { object: String, reply: Box<Refusal> },

    /// The table's id or etag is not the one asserted, or the server could not lock the table.
    #[error(
        "{object}: the table changed or was replaced meanwhile; reload it and try again ({reply})"
    )]
    RequirementConflict { object: String, reply: Box<Refusal> },

    /// The catalog holds as many unpublished commits as it will. Waiting does not help.
    #[error(
        "{object}: too many commits await publishing; publish them, report that and commit again ({reply})"
    )]
    BacklogFull { object: String, reply: Box<Refusal> },

    /// A change was sent, and may or may not have been made.
    #[error(
        "{object}: the change may or may not have been made; look before repeating it ({cause})"
    )]
    OutcomeUnknown { object: String, cause: String },
}

impl Error {
    /// Whether the same call may well succeed later, and is safe to repeat.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Throttled { .. } | Self::Unreachable { .. } | Self::Unavailable { .. })
    }

    /// What the server said, if this error is its answer.
    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::NotFound { reply, .. }
            | Self::AlreadyExists { reply, .. }
            | Self::NotEmpty { reply, .. }
            | Self::Unauthenticated { reply, .. }
            | Self::Denied { reply, .. }
            | Self::ExternalAccessDisabled { reply, .. }
            | Self::MissingExternalUseSchema { reply, .. }
            | Self::MissingExternalUseLocation { reply, .. }
            | Self::UnregisteredWriter { reply, .. }
            | Self::Throttled { reply, .. }
            | Self::Unavailable { reply, .. }
            | Self::Unsupported { reply, .. }
            | Self::Rejected { reply, .. }
            | Self::CommitVersionConflict { reply, .. }
            | Self::RequirementConflict { reply, .. }
            | Self::BacklogFull { reply, .. } => Some(reply),
            _ => None,
        }
    }

    pub(crate) fn config(message: impl Into<String>) -> Self {
        let message = message.into();
        Self::Config { message }
    }

    pub(crate) fn bad_reply(object: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::BadReply { object: object.into(), reason: reason.into() }
    }

    pub(crate) fn sign_in(method: &'static str, reason: impl Into<String>) -> Self {
        Self::SignIn { method, reason: reason.into(), source: None }
    }
}

/// A server's own account of a failure, shortened and cleared of our credentials.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// The HTTP status.
    pub status: u16,
    /// The classic API's `error_code` or the Delta API's `type`; empty if the reply has neither.
    pub code: String,
    /// The precise causes that Databricks adds in `details`.
    pub reasons: Vec<String>,
    /// The server's message, which may be empty.
    pub message: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HTTP {}", self.status)?;
        if !self.code.is_empty() {
            write!(f, " {}", self.code)?;
        }
        if !self.message.is_empty() {
            write!(f, ": {}", self.message)?;
        }
        Ok(())
    }
}

/// What a catalog reported as missing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ObjectKind {
    /// A catalog.
    Catalog,
    /// A schema. The Delta API says this for a missing catalog too.
    Schema,
    /// A table.
    Table,
    /// Anything else, such as an external location.
    Other,
}

impl fmt::Display for ObjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Catalog => "catalog",
            Self::Schema => "schema",
            Self::Table => "table",
            Self::Other => "object",
        })
    }
}
