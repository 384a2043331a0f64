//! Each way in which the catalog can answer a commit, or fail to.

use std::task::Poll;
use std::time::Duration;

use serde_json::json;
use uc_facade::RetryPolicy;
use uc_tests::unity::{ADMIN, Fault, Grant, refusal};

use super::*;

const COMMIT: &str = "POST add-commit";
const REPORT: &str = "POST set-latest-backfilled-version";
const REGISTER: &str = "POST table-type";
const ALWAYS: usize = usize::MAX;

/// Runs `ours` until it has sent `request`, and holds it there until `meanwhile` is done.
async fn interrupt(
    fake: &FakeUnity,
    request: &str,
    ours: impl Future<Output = Result<Report>>,
    meanwhile: impl Future<Output = ()>,
) -> Result<Report> {
    let mut ours = std::pin::pin!(ours);
    let sent = std::future::poll_fn(|context| {
        if fake.traffic.count(request) > 0 {
            return Poll::Ready(());
        }
        ours.as_mut().poll(context).map(|early| panic!("it sent no {request}: {early:?}"))
    });
    sent.await;
    meanwhile.await;
    ours.await
}

/// Appends the row 1, whose commit meets `fault`. `meanwhile` runs before the reply is read.
async fn append_around(
    fake: &FakeUnity,
    table: &Table,
    fault: Fault,
    meanwhile: impl Future<Output = ()>,
) -> Result<Report> {
    fake.traffic.inject(COMMIT, 1, fault);
    interrupt(fake, COMMIT, append(table, 1), meanwhile).await
}

/// It takes a moment, so that `interrupt` cannot miss the request.
fn reply(status: u16, code: &str) -> Fault {
    Fault::Reply(refusal(status, code, "Refused.").set_delay(Duration::from_millis(200)))
}

async fn rival_appends(fake: &FakeUnity) {
    fake.connect().sink(ORDERS, rows([2])).execute().await.unwrap();
}

fn data_files(fake: &FakeUnity) -> usize {
    fake.bucket.paths(".parquet").len()
}

#[tokio::test]
async fn a_commit_is_staged_ratified_published_and_reported() {
    let (fake, table) = managed_orders().await;
    assert_eq!(append(&table, 1).await.unwrap().version, 1);
    let bytes = |text| fake.bucket.get(&fake.bucket.paths(text)[0]).unwrap();
    assert_eq!(bytes("_staged_commits/"), bytes("_delta_log/00000000000000000001.json"));
    assert_eq!([COMMIT, REPORT].map(|request| fake.traffic.count(request)), [1, 1]);
    assert!(fake.backlog(ORDERS).is_empty());
}

#[tokio::test]
async fn a_lost_race_is_staged_again_for_the_next_version() {
    let (fake, table) = managed_orders().await;
    let lost = reply(409, "CommitVersionConflictException");
    assert_eq!(append_around(&fake, &table, lost, rival_appends(&fake)).await.unwrap().version, 2);
    assert_eq!(ids_in(&fake.connect(), ORDERS).await, [0, 1, 2]);
    assert_eq!((fake.bucket.paths("_staged_commits/").len(), data_files(&fake)), (2, 3));
}

#[tokio::test]
async fn a_commit_in_doubt_lands_exactly_once() {
    let state_unknown = Fault::Reply(refusal(500, "CommitStateUnknownException", "Unknown."));
    for (fault, sends) in [
        (Fault::LoseReply, 1),
        (Fault::Delay(Duration::from_secs(60)), 1),
        (Fault::ArriveLate, 2),
        (Fault::status(503), 2),
        (Fault::status(200), 2),
        (state_unknown, 2),
    ] {
        let (fake, _) = managed_orders().await;
        let retry = RetryPolicy { request_timeout: Duration::from_secs(3), ..Default::default() };
        let connection = fake.builder(ADMIN).retry(retry).connect().unwrap();
        fake.traffic.inject(COMMIT, 1, fault);
        assert_eq!(connection.sink(ORDERS, rows([1])).execute().await.unwrap().version, 1);

        let sent = fake.traffic.seen(COMMIT);
        assert_eq!(sent, vec![sent[0].clone(); sends]);
        assert_eq!(ids_in(&fake.connect(), ORDERS).await, [0, 1]);
        assert!(fake.backlog(ORDERS).is_empty());
    }
}

