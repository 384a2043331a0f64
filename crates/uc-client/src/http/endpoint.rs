//! The catalog's address.

use url::{Host, Url};

use crate::{Error, Result};

const API_PATH: &str = "/api/2.1/unity-catalog";

/// A server's root, which keeps any prefix that a gateway puts before the API's path.
#[derive(Clone)]
pub(crate) struct Endpoint {
    root: Url,
    workspace_id: Option<String>,
}

impl Endpoint {
    /// Errors do not quote `text`: it may hold a password, or be a token pasted in the wrong place.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let scheme = if text.contains("://") { "" } else { "https://" };
        let mut root = Url::parse(&format!("{scheme}{text}"))
            .map_err(|error| Error::config(format!("the server's URL is not valid: {error}")))?;
        if !matches!(root.scheme(), "http" | "https") {
            return Err(Error::config("the server's URL must start with https:// or http://"));
        }
        if !root.username().is_empty() || root.password().is_some() {
            return Err(Error::config(
                "the server's URL cannot hold a user or password; give a token instead",
            ));
        }
        let workspace_id =
            root.query_pairs().find(|(key, _)| key == "o").map(|(_, id)| id.into_owned());
        let prefix = root.path().trim_end_matches('/').trim_end_matches(API_PATH).to_owned();
        root.set_path(&prefix);
        root.set_query(None);
        root.set_fragment(None);
        Ok(Self { root, workspace_id })
    }

    pub fn root(&self) -> &Url {
        &self.root
    }

    pub fn workspace_id(&self) -> Option<&str> {
        self.workspace_id.as_deref()
    }

    /// The URL of an encoded path: under the server's root if it starts with a slash, and under
    /// the catalog API otherwise.
    pub fn url(&self, path: &str) -> Url {
        let prefix = self.root.path().trim_end_matches('/');
        let mut url = self.root.clone();
        if path.starts_with('/') {
            url.set_path(&format!("{prefix}{path}"));
        } else {
            url.set_path(&format!("{prefix}{API_PATH}/{path}"));
        }
        url
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

/// Refuses an address at which a credential would cross the network in the clear.
pub(crate) fn require_tls(url: &Url, allow_http: bool) -> Result<()> {
    if url.scheme() == "https" || is_loopback(url) || allow_http {
        return Ok(());
    }
    Err(Error::config(format!(
        "credentials are not sent to {} without TLS; use https://, or turn on allow_http if the network is trusted",
        url.origin().ascii_serialization()
    )))
}
