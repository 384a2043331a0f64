//! Tokens from the Databricks CLI, which owns the refresh token of a browser sign-in.

use std::path::PathBuf;
use std::process::{Output, Stdio};

use serde::Deserialize;
use tokio::process::Command;

use super::Token;
use crate::http::Transport;
use crate::secret::quote;
use crate::{Environment, Error, Result, Secret};

pub(super) const METHOD: &str = "the Databricks CLI";

#[derive(Clone)]
pub(super) struct DatabricksCli {
    program: PathBuf,
    /// `--profile` or `--host`, and its value.
    selector: (&'static str, String),
    env: Environment,
}

#[derive(Deserialize)]
struct Printed {
    access_token: Secret,
    expiry: Option<String>,
}

impl DatabricksCli {
    pub fn new(
        program: Option<PathBuf>,
        flag: &'static str,
        value: String,
        env: &Environment,
    ) -> Self {
        Self {
            program: program.unwrap_or_else(|| "databricks".into()),
            selector: (flag, value),
            env: env.clone(),
        }
    }

    pub async fn token(&self, transport: &Transport) -> Result<Token> {
        let output = self.run(transport).await?;
        if !output.status.success() {
            let (flag, value) = &self.selector;
            let said = quote(&String::from_utf8_lossy(&output.stderr), &[]);
            return Err(fail(format!(
                "run `databricks auth login {flag} {value}` ({}: {said})",
                output.status
            )));
        }
        let printed: Printed = serde_json::from_slice(&output.stdout).map_err(|_| {
            fail("`databricks auth token` printed no token; install a current version of the CLI")
        })?;
        let token = Token::new(printed.access_token);
        let expiry =
            printed.expiry.and_then(|text| chrono::DateTime::parse_from_rfc3339(&text).ok());
        Ok(match expiry {
            Some(expiry) => token.expires_at(expiry.into()),
            None => token,
        })
    }

    async fn run(&self, transport: &Transport) -> Result<Output> {
        let (flag, value) = &self.selector;
        let mut command = Command::new(&self.program);
        command
            .args(["auth", "token", flag, value])
            .env_clear()
            .envs(self.env.variables())
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let limit = transport.retry.request_timeout;
        let running = async move { tokio::time::timeout(limit, command.output()).await };
        match transport.network.run(running).await? {
            Ok(Ok(output)) => Ok(output),
            Ok(Err(error)) => Err(fail(format!(
                "cannot run {}: {error}; install the CLI, set DATABRICKS_CLI_PATH, or give a token",
                self.program.display()
            ))),
            Err(_) => Err(fail(format!("`databricks auth token` did not finish in {limit:?}"))),
        }
    }
}

fn fail(reason: impl Into<String>) -> Error {
    Error::sign_in(METHOD, reason)
}
