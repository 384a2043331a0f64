//! The OAuth client-credentials grant, at a Databricks workspace and at Microsoft Entra.

use std::time::Duration;

use reqwest::header::AUTHORIZATION;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::Token;
use crate::http::{Backoff, Endpoint, Reply, Transport};
use crate::secret::quote;
use crate::{Error, Refusal, Result, Secret, wire};

pub(super) const M2M: &str = "an OAuth service principal";
pub(super) const ENTRA: &str = "an Entra service principal";

/// The application id of Azure Databricks, the same in every tenant.
const DATABRICKS_RESOURCE: &str = "2ff814a6-3304-4ab8-85cb-cd0e6f879c1d";

/// Each value of `ARM_ENVIRONMENT`, with its authority and its management resource.
const CLOUDS: [(&str, &str, &str); 3] = [
    ("public", "https://login.microsoftonline.com", "https://management.core.windows.net/"),
    (
        "usgovernment",
        "https://login.microsoftonline.us",
        "https://management.core.usgovcloudapi.net/",
    ),
    ("china", "https://login.chinacloudapi.cn", "https://management.core.chinacloudapi.cn/"),
];

/// A Microsoft Entra service principal with a client secret.
#[derive(Debug, Clone)]
pub struct EntraPrincipal {
    tenant_id: String,
    client_id: String,
    client_secret: Secret,
    authority: String,
    management_resource: &'static str,
    workspace_resource_id: Option<String>,
}

impl EntraPrincipal {
    /// A principal in Azure's public cloud.
    pub fn new(
        tenant_id: impl Into<String>,
        client_id: impl Into<String>,
        client_secret: impl Into<Secret>,
    ) -> Self {
        let (_, authority, management_resource) = CLOUDS[0];
        Self {
            tenant_id: tenant_id.into(),
            client_id: client_id.into(),
            client_secret: client_secret.into(),
            authority: authority.to_owned(),
            management_resource,
            workspace_resource_id: None,
        }
    }

    /// Signs in to the cloud `public`, `usgovernment` or `china`.
    pub fn with_cloud(self, cloud: &str) -> Result<Self> {
        let (_, authority, management_resource) = CLOUDS
            .into_iter()
            .find(|(name, ..)| name.eq_ignore_ascii_case(cloud))
            .ok_or_else(|| {
                Error::config(format!(
                    "the Azure environment {cloud:?} is not public, usgovernment or china"
                ))
            })?;
        Ok(Self { management_resource, ..self.with_authority(authority) })
    }

    /// Signs in at this URL instead of `https://login.microsoftonline.com`.
    pub fn with_authority(self, url: impl Into<String>) -> Self {
        Self { authority: url.into(), ..self }
    }

    /// Names the workspace's Azure resource, for a principal that has a role on it in Azure but is
    /// not yet a member. Requests then carry a management token too.
    pub fn with_workspace_resource_id(self, id: impl Into<String>) -> Self {
        Self { workspace_resource_id: Some(id.into()), ..self }
    }

    pub(super) fn workspace_resource_id(&self) -> Option<&str> {
        self.workspace_resource_id.as_deref()
    }

    pub(super) fn token_url(&self) -> Result<Url> {
        let tenant = &self.tenant_id;
        let valid = tenant.starts_with(|c: char| c.is_ascii_alphanumeric())
            && tenant.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_'));
        if !valid {
            return Err(Error::config("the Entra tenant must be a tenant id or a domain name"));
        }
        Ok(Endpoint::parse(&self.authority)?.url(&format!("/{tenant}/oauth2/token")))
    }

    pub(super) async fn databricks_token(&self, transport: &Transport) -> Result<Token> {
        self.token(transport, DATABRICKS_RESOURCE).await
    }

    pub(super) async fn management_token(&self, transport: &Transport) -> Result<Token> {
        self.token(transport, self.management_resource).await
    }

