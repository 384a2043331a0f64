//! No token or key shows in an error, `Debug` output, a trace, a query plan or a table's files.

use std::process::Command;

use uc_tests::unity::{ADMIN, Fault, KEY_MARK, refusal};

use super::*;

const OWN_KEY: &str = "the-users-own-key";

/// Traces come from many threads, so only a process of its own can collect them all.
#[test]
fn nothing_that_can_be_printed_holds_a_secret() {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["catalog::secrets::print_everything", "--exact", "--ignored", "--nocapture"])
        .env("POLARS_VERBOSE", "1")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{printed}");
    for sign in ["plan:", "ExpiredToken", "will not do", "file:", "DEBUG", "WARN"] {
        assert!(printed.contains(sign), "no {sign} in {printed}");
    }
    let leaks = |line: &&str| [ADMIN, KEY_MARK, OWN_KEY].iter().any(|secret| line.contains(secret));
    assert_eq!(Vec::from_iter(printed.lines().filter(leaks)), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by the test above, which reads its output"]
async fn print_everything() {
    // Beside other tests, another may have set the subscriber.
    let _ = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).try_init();
    let (fake, _) = managed_orders().await;
    let settings = fake.builder(ADMIN).storage_option("secret_access_key", OWN_KEY);
    let connection = settings.connect().unwrap();
    let table = connection.table(ORDERS).await.unwrap();
    append(&table, 1).await.unwrap();
    let scan = table.scan().execute().await.unwrap();
    println!("{connection:?} {table:?} {:?} {:?}", table.log().storage(), table.describe().await);
    println!("{:?} {scan:?}", table.scan());
    println!("plan: {:?} {:?}", scan.frame.explain(true), scan.frame.logical_plan);
    collect(scan.frame).await.unwrap();

    fake.bucket.traffic.inject("PUT _delta_log/0", 1, Fault::status(403));
    append(&table, 2).await.unwrap();
    // Both servers quote the credential that they refuse.
    let scan = table.scan().execute().await.unwrap();
    fake.bucket.expire_keys();
    print_error(&collect(scan.frame).await.unwrap_err());
    print_error(&append(&table, 3).await.unwrap_err());
    for status in [400, 401, 500] {
        fake.traffic.reset();
        let reply = refusal(status, "REFUSED", &format!("Bearer {ADMIN} will not do"));
        fake.traffic.inject("", usize::MAX, Fault::Reply(reply));
        print_error(&connection.table(ORDERS).await.unwrap_err());
    }
    for path in fake.bucket.paths("") {
        println!("file: {}", String::from_utf8_lossy(&fake.bucket.get(&path).unwrap()));
    }
}

fn print_error(error: &dyn std::error::Error) {
    println!("error: {error} {error:?}");
    error.source().into_iter().for_each(print_error);
}
