//! The client and its builder. Its calls are in the modules of the APIs that they belong to.

use std::fmt;
use std::sync::Arc;

use reqwest::header::{self, HeaderMap, HeaderValue};
use url::Url;

use crate::auth::Signer;
use crate::catalog::ServerFacts;
use crate::credentials::CredentialCache;
use crate::http::{Endpoint, Transport, is_loopback};
use crate::{Auth, Error, Network, Result, RetryPolicy, USER_AGENT};

/// A connection to one catalog as one principal.
///
/// Clones are cheap and share tokens and credentials. Separately built clients share neither, so
/// one process can serve many tenants.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub endpoint: Endpoint,
    pub transport: Transport,
    pub signer: Signer,
    pub headers: HeaderMap,
    pub credentials: CredentialCache,
    pub facts: ServerFacts,
}

impl Client {
    /// Starts a client for a workspace or server, such as `https://example.cloud.databricks.com`
    /// or `http://localhost:8080`. A bare host name means HTTPS.
    pub fn builder(url: impl Into<String>) -> ClientBuilder {
        ClientBuilder {
            url: url.into(),
            auth: Auth::none(),
            network: None,
            retry: RetryPolicy::default(),
            products: Vec::new(),
            workspace_id: None,
            allow_http: false,
        }
    }

    /// The server's URL, without the API's path.
    pub fn url(&self) -> &Url {
        self.0.endpoint.root()
    }

    /// Whether the catalog runs on this machine, judged by its URL alone.
    pub fn is_loopback(&self) -> bool {
        is_loopback(self.url())
    }

    /// The network setting that catalog, sign-in and storage share.
    pub fn network(&self) -> &Network {
        &self.0.transport.network
    }

    /// The retry policy that catalog, sign-in and storage share.
    pub fn retry_policy(&self) -> &RetryPolicy {
        &self.0.transport.retry
    }

    /// Obtains a token now instead of at the first call, to tell a failure to sign in from a
    /// failure of the catalog. A fixed token is not checked.
    pub async fn sign_in(&self) -> Result<()> {
        self.0.signer.bearer(&self.0.transport).await.map(drop)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("url", &self.url().as_str()).finish_non_exhaustive()
    }
}

/// The settings of a [`Client`].
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    url: String,
    auth: Auth,
    network: Option<Network>,
    retry: RetryPolicy,
    products: Vec<String>,
    workspace_id: Option<String>,
    allow_http: bool,
}

impl ClientBuilder {
    /// How to sign in. By default no token is sent.
    pub fn auth(mut self, auth: Auth) -> Self {
        self.auth = auth;
        self
    }

    /// Certificates, proxy and runtime. The default is [`Network::new`].
    pub fn network(mut self, network: Network) -> Self {
        self.network = Some(network);
        self
    }

    /// Retries and time-outs.
    pub fn retry(mut self, retry: RetryPolicy) -> Self {
        self.retry = retry;
        self
    }

    /// Adds an application's own `name/version` to the User-Agent, after ours.
    pub fn user_agent(mut self, product: impl Into<String>) -> Self {
        self.products.push(product.into());
        self
    }

    /// Names the workspace on a host that serves several. `?o=` in the URL does the same.
    pub fn workspace_id(mut self, id: impl Into<String>) -> Self {
        self.workspace_id = Some(id.into());
        self
    }

    /// Lets tokens and client secrets travel without TLS to a host that is not loopback.
    pub fn allow_http(mut self, allow: bool) -> Self {
        self.allow_http = allow;
        self
    }

    /// Checks the settings. Nothing is sent until the first call.
    pub fn build(self) -> Result<Client> {
        let endpoint = Endpoint::parse(&self.url)?;
        let mut headers = HeaderMap::new();
        let agent = [&[USER_AGENT.to_owned()], self.products.as_slice()].concat().join(" ");
        let agent = header_value("User-Agent", &agent)?;
        headers.insert(header::USER_AGENT, agent.clone());
        if let Some(id) = self.workspace_id.as_deref().or(endpoint.workspace_id()) {
            headers.insert("x-databricks-workspace-id", header_value("workspace id", id)?);
        }
        Ok(Client(Arc::new(Shared {
            signer: Signer::new(self.auth, &endpoint, self.allow_http)?,
            transport: Transport {
                network: self.network.unwrap_or_default(),
                retry: self.retry,
                agent,
            },
            endpoint,
            headers,
            credentials: CredentialCache::default(),
            facts: ServerFacts::default(),
        })))
    }
}

impl fmt::Debug for ClientBuilder {
    /// Leaves out the URL, which is unchecked and so may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder")
            .field("auth", &self.auth)
            .field("network", &self.network)
            .field("retry", &self.retry)
            .finish_non_exhaustive()
    }
}

fn header_value(what: &str, text: &str) -> Result<HeaderValue> {
    HeaderValue::from_str(text)
        .map_err(|_| Error::config(format!("the {what} {text:?} cannot be sent in an HTTP header")))
}