    async fn token(&self, transport: &Transport, resource: &str) -> Result<Token> {
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", &self.client_id),
            ("client_secret", self.client_secret.expose()),
            ("resource", resource),
        ];
        let grant = Grant { method: ENTRA, url: self.token_url()?, secret: &self.client_secret };
        grant.request(transport, |request| request.form(&form)).await
    }
}

/// The token URL is fixed rather than discovered, so that no reply can send the secret elsewhere.
pub(super) async fn machine_token(
    transport: &Transport,
    endpoint: &Endpoint,
    client_id: &str,
    secret: &Secret,
) -> Result<Token> {
    let form = [("grant_type", "client_credentials"), ("scope", "all-apis")];
    let grant = Grant { method: M2M, url: endpoint.url("/oidc/v1/token"), secret };
    grant
        .request(transport, |request| {
            request.basic_auth(client_id, Some(secret.expose())).form(&form)
        })
        .await
}

struct Grant<'a> {
    method: &'static str,
    url: Url,
    secret: &'a Secret,
}

#[derive(Deserialize)]
struct Granted {
    access_token: Secret,
    #[serde(default, deserialize_with = "wire::unsigned")]
    expires_in: Option<u64>,
}

impl Grant<'_> {
    /// Asking twice only yields a second token, so every passing fault is retried.
    async fn request(
        &self,
        transport: &Transport,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Token> {
        let mut backoff = Backoff::new(&transport.retry);
        loop {
            let request = fill(transport.request(Method::POST, self.url.clone()).await?);
            let secrets = self.spellings(&request);
            let (error, retry, retry_after) = match transport.exchange(request).await {
                Ok(reply) if reply.status.is_success() => return self.token(&reply),
                Ok(reply) => {
                    let error = self.refused(&reply, &secrets);
                    let retry = error.is_transient();
                    (error, retry, reply.retry_after())
                }
                Err(fault) => {
                    let retry = fault.may_pass();
                    (fault.into_error(&self.object(), &self.url), retry, None)
                }
            };
            match backoff.next(matches!(error, Error::Throttled { .. }), retry_after) {
                Some(wait) if retry => transport.network.sleep(wait).await?,
                _ => return Err(error),
            }
        }
    }

    fn token(&self, reply: &Reply) -> Result<Token> {
        let granted: Granted = reply.json().map_err(|reason| {
            Error::sign_in(
                self.method,
                format!("the reply of {} cannot be used: {reason}", self.url),
            )
        })?;
        let token = Token::new(granted.access_token);
        Ok(match granted.expires_in {
            Some(seconds) => token.expires_in(Duration::from_secs(seconds)),
            None => token,
        })
    }

    fn refused(&self, raw: &Reply, secrets: &[Secret]) -> Error {
        let json: Value = raw.json().unwrap_or_default();
        let text = |key: &str| quote(json[key].as_str().unwrap_or_default(), secrets);
        let reply = Box::new(Refusal {
            status: raw.status.as_u16(),
            code: text("error"),
            reasons: Vec::new(),
            message: text("error_description"),
        });
        let object = self.object();
        if raw.status == StatusCode::TOO_MANY_REQUESTS {
            Error::Throttled { object, reply }
        } else if raw.is_server_fault() {
            Error::Unavailable { object, reply }
        } else {
            let advice = "check the URL, the client id and that the secret has not expired";
            Error::sign_in(self.method, format!("{} refused; {advice} ({reply})", self.url))
        }
    }

    /// The secret in each form that the request carries it, any of which a server might echo.
    fn spellings(&self, request: &RequestBuilder) -> Vec<Secret> {
        let in_form: String =
            url::form_urlencoded::byte_serialize(self.secret.expose().as_bytes()).collect();
        let built = request.try_clone().and_then(|request| request.build().ok());
        let basic =
            built.as_ref().and_then(|request| request.headers().get(AUTHORIZATION)?.to_str().ok());
        let basic = basic.map(|value| Secret::from(value.trim_start_matches("Basic ")));
        basic.into_iter().chain([self.secret.clone(), in_form.into()]).collect()
    }

    fn object(&self) -> String {
        format!("sign-in with {}", self.method)
    }
}
