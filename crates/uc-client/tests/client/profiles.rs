use serde_json::json;
use tempfile::TempDir;
use uc_client::{ClientBuilder, DatabricksConfig, Environment, Error};
use wiremock::MockServer;

use crate::support::*;

fn home_with(profiles: &str) -> (TempDir, Environment) {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join(".databrickscfg"), profiles).unwrap();
    let env = Environment::empty().with_home(home.path());
    (home, env)
}

fn configured(env: &Environment, profile: Option<&str>) -> uc_client::Result<ClientBuilder> {
    DatabricksConfig::load(env, profile)?.client()
}

/// A workspace whose every reply serves both as a table and as a token.
async fn workspace() -> MockServer {
    answering(ok(json!({ "name": "orders", "access_token": "granted" }))).await.0
}

async fn sent_with(server: &MockServer, builder: uc_client::Result<ClientBuilder>) -> String {
    isolated(builder.unwrap()).build().unwrap().get_table(&orders()).await.unwrap();
    header(&last_request(server).await, "authorization").trim_start_matches("Bearer ").to_owned()
}

#[tokio::test]
async fn code_comes_before_variables_and_variables_before_the_file() {
    let server = workspace().await;
    let host = server.uri();
    let (_home, env) = home_with(&format!(
        "\u{feff}; a comment\r\n[DEFAULT]\r\nhost = {host}\r\ntoken = default\r\n[a]\nhost={host}\ntoken=a\\\"#;=\n[b]\nhost={host}\ntoken=b\n[bare]\nhost={host}\n"
    ));
    let named = env.clone().with("DATABRICKS_CONFIG_PROFILE", "b");
    assert_eq!(sent_with(&server, configured(&env, None)).await, "default");
    assert_eq!(sent_with(&server, configured(&named, None)).await, "b");
    assert_eq!(sent_with(&server, configured(&named, Some("a"))).await, "a\\\"#;=");
    assert_eq!(
        sent_with(&server, configured(&named.with("DATABRICKS_TOKEN", "env"), None)).await,
        "env"
    );
    // A named profile inherits nothing, and a host in the environment gets no token from the file.
    assert_eq!(sent_with(&server, configured(&env, Some("bare"))).await, "");
    assert_eq!(sent_with(&server, configured(&env.with("DATABRICKS_HOST", &host), None)).await, "");
}

#[tokio::test]
async fn the_file_and_its_default_profile_can_be_chosen() {
    let server = workspace().await;
    let (home, _) = home_with(&format!(
        "[__settings__]\ndefault_profile=a\n[a]\nhost={}\ntoken=a\n",
        server.uri()
    ));
    let env = Environment::empty()
        .with("DATABRICKS_CONFIG_FILE", home.path().join(".databrickscfg").to_str().unwrap());
    assert_eq!(sent_with(&server, configured(&env, None)).await, "a");
}

#[tokio::test]
async fn two_methods_at_once_need_a_choice() {
    let server = workspace().await;
    let env = Environment::empty()
        .with("DATABRICKS_HOST", server.uri())
        .with("DATABRICKS_TOKEN", "pat")
        .with("DATABRICKS_CLIENT_ID", "app")
        .with("DATABRICKS_CLIENT_SECRET", "secret")
        .with("ARM_TENANT_ID", "tenant")
        .with("ARM_CLIENT_ID", "app")
        .with("ARM_CLIENT_SECRET", "secret")
        .with("AZURE_AUTHORITY_HOST", server.uri());
    assert!(
        assert_fails!(configured(&env, None), Error::Config { .. })
            .contains("DATABRICKS_AUTH_TYPE")
    );
    for (auth_type, token_path) in
        [("oauth-m2m", "/oidc/v1/token"), ("azure-client-secret", "/tenant/oauth2/token")]
    {
        assert_eq!(
            sent_with(
                &server,
                configured(&env.clone().with("DATABRICKS_AUTH_TYPE", auth_type), None)
            )
            .await,
            "granted"
        );
        assert_eq!(requests(&server).await.iter().nth_back(1).unwrap().url.path(), token_path);
    }
}

#[tokio::test]
async fn one_workspaces_token_is_not_given_to_another_host() {
    let (ours, other) = (workspace().await, workspace().await);
    let env =
        Environment::empty().with("DATABRICKS_HOST", ours.uri()).with("DATABRICKS_TOKEN", "ours");
    let config = DatabricksConfig::load(&env, None).unwrap();
    assert_eq!(sent_with(&ours, config.client_for(&format!("{}/", ours.uri()))).await, "ours");
    assert_eq!(sent_with(&other, config.client_for(&other.uri())).await, "");
}

#[test]
fn a_broken_configuration_is_present_and_an_unused_one_is_not() {
    let present = |profiles| DatabricksConfig::is_present(&home_with(profiles).1);
    assert!(present("[DEFAULT]\nhost=localhost\n") && present("[unclosed"));
    assert!(!present("") && !present("[DEFAULT]\n[other]\nhost=localhost\n"));
    let with = |name, value| DatabricksConfig::is_present(&Environment::empty().with(name, value));
    assert!(with("DATABRICKS_TOKEN", "t") && with("DATABRICKS_CONFIG_PROFILE", "absent"));
    assert!(!with("DATABRICKS_HOST", "") && !with("ARM_CLIENT_SECRET", "for-terraform"));
}

#[test]
fn what_is_missing_is_named() {
    let (_home, env) = home_with("[half]\nhost=localhost\nclient_id=app\n");
    for (profile, expected) in [
        (Some("half"), "DATABRICKS_CLIENT_SECRET"),
        (Some("hlaf"), "[half]"),
        (None, "DATABRICKS_HOST"),
    ] {
        let message = assert_fails!(configured(&env, profile), Error::Config { .. });
        assert!(message.contains(expected), "{message}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn the_cli_supplies_the_token_of_a_signed_in_profile() {
    use std::os::unix::fs::PermissionsExt;

    let server = workspace().await;
    let profile = |name| format!("[{name}]\nhost={}\nauth_type=databricks-cli\n", server.uri());
    let (home, env) = home_with(&(profile("$(me) too") + &profile("stale")));
    let env = env.with("PATH", home.path().to_str().unwrap());
    let sign_in = async |name| {
        isolated(configured(&env, Some(name)).unwrap()).build().unwrap().sign_in().await
    };
    assert!(
        assert_fails!(sign_in("stale").await, Error::SignIn { .. }).contains("install the CLI")
    );

    let script = r#"#!/bin/sh
[ "$4" = stale ] && { echo 'refresh token is invalid' >&2; exit 1; }
printf '{"access_token":"%s|%s|%s|%s","expiry":"2100-01-01T00:00:00.123456+01:00"}' "$@"
"#;
    let program = home.path().join("databricks");
    std::fs::write(&program, script).unwrap();
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
    assert_eq!(
        sent_with(&server, configured(&env, Some("$(me) too"))).await,
        "auth|token|--profile|$(me) too"
    );
    let message = assert_fails!(sign_in("stale").await, Error::SignIn { .. });
    assert!(
        message.contains("databricks auth login --profile stale")
            && message.contains("refresh token"),
        "{message}"
    );
}
