//! Credentials as the two APIs send them.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde_json::Value;

use super::{Credential, CredentialKind, S3Keys};
use crate::{Secret, wire};

#[derive(Deserialize)]
pub(super) struct ClassicReply {
    aws_temp_credentials: Option<S3Keys>,
    #[serde(default)]
    external_location_settings: Value,
    r2_temp_credentials: Option<S3Keys>,
    azure_user_delegation_sas: Option<OneToken>,
    azure_aad: Option<OneToken>,
    gcp_oauth_token: Option<OneToken>,
    #[serde(default, deserialize_with = "wire::unsigned")]
    expiration_time: Option<u64>,
}

#[derive(Deserialize)]
struct OneToken {
    #[serde(alias = "sas_token", alias = "aad_token", alias = "oauth_token")]
    token: Secret,
}

impl From<ClassicReply> for Credential {
    fn from(reply: ClassicReply) -> Self {
        let server = &reply.external_location_settings["s3_compatible"];
        let setting = |key: &str| nonempty(server[key].as_str()?);
        let s3 = reply.aws_temp_credentials.map(|keys| S3Keys {
            endpoint: setting("endpoint"),
            region: setting("region"),
            ..keys
        });
        let kinds = [
            s3.map(CredentialKind::S3),
            reply.r2_temp_credentials.map(CredentialKind::R2),
            reply.azure_user_delegation_sas.map(|sas| CredentialKind::AzureSas(sas.token)),
            reply.azure_aad.map(|aad| CredentialKind::AzureBearer(aad.token)),
            reply.gcp_oauth_token.map(|gcp| CredentialKind::GcsBearer(gcp.token)),
        ];
        credential(kinds, reply.expiration_time)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct DeltaReply {
    #[serde(default, deserialize_with = "wire::or_default")]
    storage_credentials: Vec<DeltaCredential>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct DeltaCredential {
    #[serde(default, deserialize_with = "wire::or_default")]
    prefix: String,
    #[serde(default, deserialize_with = "wire::unsigned")]
    expiration_time_ms: Option<u64>,
    /// Not all of it is text: the open-source server sends a boolean for path-style access.
    #[serde(default, deserialize_with = "wire::or_default")]
    config: BTreeMap<String, Value>,
}

impl DeltaReply {
    /// The credential with the longest prefix that covers `location`.
    pub fn credential_for(&self, location: &str) -> Result<Credential, String> {
        let covering = self.storage_credentials.iter().filter(|entry| entry.covers(location));
        match covering.max_by_key(|entry| entry.prefix.len()) {
            Some(entry) => Ok(entry.credential()),
            None if self.storage_credentials.iter().all(|entry| entry.config.is_empty()) => {
                Ok(credential([], None))
            }
            None => Err(format!(
                "no credential in it covers {location}; if the table was replaced, open it again"
            )),
        }
    }
}

impl DeltaCredential {
    fn covers(&self, location: &str) -> bool {
        let rest = location.strip_prefix(self.prefix.trim_end_matches('/'));
        self.prefix.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    fn credential(&self) -> Credential {
        let get = |key: &str| self.config.get(key)?.as_str().map(Secret::from);
        let setting = |key: &str| nonempty(get(key)?.expose());
        let s3 = get("s3.access-key-id").zip(get("s3.secret-access-key")).map(
            |(access_key_id, secret_access_key)| {
                CredentialKind::S3(S3Keys {
                    access_key_id,
                    secret_access_key,
                    session_token: get("s3.session-token"),
                    endpoint: setting("s3.endpoint"),
                    region: setting("client.region"),
                })
            },
        );
        let kinds = [
            s3,
            get("azure.sas-token").map(CredentialKind::AzureSas),
            get("gcs.oauth-token").map(CredentialKind::GcsBearer),
        ];
        credential(kinds, self.expiration_time_ms)
    }
}

fn nonempty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

fn credential<const N: usize>(
    kinds: [Option<CredentialKind>; N],
    expiry_ms: Option<u64>,
) -> Credential {
    // Generated servers send 0 for a number that was never set.
    let expiry = expiry_ms.filter(|ms| *ms > 0).map(Duration::from_millis);
    Credential {
        kind: kinds.into_iter().flatten().next().unwrap_or(CredentialKind::None),
        expires_at: expiry.and_then(|since_epoch| SystemTime::UNIX_EPOCH.checked_add(since_epoch)),
    }
}
