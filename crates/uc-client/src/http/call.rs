//! A call to the catalog: sign the request, send it, and decide whether to send it again.

use std::time::Duration;

use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::transport::Fault;
use super::{Backoff, Reply, refusal};
use crate::auth::Bearer;
use crate::{Client, Error, ObjectKind, Result, RetryPolicy, SchemaName, Secret, TableName};

/// What a request does, which settles when it may be repeated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Nothing, or nothing that a repeat would harm.
    Repeatable,
    /// Creates or drops. Repeated only when the server turned it away, a 503 included.
    Change,
    /// Updates a table. Repeated only when it certainly took no effect.
    Commit,
}

/// What a call is about, for its errors.
#[derive(Clone)]
pub(crate) struct Subject {
    pub kind: ObjectKind,
    pub label: String,
}

impl Subject {
    pub fn catalog(name: &str) -> Self {
        Self { kind: ObjectKind::Catalog, label: format!("catalog {name}") }
    }

    pub fn schema(name: &SchemaName) -> Self {
        Self { kind: ObjectKind::Schema, label: format!("schema {name}") }
    }

    pub fn table(name: &TableName) -> Self {
        Self { kind: ObjectKind::Table, label: format!("table {name}") }
    }

    pub fn other(label: impl Into<String>) -> Self {
        Self { kind: ObjectKind::Other, label: label.into() }
    }
}

#[derive(Clone)]
pub(crate) struct Call {
    client: Client,
    method: Method,
    url: Url,
    body: Option<Value>,
    retries: bool,
    pub(super) effect: Effect,
    pub(super) needs: &'static str,
    pub subject: Subject,
}

/// One try that failed.
struct Failure {
    error: Error,
    may_have_applied: bool,
    may_repeat: bool,
    retry_after: Option<Duration>,
}

impl Client {
    pub(crate) fn get(&self, path: &str, subject: Subject) -> Call {
        self.call(Method::GET, path, subject, Effect::Repeatable)
    }

    pub(crate) fn post(&self, path: &str, subject: Subject, body: Value) -> Call {
        Call { body: Some(body), ..self.call(Method::POST, path, subject, Effect::Change) }
    }

    pub(crate) fn delete(&self, path: &str, subject: Subject) -> Call {
        self.call(Method::DELETE, path, subject, Effect::Change).needs("ownership or MANAGE")
    }

    fn call(&self, method: Method, path: &str, subject: Subject, effect: Effect) -> Call {
        let needs = match subject.kind {
            ObjectKind::Catalog => "USE CATALOG",
            ObjectKind::Schema => "USE CATALOG and USE SCHEMA",
            ObjectKind::Table => "USE CATALOG, USE SCHEMA and SELECT",
            ObjectKind::Other => "access",
        };
        let url = self.0.endpoint.url(path);
        Call {
            client: self.clone(),
            method,
            url,
            body: None,
            retries: true,
            effect,
            needs,
            subject,
        }
    }
}

impl Call {
    pub fn query(mut self, key: &str, value: &str) -> Self {
        self.url.query_pairs_mut().append_pair(key, value);
        self
    }

    pub fn effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    /// Names the grants to ask for if the call is denied.
    pub fn needs(self, needs: &'static str) -> Self {
        Self { needs, ..self }
    }

    /// For a question whose answer is not worth waiting for.
    pub fn without_retries(self) -> Self {
        Self { retries: false, ..self }
    }

    /// Makes the call and decodes its reply.
    pub async fn json<T: DeserializeOwned>(&self) -> Result<T> {
        self.send().await?.json().map_err(|reason| self.unusable(reason))
    }

    /// Makes a call whose reply says nothing, and on the open-source server is not JSON.
    pub async fn done(&self) -> Result<()> {
        self.send().await?.refuse_web_page().map_err(|reason| self.unusable(reason))
    }

    /// The error for a success that cannot be read, which may or may not have come from the catalog.
    pub fn unusable(&self, reason: String) -> Error {
        match self.effect {
            Effect::Repeatable => Error::bad_reply(&self.subject.label, reason),
            _ => self.unknown(format!("the reply cannot be used: {reason}")),
        }
    }

