use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};
use uc_client::{Auth, Client, EntraPrincipal, Error, Token};
use wiremock::matchers::{basic_auth, bearer_token, body_string, body_string_contains, path};
use wiremock::{Mock, MockServer, Respond, ResponseTemplate};

use crate::support::*;

fn tokens(expires_in: Value) -> impl Respond {
    numbered(move |n| ok(json!({ "access_token": format!("token-{n}"), "expires_in": expires_in })))
}

async fn workspace(grant: impl Respond + 'static) -> (MockServer, Client) {
    let server = server().await;
    Mock::given(path("/oidc/v1/token"))
        .and(basic_auth("app", "app-secret"))
        .and(body_string("grant_type=client_credentials&scope=all-apis"))
        .respond_with(grant)
        .mount(&server)
        .await;
    route("GET", ORDERS).respond_with(ok(orders_json())).mount(&server).await;
    let client = builder(&server.uri()).auth(Auth::oauth_m2m("app", "app-secret")).build().unwrap();
    (server, client)
}

async fn grants(server: &MockServer) -> usize {
    requests(server).await.iter().filter(|request| request.url.path().ends_with("/token")).count()
}

async fn sent_with(server: &MockServer, client: &Client) -> String {
    client.get_table(&orders()).await.unwrap();
    header(&last_request(server).await, "authorization").to_owned()
}

#[tokio::test]
async fn no_sign_in_sends_no_header_and_a_fixed_token_is_trimmed() {
    let (server, _) = answering(ok(orders_json())).await;
    let client = |auth| builder(&server.uri()).auth(auth).build().unwrap();
    assert_eq!(sent_with(&server, &client(Auth::none())).await, "");
    assert_eq!(sent_with(&server, &client(Auth::token("abc\n"))).await, "Bearer abc");
    for token in ["", "a\nb"] {
        assert_fails!(client(Auth::token(token)).sign_in().await, Error::SignIn { .. });
    }
}

#[tokio::test]
async fn a_refused_fixed_token_is_not_sent_again() {
    let (server, client) = answering(classic_error(401, "UNAUTHENTICATED", "")).await;
    assert_fails!(client.get_table(&orders()).await, Error::Unauthenticated { .. });
    assert_eq!(requests(&server).await.len(), 1);
}

#[tokio::test]
async fn a_hundred_calls_share_one_oauth_token() {
    let (server, client) = workspace(tokens(json!(3600))).await;
    let name = orders();
    assert!(join_all((0..100).map(|_| client.get_table(&name))).await.iter().all(Result::is_ok));
    assert_eq!(grants(&server).await, 1);
}

#[tokio::test]
async fn a_token_is_renewed_before_it_expires() {
    let (server, client) = workspace(tokens(json!("1"))).await;
    assert_eq!(sent_with(&server, &client).await, "Bearer token-0");
    tokio::time::sleep(Duration::from_millis(600)).await;
    assert_eq!(sent_with(&server, &client).await, "Bearer token-1");
}

#[tokio::test]
async fn a_revoked_token_is_renewed_once_for_all_callers() {
    let (server, client) = workspace(tokens(json!(3600))).await;
    route("GET", ORDERS)
        .and(bearer_token("token-0"))
        .respond_with(ResponseTemplate::new(401))
        .with_priority(1)
        .mount(&server)
        .await;
    let name = orders();
    assert!(join_all((0..20).map(|_| client.get_table(&name))).await.iter().all(Result::is_ok));
    assert_eq!(grants(&server).await, 2);
}

#[tokio::test]
async fn a_second_401_is_final() {
    let (server, client) = workspace(tokens(json!(3600))).await;
    route("GET", ORDERS)
        .respond_with(ResponseTemplate::new(401))
        .with_priority(1)
        .expect(2)
        .mount(&server)
        .await;
    assert_fails!(client.get_table(&orders()).await, Error::Unauthenticated { .. });
}

#[tokio::test]
async fn a_failing_token_service_is_retried_and_a_wrong_secret_is_not() {
    let refusal = ResponseTemplate::new(401).set_body_json(json!({ "error": "invalid_client" }));
    let (server, client) = workspace(in_turn([ResponseTemplate::new(503), refusal])).await;
    let message = assert_fails!(client.get_table(&orders()).await, Error::SignIn { .. });
    assert!(message.contains("invalid_client"), "{message}");
    assert_eq!(grants(&server).await, 2);
}

#[tokio::test]
async fn entra_signs_in_at_its_authority() {
    let authority = server().await;
    for (resource, token) in [
        ("2ff814a6-3304-4ab8-85cb-cd0e6f879c1d", "for-databricks"),
        ("https%3A%2F%2Fmanagement", "for-azure"),
    ] {
        Mock::given(path("/tenant-1/oauth2/token"))
            .and(body_string_contains(format!(
                "client_id=app&client_secret=s%26cret&resource={resource}"
            )))
            .respond_with(ok(json!({ "access_token": token, "expires_in": "3599" })))
            .mount(&authority)
            .await;
    }
    let (server, _) = answering(ok(orders_json())).await;
    let principal =
        EntraPrincipal::new("tenant-1", "app", "s&cret").with_authority(authority.uri());
    let client = |principal| builder(&server.uri()).auth(Auth::entra(principal)).build().unwrap();
    assert_eq!(sent_with(&server, &client(principal.clone())).await, "Bearer for-databricks");
    assert_eq!(grants(&authority).await, 1);

    sent_with(&server, &client(principal.with_workspace_resource_id("/subscriptions/1"))).await;
    let request = last_request(&server).await;
    assert_eq!(header(&request, "x-databricks-azure-sp-management-token"), "for-azure");
    assert_eq!(header(&request, "x-databricks-azure-workspace-resource-id"), "/subscriptions/1");
}

#[tokio::test]
async fn a_callback_is_asked_again_after_failing_and_then_cached() {
    let calls = Arc::new(AtomicUsize::new(0));
    let auth = Auth::callback(move || {
        let n = calls.fetch_add(1, Ordering::SeqCst);
        async move {
            if n == 0 {
                Err("the vault is sealed".into())
            } else {
                Ok(Token::new(format!("mine-{n}")))
            }
        }
    });
    let (server, _) = answering(ok(orders_json())).await;
    let client = builder(&server.uri()).auth(auth).build().unwrap();
    assert!(
        assert_fails!(client.sign_in().await, Error::SignIn { .. }).contains("the vault is sealed")
    );
    for _ in 0..2 {
        assert_eq!(sent_with(&server, &client).await, "Bearer mine-1");
    }
}