#[tokio::test]
async fn a_commit_in_doubt_is_recognised_after_another_writer_has_published_it() {
    let (fake, table) = managed_orders().await;
    let meanwhile = async {
        rival_appends(&fake).await;
        assert!(fake.backlog(ORDERS).is_empty());
    };
    assert_eq!(append_around(&fake, &table, Fault::LoseReply, meanwhile).await.unwrap().version, 1);
    assert_eq!(ids_in(&fake.connect(), ORDERS).await, [0, 1, 2]);
}

#[tokio::test]
async fn a_commit_in_doubt_does_not_take_a_rivals_version_for_its_own() {
    for rival_reports in [true, false] {
        let (fake, table) = managed_orders().await;
        fake.traffic.inject(REPORT, if rival_reports { 0 } else { ALWAYS }, Fault::status(400));
        let report = append_around(&fake, &table, reply(504, ""), rival_appends(&fake)).await;
        assert_eq!(report.unwrap().version, 2);
        assert_eq!(ids_in(&fake.connect(), ORDERS).await, [0, 1, 2]);
    }
}

#[tokio::test]
async fn a_doubt_that_cannot_be_settled_deletes_nothing() {
    let (fake, table) = managed_orders().await;
    let outage = async { fake.traffic.inject("/delta/v1/", ALWAYS, Fault::status(503)) };
    let result = append_around(&fake, &table, Fault::LoseReply, outage).await;
    assert_refused(result, ErrorKind::OutcomeUnknown, &[ORDERS, "version 1", "history"]);
    fake.traffic.reset();
    assert_eq!(ids_in(&fake.connect(), ORDERS).await, [0, 1]);
}

#[tokio::test]
async fn a_refusal_after_a_doubt_deletes_nothing() {
    let (fake, table) = managed_orders().await;
    let revoke = async { fake.grant(ADMIN, ORDERS, Grant::Browse) };
    let result = append_around(&fake, &table, Fault::LoseReply, revoke).await;
    assert_refused(result, ErrorKind::OutcomeUnknown, &[ORDERS]);
    fake.grant(ADMIN, ORDERS, Grant::Write);
    assert_eq!(ids_in(&fake.connect(), ORDERS).await, [0, 1]);
}

/// Another table under the name is what a swap by renaming looks like, and the old table lives on.
#[tokio::test]
async fn a_commit_in_doubt_keeps_its_files_when_the_name_moves_to_another_table() {
    let (fake, table) = managed_orders().await;
    let id = fake.entry(ORDERS)["table_id"].clone();
    let swap = async { fake.edit_entry(ORDERS, json!({ "table_id": "another" })) };
    let result = append_around(&fake, &table, Fault::LoseReply, swap).await;
    assert_refused(result, ErrorKind::OutcomeUnknown, &[ORDERS]);
    fake.edit_entry(ORDERS, json!({ "table_id": id }));
    assert_eq!(ids_in(&fake.connect(), ORDERS).await, [0, 1]);
}

#[tokio::test]
async fn a_failed_requirement_stops_the_commit_if_the_table_was_replaced() {
    let (fake, table) = managed_orders().await;
    let swap = async { fake.edit_entry(ORDERS, json!({ "table_id": "another" })) };
    let refused = reply(409, "UpdateRequirementConflictException");
    let result = append_around(&fake, &table, refused, swap).await;
    assert_refused(result, ErrorKind::Replaced, &[ORDERS]);
    assert_eq!((fake.traffic.count(COMMIT), data_files(&fake)), (1, 1));
}

#[tokio::test]
async fn a_failed_requirement_is_otherwise_tried_again() {
    let (fake, table) = managed_orders().await;
    fake.traffic.inject(COMMIT, 2, reply(409, "UpdateRequirementConflictException"));
    let alter = table.alter().add_column("note string").execute();
    let move_the_etag = async { fake.edit_entry(ORDERS, json!({ "owner": "finance" })) };
    assert_eq!(interrupt(&fake, COMMIT, alter, move_the_etag).await.unwrap().version, 1);
    assert_eq!(fake.traffic.count("add-commit assert-etag set-columns"), 3);
    assert_eq!(fake.entry(ORDERS)["columns"][1]["name"], "note");
}

#[tokio::test]
async fn a_full_backlog_is_published_and_the_commit_sent_again() {
    let (fake, table) = managed_orders().await;
    fake.bucket.traffic.inject("PUT _delta_log/0", ALWAYS, Fault::status(403));
    for id in 1..=10 {
        append(&table, id).await.unwrap();
    }
    assert_eq!(fake.backlog(ORDERS), Vec::from_iter(1..=10));
    assert_refused(append(&table, 11).await, ErrorKind::Unavailable, &[ORDERS, "published"]);

    fake.bucket.traffic.reset();
    assert_eq!(append(&table, 11).await.unwrap().version, 11);
    assert!(fake.backlog(ORDERS).is_empty());
    assert_eq!(ids_in(&fake.connect(), ORDERS).await, Vec::from_iter(0..=11));
}

