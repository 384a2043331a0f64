//! Keeps a client's current token.

use std::sync::Arc;
use std::time::SystemTime;

use reqwest::header::{HeaderMap, HeaderValue};

use super::{Auth, Method, Token, oauth};
use crate::http::{Endpoint, Transport, require_tls};
use crate::renewing::{Expires, Renewing};
use crate::{Error, Result, Secret};

pub(crate) struct Signer {
    auth: Auth,
    endpoint: Endpoint,
    current: Renewing<Bearer>,
}

/// The headers that sign a request.
#[derive(Default)]
pub(crate) struct Bearer {
    headers: HeaderMap,
    secrets: Vec<Secret>,
    expires_at: Option<SystemTime>,
}

impl Signer {
    pub fn new(auth: Auth, endpoint: &Endpoint, allow_http: bool) -> Result<Self> {
        if !matches!(auth.0, Method::None) {
            require_tls(endpoint.root(), allow_http)?;
        }
        if let Method::Entra(principal) = &auth.0 {
            require_tls(&principal.token_url()?, allow_http)?;
        }
        Ok(Self { auth, endpoint: endpoint.clone(), current: Renewing::default() })
    }

    pub async fn bearer(&self, transport: &Transport) -> Result<Option<Arc<Bearer>>> {
        if matches!(self.auth.0, Method::None) {
            return Ok(None);
        }
        // Boxed because signing in is rare, and would otherwise swell the future of every call.
        self.current.get(|| Box::pin(self.fetch(transport))).await.map(Some)
    }

    /// Forgets a token that the catalog refused, and says whether a different one can be had.
    pub fn discard(&self, refused: &Arc<Bearer>) -> bool {
        self.current.discard(refused);
        !matches!(self.auth.0, Method::Fixed(_))
    }

    async fn fetch(&self, transport: &Transport) -> Result<Bearer> {
        let method = self.auth.method();
        let mut bearer = Bearer::default();
        let token = match &self.auth.0 {
            Method::None => return Ok(bearer),
            Method::Fixed(token) => Token::new(token.clone()),
            Method::OAuth { client_id, client_secret } => {
                oauth::machine_token(transport, &self.endpoint, client_id, client_secret).await?
            }
            Method::Entra(principal) => {
                if let Some(id) = principal.workspace_resource_id() {
                    let token = principal.management_token(transport).await?;
                    bearer.add_token(
                        method,
                        "x-databricks-azure-sp-management-token",
                        "",
                        token,
                    )?;
                    bearer.add_header(method, "x-databricks-azure-workspace-resource-id", id)?;
                }
                principal.databricks_token(transport).await?
            }
            Method::Cli(cli) => cli.token(transport).await?,
            Method::Source(source) => source.token().await.map_err(|error| Error::SignIn {
                method,
                reason: error.to_string(),
                source: Some(error.into()),
            })?,
        };
        bearer.add_token(method, "authorization", "Bearer ", token)?;
        Ok(bearer)
    }
}

impl Bearer {
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    pub fn secrets(&self) -> &[Secret] {
        &self.secrets
    }

    fn add_token(
        &mut self,
        method: &'static str,
        header: &'static str,
        prefix: &str,
        token: Token,
    ) -> Result<()> {
        // A token read from a file usually ends in a newline.
        let text = token.secret.expose().trim();
        if text.is_empty() {
            return Err(Error::sign_in(method, "the token is empty"));
        }
        self.secrets.push(text.into());
        self.expires_at = self.expires_at.into_iter().chain(token.expires_at).min();
        self.add_header(method, header, &format!("{prefix}{text}"))
    }

    fn add_header(&mut self, method: &'static str, header: &'static str, text: &str) -> Result<()> {
        let mut value = HeaderValue::from_str(text).map_err(|_| {
            Error::sign_in(
                method,
                format!(
                    "the value for the {header} header holds a line break or a control character"
                ),
            )
        })?;
        value.set_sensitive(true);
        self.headers.insert(header, value);
        Ok(())
    }
}

impl Expires for Bearer {
    fn expires_at(&self) -> Option<SystemTime> {
        self.expires_at
    }
}
