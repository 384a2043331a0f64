//! One request and its reply, read whole and within limits.

use std::time::{Duration, SystemTime};

use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use url::Url;

use crate::limits::MAX_REPLY_BYTES;
use crate::{Error, Network, Result, RetryPolicy, wire};

pub(crate) struct Transport {
    pub network: Network,
    pub retry: RetryPolicy,
    pub agent: HeaderValue,
}

pub(crate) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// Why there is no reply.
pub(crate) enum Fault {
    /// No connection was made, so the server saw nothing.
    NotSent(String),
    /// As `NotSent`, but trying again will not help.
    Untrusted(String),
    /// The server may have acted on the request.
    Lost(String),
    TooLarge,
}

impl Transport {
    pub async fn request(&self, method: Method, url: Url) -> Result<RequestBuilder> {
        let http = self.network.http((&self.retry).into()).await?;
        Ok(http
            .request(method, url)
            .timeout(self.retry.request_timeout)
            .header(header::USER_AGENT, self.agent.clone())
            // The open-source server's SCIM routes fail with a 500 if only JSON is acceptable.
            .header(header::ACCEPT, "application/json, */*"))
    }

    pub async fn exchange(&self, request: RequestBuilder) -> Result<Reply, Fault> {
        let exchanged = self.network.run(exchange(request)).await;
        exchanged.unwrap_or_else(|stopped| Err(Fault::Lost(stopped.to_string())))
    }
}

async fn exchange(request: RequestBuilder) -> Result<Reply, Fault> {
    let mut response = request.send().await?;
    if response.content_length().is_some_and(|length| length > MAX_REPLY_BYTES as u64) {
        return Err(Fault::TooLarge);
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > MAX_REPLY_BYTES {
            return Err(Fault::TooLarge);
        }
        body.extend_from_slice(&chunk);
    }
    let headers = std::mem::take(response.headers_mut());
    Ok(Reply { status: response.status(), headers, body })
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let cause = if error.is_timeout() {
            "the request timed out".to_owned()
        } else {
            root_cause(&error)
        };
        if !error.is_connect() {
            Self::Lost(cause)
        } else if cause.contains("certificate") {
            Self::Untrusted(cause)
        } else {
            Self::NotSent(cause)
        }
    }
}

impl Fault {
    pub fn may_have_arrived(&self) -> bool {
        matches!(self, Self::Lost(_) | Self::TooLarge)
    }

    pub fn may_pass(&self) -> bool {
        matches!(self, Self::NotSent(_) | Self::Lost(_))
    }

    pub fn cause(&self) -> String {
        match self {
            Self::NotSent(cause) | Self::Untrusted(cause) | Self::Lost(cause) => cause.clone(),
            Self::TooLarge => {
                format!("the reply is larger than the limit of {} MiB", MAX_REPLY_BYTES >> 20)
            }
        }
    }

    pub fn into_error(self, object: &str, url: &Url) -> Error {
        let remedy = match self {
            Self::TooLarge => return Error::bad_reply(object, self.cause()),
            Self::NotSent(_) => "check the URL, the network and any proxy",
            Self::Untrusted(_) => {
                "check the URL, and if a private CA signed the certificate, add its CA file"
            }
            Self::Lost(_) => "try again, or allow a longer request time-out",
        };
        Error::Unreachable {
            object: object.to_owned(),
            host: url.origin().ascii_serialization(),
            cause: self.cause(),
            remedy,
        }
    }
}

impl Reply {
    /// The body as JSON, or else what is wrong with it.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, String> {
        self.refuse_web_page()?;
        serde_json::from_slice(&self.body).map_err(|error| wire::describe(&error))
    }

    pub fn refuse_web_page(&self) -> Result<(), String> {
        if self.is_web_page() {
            return Err("it is a web page, not JSON; check the URL, and whether a proxy or a login page is in the way".to_owned());
        }
        Ok(())
    }

    pub fn is_web_page(&self) -> bool {
        self.body.trim_ascii_start().starts_with(b"<")
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// `Retry-After`, which is either seconds or a date.
    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?.trim();
        if let Ok(seconds) = value.parse() {
            return Duration::try_from_secs_f64(seconds).ok();
        }
        let date = chrono::DateTime::parse_from_rfc2822(value).ok()?;
        SystemTime::from(date).duration_since(SystemTime::now()).ok()
    }

    /// Whether the status says that the server, and not the request, is at fault.
    pub fn is_server_fault(&self) -> bool {
        self.status == StatusCode::REQUEST_TIMEOUT
            || (self.status.is_server_error() && self.status != StatusCode::NOT_IMPLEMENTED)
    }
}

/// The innermost error, which is the one that says what happened.
pub(super) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