#[tokio::test]
async fn no_version_is_reported_before_all_earlier_ones_are_published() {
    let (fake, table) = managed_orders().await;
    let first = "PUT _delta_log/00000000000000000001.json";
    fake.bucket.traffic.inject(first, ALWAYS, Fault::status(403));
    append(&table, 1).await.unwrap();
    append(&table, 2).await.unwrap();
    assert_eq!((fake.traffic.count(REPORT), fake.bucket.paths("_delta_log/0").len()), (0, 1));

    fake.bucket.traffic.reset();
    append(&table, 3).await.unwrap();
    assert_eq!((fake.backlog(ORDERS).len(), fake.bucket.paths("_delta_log/0").len()), (0, 4));
}

#[tokio::test]
async fn a_throttled_commit_waits() {
    let (fake, table) = managed_orders().await;
    fake.traffic.inject(COMMIT, 8, Fault::throttle());
    assert_eq!(append(&table, 1).await.unwrap().version, 1);
    assert_eq!([COMMIT, REPORT].map(|request| fake.traffic.count(request)), [9, 1]);
}

#[tokio::test]
async fn a_refused_commit_leaves_no_file() {
    let (fake, table) = managed_orders().await;
    let before = fake.bucket.paths("");
    fake.traffic.inject(COMMIT, 1, reply(403, "PermissionDeniedException"));
    assert_refused(append(&table, 1).await, ErrorKind::Denied, &[ORDERS, "MODIFY"]);
    assert_eq!(fake.bucket.paths(""), before);
}

#[tokio::test]
async fn a_creation_in_doubt_makes_one_table() {
    for fault in [Fault::LoseReply, Fault::ArriveLate, Fault::status(503)] {
        let fake = FakeUnity::start().await;
        fake.traffic.inject(REGISTER, 1, fault);
        assert_eq!(fake.connect().sink(ORDERS, rows([1])).execute().await.unwrap().version, 0);
        assert_eq!(fake.traffic.count("POST staging-tables"), 1);
        assert_eq!(ids_in(&fake.connect(), ORDERS).await, [1]);
    }
}

#[tokio::test]
async fn a_creation_in_doubt_does_not_take_a_rivals_table_for_its_own() {
    let fake = FakeUnity::start().await;
    fake.traffic.inject(REGISTER, 1, reply(504, ""));
    let ours = fake.connect().sink(ORDERS, rows([1])).execute();
    assert_eq!(interrupt(&fake, REGISTER, ours, rival_appends(&fake)).await.unwrap().version, 1);
    assert_eq!((ids_in(&fake.connect(), ORDERS).await, data_files(&fake)), (vec![1, 2], 2));
}

#[tokio::test]
async fn an_external_table_is_named_once_though_the_reply_is_lost() {
    let fake = FakeUnity::start().await;
    fake.traffic.inject("POST storage_location", 1, Fault::LoseReply);
    fake.connect().sink_external(ORDERS, "s3://lake/orders", rows([1])).execute().await.unwrap();
    assert_eq!(ids_in(&fake.connect(), ORDERS).await, [1]);
}

#[tokio::test]
async fn a_table_that_appears_after_the_lookup_is_appended_to() {
    let fake = FakeUnity::start().await;
    let sink = |id| fake.connect().sink_external(ORDERS, "s3://lake/orders", rows([id])).execute();
    sink(1).await.unwrap();
    let missing = Fault::Reply(refusal(404, "TABLE_NOT_FOUND", "Table not found."));
    fake.traffic.inject("GET /tables/main.sales.orders", 1, missing);
    assert_eq!(sink(2).await.unwrap().version, 1);
}

#[tokio::test]
async fn a_commit_to_storage_whose_reply_is_lost_lands_once() {
    let fake = FakeUnity::start().await;
    for id in 0..2 {
        fake.bucket.traffic.inject("PUT _delta_log/0", 1, Fault::LoseReply);
        let sink = fake.connect().sink_external(ORDERS, "s3://lake/orders", rows([id]));
        assert_eq!(sink.execute().await.unwrap().version, id as u64);
    }
    assert_eq!(ids_in(&fake.connect(), ORDERS).await, [0, 1]);
}
