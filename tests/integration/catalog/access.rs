//! Who may reach which table, and what the others are told.

use futures::TryStreamExt;
use serde_json::json;
use tempfile::TempDir;
use uc_facade::{Auth, Environment, Network};
use uc_tests::unity::{ADMIN, Fault, Grant, isolated, refusal};
use wiremock::ResponseTemplate;

use super::*;

const GUEST: &str = "dapi-guest-token";
const EXTERNAL: &str = "main.sales.returns";

/// A managed and an external table that hold the row 0, and a connection with `grant` on them.
async fn guest_with(grant: Grant) -> (FakeUnity, Connection) {
    let (fake, _) = managed_orders().await;
    fake.connect().sink_external(EXTERNAL, "s3://lake/returns", rows([0])).execute().await.unwrap();
    fake.add_user("guest", GUEST);
    fake.grant(GUEST, "main.", grant);
    fake.traffic.reset();
    let guest = fake.builder(GUEST).connect().unwrap();
    (fake, guest)
}

#[tokio::test]
async fn a_reader_asks_only_for_read_credentials_and_cannot_write() {
    let (fake, reader) = guest_with(Grant::Read).await;
    for name in [ORDERS, EXTERNAL] {
        assert_eq!(ids_in(&reader, name).await, [0]);
    }
    assert_eq!((fake.traffic.count("credentials READ"), fake.traffic.count("READ_WRITE")), (2, 0));
    for name in [ORDERS, EXTERNAL] {
        let written = reader.sink(name, rows([1])).execute().await;
        assert_refused(written, ErrorKind::Denied, &[name, "MODIFY"]);
    }
    assert_eq!(fake.bucket.refused(), 0);
}

#[tokio::test]
async fn one_tenants_scan_opens_nothing_to_another() {
    let (fake, stranger) = guest_with(Grant::Browse).await;
    let owner = fake.connect();
    for name in [ORDERS, EXTERNAL] {
        assert_eq!(ids_in(&owner, name).await, [0]);
        assert_refused(stranger.table(name).await, ErrorKind::Denied, &[name]);
        let listed = owner.table(name).await.unwrap().entry().unwrap().clone();
        assert_refused(stranger.open(listed).await, ErrorKind::Denied, &[name, "SELECT"]);
    }
}

#[tokio::test]
async fn a_grant_that_is_taken_away_is_noticed_at_the_next_open() {
    let (fake, reader) = guest_with(Grant::Read).await;
    assert_eq!(ids_in(&reader, EXTERNAL).await, [0]);
    fake.grant(GUEST, EXTERNAL, Grant::Browse);
    assert_refused(reader.table(EXTERNAL).await, ErrorKind::Denied, &[EXTERNAL]);
}

#[tokio::test]
async fn a_listing_is_followed_through_empty_pages_and_throttling() {
    let fake = FakeUnity::start().await;
    let names = ["main.sales.a", "main.sales.b", "main.sales.c"];
    names.iter().for_each(|name| fake.add_entry(name, json!({})));
    fake.set_page_size(2);
    let empty =
        ResponseTemplate::new(200).set_body_json(json!({ "next_page_token": "main.sales.bb" }));
    fake.traffic.inject("page_token", 1, Fault::Reply(empty));
    fake.traffic.inject("page_token", 3, Fault::throttle());

    let listing = fake.connect().catalog().unwrap().tables(&"main.sales".parse().unwrap());
    let listed: Vec<_> =
        listing.map_ok(|entry| entry.name.to_string()).try_collect().await.unwrap();
    assert_eq!((listed, fake.traffic.count("/tables?")), (names.map(String::from).into(), 6));
}

#[tokio::test]
async fn the_schema_comes_from_the_log_when_the_catalog_lists_no_columns() {
    let (fake, reader) = guest_with(Grant::Read).await;
    fake.edit_entry(EXTERNAL, json!({ "columns": null }));
    let schema = reader.table(EXTERNAL).await.unwrap().schema().await.unwrap();
    assert_eq!(&schema, rows([0]).schema().as_ref());
}

