use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};
use uc_client::{Auth, Client, EntraPrincipal, Environment, Error, Network};
use wiremock::{MockServer, ResponseTemplate};

use crate::support::*;

/// A CA made for these tests, and the certificate and key that it signed for `localhost`.
pub const CA_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/client/fixtures/ca.pem");
const IDENTITY: &[u8] = include_bytes!("fixtures/localhost.pem");

/// Serves connections on a new loopback port, and counts them.
async fn listen<F>(
    serve: impl Fn(TcpStream) -> F + Send + 'static,
) -> (SocketAddr, Arc<AtomicUsize>)
where
    F: Future<Output = std::io::Result<(u64, u64)>> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, connections) = (listener.local_addr().unwrap(), Arc::new(AtomicUsize::new(0)));
    let count = connections.clone();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            count.fetch_add(1, Ordering::SeqCst);
            tokio::spawn(serve(stream));
        }
    });
    (address, connections)
}

/// A mock server behind TLS, and a proxy that tunnels to it and to nothing else.
pub struct Private {
    pub url: String,
    pub proxy: String,
    pub tunnels: Arc<AtomicUsize>,
    pub connections: Arc<AtomicUsize>,
}

pub async fn private(server: &MockServer) -> Private {
    #[allow(deprecated, reason = "ring is the provider that reqwest already builds")]
    let provider = crypto::ring::default_provider();
    let config = ServerConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![CertificateDer::from_pem_slice(IDENTITY).unwrap()],
            PrivateKeyDer::from_pem_slice(IDENTITY).unwrap(),
        );
    let (acceptor, plain) = (TlsAcceptor::from(Arc::new(config.unwrap())), *server.address());
    let (tls, connections) = listen(move |stream| {
        let accepting = acceptor.accept(stream);
        async move {
            copy_bidirectional(&mut accepting.await?, &mut TcpStream::connect(plain).await?).await
        }
    })
    .await;
    let (proxy, tunnels) = listen(move |mut stream| async move {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(stream.read_u8().await?);
        }
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        copy_bidirectional(&mut stream, &mut TcpStream::connect(tls).await?).await
    })
    .await;
    Private {
        url: format!("https://localhost:{}", tls.port()),
        proxy: format!("http://{proxy}"),
        tunnels,
        connections,
    }
}

#[tokio::test]
async fn a_private_ca_is_trusted_only_when_given() {
    let (server, _) = answering(ok(orders_json())).await;
    let private = private(&server).await;
    let message = assert_fails!(
        builder(&private.url).build().unwrap().get_table(&orders()).await,
        Error::Unreachable { .. }
    );
    assert!(message.contains("CA file"), "{message}");
    assert_eq!(private.connections.load(Ordering::SeqCst), 1);

    let network = Network::direct().with_ca_file(CA_FILE).unwrap();
    builder(&private.url).network(network).build().unwrap().get_table(&orders()).await.unwrap();
    assert_fails!(
        Network::direct().with_ca_file(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")),
        Error::Config { .. }
    );
}

#[tokio::test]
async fn the_proxy_is_used_unless_the_host_is_exempt() {
    let (server, _) = answering(ok(orders_json())).await;
    let private = private(&server).await;
    let env =
        Environment::empty().with("https_proxy", &private.proxy).with("HTTP_PROXY", &private.proxy);
    let explicit = Network::direct().with_proxy(&private.proxy).unwrap();
    let cases = [
        (&private.url, Network::from_env(&env), 1),
        (
            &private.url,
            Network::from_env(&env.clone().with("NO_PROXY", "example.com, localhost")),
            0,
        ),
        (&server.uri(), Network::from_env(&env), 0),
        (&private.url, explicit.clone(), 1),
        (&private.url, explicit.with_no_proxy("localhost"), 0),
    ];
    for (url, network, tunnels) in cases {
        let client = builder(url).network(network.with_ca_file(CA_FILE).unwrap()).build().unwrap();
        client.get_table(&orders()).await.unwrap();
        assert_eq!(
            private.tunnels.swap(0, Ordering::SeqCst),
            tunnels,
            "{client:?} {:?}",
            client.network()
        );
    }
}

#[tokio::test]
async fn no_credential_follows_a_redirect() {
    let (elsewhere, _) = answering(ok(orders_json())).await;
    let target = format!("{}/login?state=private", elsewhere.uri());
    let (server, client) =
        answering(ResponseTemplate::new(307).insert_header("location", target)).await;
    let message = assert_fails!(client.get_table(&orders()).await, Error::BadReply { .. });
    assert!(message.contains("/login") && !message.contains("private"), "{message}");
    let client = builder(&server.uri()).auth(Auth::oauth_m2m("app", "secret")).build().unwrap();
    assert_fails!(client.sign_in().await, Error::SignIn { .. });
    assert!(requests(&elsewhere).await.is_empty());
}

/// Building a client sends nothing, so these hosts are never contacted.
#[test]
fn credentials_need_tls_or_loopback_or_consent() {
    let remote = "http://catalog.invalid";
    assert!(assert_fails!(builder(remote).build(), Error::Config { .. }).contains("allow_http"));
    assert!(!builder(remote).allow_http(true).build().unwrap().is_loopback());
    assert!(isolated(Client::builder(remote)).build().is_ok());
    assert_eq!(builder("catalog.invalid").build().unwrap().url().scheme(), "https");
    for url in ["http://localhost:1", "http://127.0.0.2", "http://[::1]"] {
        assert!(builder(url).build().unwrap().is_loopback());
    }
    for url in ["http://localhost.invalid", "", "ftp://localhost", "http://"] {
        assert_fails!(builder(url).build(), Error::Config { .. });
    }
    let entra = EntraPrincipal::new("tenant", "app", "secret").with_authority(remote);
    assert_fails!(
        builder("http://localhost").auth(Auth::entra(entra)).build(),
        Error::Config { .. }
    );
}

#[test]
fn with_a_runtime_of_its_own_one_connection_serves_any_executor() {
    let home = Runtime::new().unwrap();
    let (server, _) =
        home.block_on(answering(in_turn([ResponseTemplate::new(503), ok(orders_json())])));
    let private = home.block_on(private(&server));
    let network =
        Network::direct().with_ca_file(CA_FILE).unwrap().with_runtime(home.handle().clone());
    let client = builder(&private.url).network(network).build().unwrap();

    futures::executor::block_on(client.get_table(&orders())).unwrap();
    for _ in 0..3 {
        Runtime::new().unwrap().block_on(client.get_table(&orders())).unwrap();
    }
    // A connection returns to the pool just after its reply is read, so a second may be opened.
    assert!(private.connections.load(Ordering::SeqCst) < 4);
}

#[test]
fn with_no_runtime_at_all_a_call_fails_and_does_not_panic() {
    let home = Runtime::new().unwrap();
    let (_server, client) = home.block_on(catalog());
    assert_fails!(futures::executor::block_on(client.get_table(&orders())), Error::Config { .. });
}
