use std::sync::Arc;

use serde_json::json;
use uc_client::{Auth, DatabricksConfig, EntraPrincipal, Environment, Network, Token};
use wiremock::{Request, ResponseTemplate};

use crate::support::*;

/// Refuses a request, and repeats all of it.
fn echo(status: u16) -> impl Fn(&Request) -> ResponseTemplate {
    move |request| {
        let said = format!(
            "{} {}",
            header(request, "authorization"),
            String::from_utf8_lossy(&request.body)
        );
        ResponseTemplate::new(status)
            .set_body_json(json!({ "message": said, "error_description": said }))
    }
}

#[tokio::test]
async fn debug_output_holds_no_secret() {
    let (_server, client) = answering(s3_keys(0, HOUR)).await;
    let credential = client.credential(&read_orders()).await.unwrap();
    let env = Environment::empty()
        .with("DATABRICKS_TOKEN", "hunter2")
        .with("HTTPS_PROXY", "http://me:hunter2@localhost");
    let shown = format!(
        "{client:?} {credential:?} {env:?} {:?}",
        (
            builder("http://me:hunter2@localhost").network(Network::from_env(&env)),
            builder("http://me:hunter2@localhost").build().unwrap_err(),
            DatabricksConfig::load(&env, None).unwrap(),
            Auth::oauth_m2m("app", "hunter2"),
            EntraPrincipal::new("tenant", "app", "hunter2"),
            Token::new("hunter2"),
        )
    );
    for secret in [TOKEN, "hunter2", "AKIAKEY", "s3-secret", "s3-session"] {
        assert!(!shown.contains(secret), "{shown}");
    }
}

#[tokio::test]
async fn an_echoed_token_reaches_neither_error_nor_trace() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::TRACE)
        .with_writer(Arc::new(log.reopen().unwrap()));
    // Global, because one that is local to a thread misses events that other tests met first.
    tracing::subscriber::set_global_default(subscriber.finish()).unwrap();

    let (_server, client) = answering(echo(500)).await;
    let error = all_text(&client.get_table(&orders()).await.unwrap_err());
    let trace = String::from_utf8_lossy(&std::fs::read(log.path()).unwrap()).into_owned();
    for text in [error, trace] {
        assert!(text.contains("Bearer [redacted]") && !text.contains(TOKEN), "{text}");
    }
}

#[tokio::test]
async fn an_echoed_client_secret_reaches_no_error() {
    let (server, _) = answering(echo(400)).await;
    let entra = EntraPrincipal::new("tenant", "app", "hunter2&co").with_authority(server.uri());
    for auth in [Auth::oauth_m2m("app", "hunter2&co"), Auth::entra(entra)] {
        let text = all_text(
            &builder(&server.uri()).auth(auth).build().unwrap().sign_in().await.unwrap_err(),
        );
        // `YXBwO` starts the Base64 of `app:`.
        assert!(
            text.contains("[redacted]") && !text.contains("hunter2") && !text.contains("YXBwO"),
            "{text}"
        );
    }
}

#[tokio::test]
async fn a_misshapen_credential_is_not_quoted() {
    let (_server, client) = answering(ok(json!({ "aws_temp_credentials": "hunter2" }))).await;
    let text = all_text(&client.credential(&read_orders()).await.unwrap_err());
    assert!(!text.contains("hunter2"), "{text}");
}