    async fn send(&self) -> Result<Reply> {
        let transport = &self.client.0.transport;
        let mut backoff =
            Backoff::new(&if self.retries { transport.retry.clone() } else { RetryPolicy::none() });
        let mut may_renew = true;
        // Once a try may have taken effect, a later "already exists" could be our own doing.
        let mut doubt = None;
        loop {
            let failure = match self.try_signed(&mut may_renew).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            if failure.may_have_applied && self.effect != Effect::Repeatable {
                doubt = Some(cause(&failure.error));
            }
            let throttled = matches!(failure.error, Error::Throttled { .. });
            let wait = failure.may_repeat.then(|| backoff.next(throttled, failure.retry_after));
            if let Some(wait) = wait.flatten() {
                tracing::info!(error = %failure.error, ?wait, "retrying");
                if transport.network.sleep(wait).await.is_ok() {
                    continue;
                }
            }
            return Err(doubt.map_or(failure.error, |cause| self.unknown(cause)));
        }
    }

    /// One try, and a second with a fresh token if the catalog refused the first.
    async fn try_signed(&self, may_renew: &mut bool) -> Result<Reply, Failure> {
        let shared = &self.client.0;
        loop {
            let bearer = shared.signer.bearer(&shared.transport).await?;
            let reply = self.try_once(bearer.as_deref()).await?;
            if reply.status.is_success() {
                return Ok(reply);
            }
            let secrets = bearer.as_deref().map(Bearer::secrets).unwrap_or_default();
            let failure = self.refused(&reply, secrets);
            let renew = matches!(failure.error, Error::Unauthenticated { .. })
                && std::mem::take(may_renew)
                && bearer.is_some_and(|bearer| shared.signer.discard(&bearer));
            if !renew {
                return Err(failure);
            }
        }
    }

    async fn try_once(&self, bearer: Option<&Bearer>) -> Result<Reply, Failure> {
        let shared = &self.client.0;
        let mut request = shared.transport.request(self.method.clone(), self.url.clone()).await?;
        request = request.headers(shared.headers.clone());
        if let Some(bearer) = bearer {
            request = request.headers(bearer.headers().clone());
        }
        if let Some(body) = &self.body {
            request = request.json(body);
        }
        let reply =
            shared.transport.exchange(request).await.map_err(|fault| self.faulted(fault))?;
        tracing::debug!(method = %self.method, path = self.url.path(), status = reply.status.as_u16(), "catalog call");
        Ok(reply)
    }

    fn faulted(&self, fault: Fault) -> Failure {
        let may_have_applied = fault.may_have_arrived();
        Failure {
            may_have_applied,
            may_repeat: fault.may_pass()
                && (self.effect == Effect::Repeatable || !may_have_applied),
            retry_after: None,
            error: fault.into_error(&self.subject.label, &self.url),
        }
    }

    fn refused(&self, reply: &Reply, secrets: &[Secret]) -> Failure {
        let error = refusal::classify(self, reply, secrets);
        let may_have_applied = matches!(error, Error::Unavailable { .. });
        let may_repeat = match self.effect {
            _ if matches!(error, Error::Throttled { .. }) => true,
            Effect::Repeatable => may_have_applied,
            Effect::Change => reply.status == StatusCode::SERVICE_UNAVAILABLE,
            Effect::Commit => false,
        };
        Failure { error, may_have_applied, may_repeat, retry_after: reply.retry_after() }
    }

    fn unknown(&self, cause: String) -> Error {
        Error::OutcomeUnknown { object: self.subject.label.clone(), cause }
    }
}

/// A failure before anything was sent to the catalog. Sign-in has done its own retrying.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, may_have_applied: false, may_repeat: false, retry_after: None }
    }
}

/// What happened, without the advice to try again.
fn cause(error: &Error) -> String {
    match error {
        Error::Unreachable { cause, .. } | Error::BadReply { reason: cause, .. } => cause.clone(),
        Error::Unavailable { reply, .. } => reply.to_string(),
        other => other.to_string(),
    }
}