#[tokio::test]
async fn what_cannot_be_read_says_why() {
    let fake = FakeUnity::start().await;
    for (fields, reason) in [
        (json!({}), "no storage location"),
        (json!({ "table_type": "VIEW" }), "it is a view"),
        (json!({ "row_filter": { "function_name": "f" } }), "row filter"),
        (json!({ "data_source_format": "ICEBERG" }), "Iceberg"),
        (json!({ "data_source_format": "CSV" }), "CSV"),
    ] {
        fake.add_entry(ORDERS, fields);
        let says = [ORDERS, reason];
        assert_refused(fake.connect().table(ORDERS).await, ErrorKind::Unsupported, &says);
        let written = fake.connect().sink(ORDERS, rows([1])).execute().await;
        assert_refused(written, ErrorKind::Unsupported, &says);
    }
    assert_eq!(fake.traffic.count("credentials"), 0);
}

#[tokio::test]
async fn a_refusal_by_databricks_names_the_setting_or_the_grant() {
    let (fake, reader) = guest_with(Grant::Read).await;
    for (message, remedy) in [
        ("External Data Access is disabled for the metastore.", "metastore admin"),
        ("User does not have EXTERNAL USE SCHEMA on Schema 'main.sales'.", "ALL PRIVILEGES"),
    ] {
        for name in [ORDERS, EXTERNAL] {
            let reply = refusal(403, "PERMISSION_DENIED", message);
            fake.traffic.inject("credentials", 1, Fault::Reply(reply));
            assert_refused(reader.table(name).await, ErrorKind::Denied, &[name, remedy]);
        }
    }
}

#[tokio::test]
async fn a_remote_catalog_points_at_local_files_only_by_consent() {
    let (fake, folder) = (FakeUnity::start().await, TempDir::new().unwrap());
    let path = folder.path().display().to_string();
    fake.connect().sink(&path, rows([1])).execute().await.unwrap();
    // With the fake as its proxy, the name is never looked up.
    let network = Network::direct().with_proxy(&fake.url()).unwrap();
    let remote = fake.builder(ADMIN).catalog("http://catalog.invalid").network(network);
    let remote = remote.allow_http(true);

    for location in [format!("file://{path}"), format!("FILE:{path}"), path] {
        fake.add_entry(ORDERS, json!({ "storage_location": location }));
        let opened = remote.clone().connect().unwrap().table(ORDERS).await;
        assert_refused(opened, ErrorKind::Denied, &[ORDERS, "allow local files"]);
    }
    assert_eq!(ids_in(&remote.allow_local_files(true).connect().unwrap(), ORDERS).await, [1]);
    assert_eq!(ids_in(&fake.connect(), ORDERS).await, [1]);
}

#[tokio::test]
async fn the_catalog_and_the_token_come_from_variables_or_a_profile() {
    let ((fake, _), home) = (managed_orders().await, TempDir::new().unwrap());
    let profile = format!("[work]\nhost = {}\ntoken = {ADMIN}\n", fake.url());
    std::fs::write(home.path().join(".databrickscfg"), profile).unwrap();
    let env = || Environment::empty().with_home(home.path());
    let stale = || env().with("UCP_CATALOG", fake.url()).with("UCP_TOKEN", "stale");
    for settings in [
        isolated().environment(stale().with("UCP_TOKEN", ADMIN)),
        isolated()
            .environment(env().with("DATABRICKS_HOST", fake.url()).with("DATABRICKS_TOKEN", ADMIN)),
        isolated().environment(stale()).profile("work"),
        isolated().environment(stale()).auth(Auth::token(ADMIN)),
    ] {
        assert_eq!(ids_in(&settings.connect().unwrap(), ORDERS).await, [0]);
    }
    let refused = isolated().environment(stale()).connect().unwrap().table(ORDERS).await;
    assert_refused(refused, ErrorKind::Unauthenticated, &[ORDERS]);
}
