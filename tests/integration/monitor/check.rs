//! The connection check names the step that fails.

use std::error::Error as _;
use std::net::TcpListener;

use serde_json::json;
use uc_facade::{Address, Auth, CheckReport, Connection, Namespace, Step, block_on};
use uc_tests::scratch::Scratch;
use uc_tests::unity::{ADMIN, FakeUnity, Fault, Grant, isolated, refusal};
use wiremock::ResponseTemplate;

use super::sync::{add_table, log_of};

async fn with_a_table() -> FakeUnity {
    let fake = FakeUnity::start().await;
    fake.add_entry("main.sales.a_view", json!({ "table_type": "VIEW" }));
    add_table(&fake, "main.sales.orders", &log_of(1));
    fake
}

fn statuses(report: &CheckReport) -> String {
    Vec::from_iter(report.steps.iter().map(|step| step.status.to_string())).join(" ")
}

#[track_caller]
fn assert_fails(report: &CheckReport, step: Step, expected: &str, remedy: &str) {
    assert_eq!(statuses(report), expected, "{report:?}");
    let (failed, error) = report.failure.as_ref().unwrap();
    assert_eq!(*failed, step);
    assert!(report.steps[step as usize].detail.contains(remedy), "{error}");
    assert_eq!(error.source().unwrap().is::<uc_client::Error>(), step != Step::Storage);
}

#[tokio::test]
async fn a_working_connection_passes_on_the_first_table_that_it_may_list() {
    let fake = with_a_table().await;
    fake.add_schema("closed.schema");
    fake.traffic.inject("GET /schemas? closed", usize::MAX, Fault::status(403));
    let report = tokio::spawn(fake.connect().check().execute()).await.unwrap();
    assert_eq!(statuses(&report), ["passed"; 5].join(" "), "{report:?}");
    assert!(report.failure.is_none() && report.steps[3].detail.contains("main.sales.orders"));

    let closed = fake.connect().check().within(Namespace::Catalog("closed".into())).execute().await;
    assert_fails(&closed, Step::Catalog, "passed passed failed skipped skipped", "USE CATALOG");
}

#[tokio::test]
async fn without_a_table_the_last_steps_are_skipped() {
    let fake = FakeUnity::start().await;
    let report = fake.connect().check().execute().await;
    assert_eq!(statuses(&report), "passed passed passed skipped skipped");
    assert!(report.failure.is_none());
}

#[tokio::test]
async fn a_host_that_hangs_up_or_is_no_catalog() {
    const STATUSES: &str = "failed skipped skipped skipped skipped";
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let connection = isolated().catalog(&url).auth(Auth::token(ADMIN)).connect().unwrap();
    assert_fails(&connection.check().execute().await, Step::Host, STATUSES, "cannot reach");

    let fake = FakeUnity::start().await;
    let page = ResponseTemplate::new(200).set_body_raw("<html>Welcome</html>", "text/html");
    fake.traffic.inject("GET", usize::MAX, Fault::Reply(page));
    assert_fails(&fake.connect().check().execute().await, Step::Host, STATUSES, "URL");
}

#[tokio::test]
async fn each_later_step_is_told_apart() {
    let fake = with_a_table().await;
    let check = |token| fake.builder(token).connect().unwrap().check();
    let report = check("stale").execute().await;
    assert_fails(&report, Step::SignIn, "passed failed skipped skipped skipped", "not expired");

    let report =
        check(ADMIN).table("main.sales.absent".parse::<Address>().unwrap()).execute().await;
    assert_fails(&report, Step::Catalog, "passed passed failed skipped skipped", "check the name");

    fake.add_user("guest", "guest");
    fake.grant("guest", "main.", Grant::Browse);
    let report = check("guest").execute().await;
    assert_fails(&report, Step::Vending, "passed passed passed failed skipped", "SELECT");

    let no_grant = refusal(
        403,
        "PERMISSION_DENIED",
        "User does not have EXTERNAL USE SCHEMA on Schema 'main.sales'.",
    );
    fake.traffic.inject("temporary-table-credentials", 1, Fault::Reply(no_grant));
    let report = check(ADMIN).execute().await;
    assert_fails(&report, Step::Vending, "passed passed passed failed skipped", "ALL PRIVILEGES");

    fake.bucket.traffic.inject("GET", usize::MAX, Fault::status(403));
    let report = check(ADMIN).execute().await;
    assert_fails(&report, Step::Storage, "passed passed passed passed failed", "firewall");
}

#[test]
fn a_path_needs_only_its_storage() {
    for (table, storage) in [(Scratch::new("id int"), "passed"), (Scratch::vacant(), "failed")] {
        let check = Connection::local(table.root()).unwrap().check();
        let check = check.table(Address::try_from(table.root()).unwrap());
        let report = block_on(check.execute());
        assert_eq!(statuses(&report), format!("skipped skipped skipped skipped {storage}"));
    }
}
