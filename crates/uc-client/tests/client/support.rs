//! Mock catalogs, and clients that take nothing from the environment.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use uc_client::{
    Access, Auth, Client, ClientBuilder, CredentialScope, Network, RetryPolicy, TableInfo,
    TableName,
};
use wiremock::matchers::{any, method, path};
use wiremock::{Mock, MockBuilder, MockServer, Request, Respond, ResponseTemplate};

pub const TOKEN: &str = "dapi-personal-token";
pub const ORDERS: &str = "tables/main.sales.orders";
pub const DELTA_ORDERS: &str = "delta/v1/catalogs/main/schemas/sales/tables/orders";
pub const VEND: &str = "temporary-table-credentials";

pub fn quick_retries() -> RetryPolicy {
    RetryPolicy {
        max_retries: 2,
        max_throttled_retries: 4,
        initial_backoff: Duration::from_millis(1),
        max_backoff: Duration::from_millis(4),
        ..RetryPolicy::default()
    }
}

pub fn isolated(builder: ClientBuilder) -> ClientBuilder {
    builder.network(Network::direct()).retry(quick_retries())
}

pub fn builder(url: &str) -> ClientBuilder {
    isolated(Client::builder(url)).auth(Auth::token(TOKEN))
}

/// A server of the test's own: a pooled one could still be answering an earlier test.
pub async fn server() -> MockServer {
    MockServer::builder().start().await
}

pub async fn catalog() -> (MockServer, Client) {
    let server = server().await;
    let client = builder(&server.uri()).build().unwrap();
    (server, client)
}

/// A catalog that gives every request the same answer.
pub async fn answering(reply: impl Respond + 'static) -> (MockServer, Client) {
    let (server, client) = catalog().await;
    Mock::given(any()).respond_with(reply).mount(&server).await;
    (server, client)
}

pub fn route(verb: &str, route: &str) -> MockBuilder {
    Mock::given(method(verb)).and(path(format!("/api/2.1/unity-catalog/{route}")))
}

pub fn ok(body: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(body)
}

pub fn classic_error(status: u16, code: &str, message: &str) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(json!({ "error_code": code, "message": message }))
}

pub fn delta_error(status: u16, kind: &str) -> ResponseTemplate {
    ResponseTemplate::new(status)
        .set_body_json(json!({ "error": { "type": kind, "code": status, "message": "no" } }))
}

/// Answers by the number of the request, from 0.
pub fn numbered(reply: impl Fn(usize) -> ResponseTemplate + Send + Sync) -> impl Respond {
    let count = AtomicUsize::new(0);
    move |_: &Request| reply(count.fetch_add(1, Ordering::SeqCst))
}

/// Gives these answers in order, and then the last for ever.
pub fn in_turn<const N: usize>(replies: [ResponseTemplate; N]) -> impl Respond {
    numbered(move |n| replies[n.min(N - 1)].clone())
}

pub async fn requests(server: &MockServer) -> Vec<Request> {
    server.received_requests().await.unwrap()
}

pub async fn last_request(server: &MockServer) -> Request {
    requests(server).await.pop().unwrap()
}

pub async fn last_body(server: &MockServer) -> Value {
    last_request(server).await.body_json().unwrap()
}

pub fn header<'a>(request: &'a Request, name: &str) -> &'a str {
    request.headers.get(name).map_or("", |value| value.to_str().unwrap())
}

pub fn orders() -> TableName {
    "main.sales.orders".parse().unwrap()
}

pub fn orders_json() -> Value {
    json!({
        "name": "orders", "catalog_name": "main", "schema_name": "sales", "table_id": "id-1",
        "table_type": "EXTERNAL", "data_source_format": "DELTA", "storage_location": "s3://lake/orders",
    })
}

/// The orders table with some fields replaced.
pub fn orders_with(fields: Value) -> TableInfo {
    let mut table = orders_json();
    table.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    serde_json::from_value(table).unwrap()
}

pub fn read_orders() -> CredentialScope {
    CredentialScope::table(&orders_with(json!({})), Access::Read).unwrap()
}

pub fn ms_from_now(life: Duration) -> u64 {
    (SystemTime::now() + life).duration_since(SystemTime::UNIX_EPOCH).unwrap().as_millis() as u64
}

/// S3 keys that carry the number `n`.
pub fn s3_keys(n: usize, life: Duration) -> ResponseTemplate {
    ok(json!({
        "aws_temp_credentials": {
            "access_key_id": format!("AKIAKEY{n}"),
            "secret_access_key": "s3-secret-key",
            "session_token": format!("s3-session-{n}"),
        },
        "expiration_time": ms_from_now(life),
    }))
}

pub const HOUR: Duration = Duration::from_secs(3_600);

/// An error's message and `Debug`, and those of all its sources.
pub fn all_text(error: &dyn std::error::Error) -> String {
    format!("{error} {error:?} {}", error.source().map(all_text).unwrap_or_default())
}

/// A server that reads each request, sends `head`, then `filler` for as long as it is read, and
/// hangs up. Gives its URL and the count of its connections.
pub async fn raw_server(head: &'static str, filler: Vec<u8>) -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let connections = Arc::new(AtomicUsize::new(0));
    let count = connections.clone();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            count.fetch_add(1, Ordering::SeqCst);
            let _ = stream.read(&mut [0; 8_192]).await;
            let _ = stream.write_all(head.as_bytes()).await;
            while !filler.is_empty() && stream.write_all(&filler).await.is_ok() {}
        }
    });
    (url, connections)
}

/// Asserts that a result is an error of some shape, and gives the error's message.
macro_rules! assert_fails {
    ($result:expr, $shape:pat) => {{
        let error = $result.unwrap_err();
        assert!(matches!(error, $shape), "{error:?}");
        error.to_string()
    }};
}
pub(crate) use assert_fails;
