use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::{Value, json};
use uc_client::{
    Commit, CredentialKind, CredentialScope, Error, Maintenance, NewManagedTable, Protocol,
    TableUpdate,
};
use wiremock::ResponseTemplate;

use crate::support::*;

fn commit(version: u64) -> Commit {
    Commit {
        version,
        timestamp: 1_000,
        file_name: format!("{version:020}.ab-cd.json"),
        file_size: 9,
        file_modification_timestamp: 1_001,
    }
}

/// One schema in the log's spelling and in the API's. The metadata's key is not a type's.
fn schemas() -> (Value, Value) {
    let of = |kind| json!({ "type": "struct", "fields": [{ "name": "m", "type": kind, "nullable": true, "metadata": { "keyType": 1 } }] });
    let log = json!({ "type": "map", "keyType": "string", "valueContainsNull": true,
        "valueType": { "type": "array", "elementType": "long", "containsNull": false } });
    let api = json!({ "type": "map", "key-type": "string", "value-contains-null": true,
        "value-type": { "type": "array", "element-type": "long", "contains-null": false } });
    (of(log), of(api))
}

fn load(commits: &[Commit], latest: i64) -> ResponseTemplate {
    ok(json!({
        "metadata": { "table-uuid": "id-1", "etag": "e1", "table-type": "MANAGED", "location": "s3://lake/t", "columns": schemas().1 },
        "commits": commits,
        "latest-table-version": latest,
        "allowed-maintenance-operations": ["DATA_CLEANUP", "NOT_INVENTED_YET"],
    }))
}

fn proposal() -> TableUpdate {
    TableUpdate::new("id-1").add_commit(commit(3))
}

/// Proposes a commit, and checks that it was sent only once.
async fn propose(reply: ResponseTemplate) -> uc_client::Result<()> {
    let (server, client) = answering(reply).await;
    let outcome = client.update_table(&orders(), &proposal()).await.map(drop);
    assert_eq!(requests(&server).await.len(), 1);
    outcome
}

#[tokio::test]
async fn the_probe_tells_a_missing_api_from_a_missing_catalog() {
    let probe = async |reply| {
        let (_server, client) = answering(reply).await;
        client.supports_delta_api("main").await
    };
    assert!(probe(ok(json!({ "endpoints": [] }))).await.unwrap());
    assert!(!probe(ResponseTemplate::new(404)).await.unwrap());
    assert!(!probe(classic_error(404, "NOT_FOUND", "No API found")).await.unwrap());
    assert_fails!(probe(delta_error(404, "NoSuchCatalogException")).await, Error::NotFound { .. });
}

#[tokio::test]
async fn a_table_is_staged_and_registered() {
    let (server, client) = catalog().await;
    let sas = |token, life| json!([{ "prefix": "file:/t/", "expiration-time-ms": ms_from_now(life), "config": { "azure.sas-token": token } }]);
    let staged = move |_| {
        ok(json!({
            "table-id": "id-1", "location": "file:/t", "storage-credentials": sas("first", Duration::from_secs(3)),
            "required-protocol": { "min-reader-version": 3, "min-writer-version": 7, "reader-features": ["catalogManaged"], "writer-features": ["catalogManaged"] },
            "suggested-protocol": { "reader-features": null, "writer-features": ["rowTracking"] },
            "required-properties": { "io.unitycatalog.tableId": "id-1", "ours": null },
        }))
    };
    route("POST", "delta/v1/catalogs/main/schemas/sales/staging-tables")
        .respond_with(numbered(staged))
        .mount(&server)
        .await;
    route("GET", "delta/v1/staging-tables/id-1/credentials")
        .respond_with(ok(json!({ "storage-credentials": sas("second", HOUR) })))
        .mount(&server)
        .await;
    route("POST", "delta/v1/catalogs/main/schemas/sales/tables")
        .respond_with(load(&[], 0))
        .mount(&server)
        .await;

    let staged = client.stage_table(&orders()).await.unwrap();
    assert_eq!(staged.required_properties["ours"], None);
    assert_eq!(staged.suggested_protocol.writer_features, ["rowTracking"]);
    for (wait, expected) in [(0, "first"), (1_600, "second")] {
        tokio::time::sleep(Duration::from_millis(wait)).await;
        let credential = client.credential(&CredentialScope::staging(&staged)).await.unwrap();
        assert!(
            matches!(&credential.kind, CredentialKind::AzureSas(sas) if sas.expose() == expected)
        );
    }

    let table = NewManagedTable {
        schema: schemas().0,
        protocol: staged.required_protocol.clone(),
        properties: [("k".into(), "v".into())].into(),
        commit_timestamp_ms: 5,
        ..Default::default()
    };
    assert_eq!(client.register_table(&staged, &table).await.unwrap().latest_version, Some(0));
    let expected = json!({
        "name": "orders", "location": "file:/t", "table-type": "MANAGED", "columns": schemas().1, "partition-columns": [],
        "protocol": { "min-reader-version": 3, "min-writer-version": 7, "reader-features": ["catalogManaged"], "writer-features": ["catalogManaged"] },
        "properties": { "k": "v" }, "last-commit-timestamp-ms": 5,
    });
    assert_eq!(last_body(&server).await, expected);
}

#[tokio::test]
async fn a_load_gives_commits_oldest_first_and_the_schema_as_the_log_has_it() {
    let (server, client) = catalog().await;
    route("GET", DELTA_ORDERS)
        .respond_with(in_turn([load(&[commit(3), commit(2)], 3), load(&[], -1)]))
        .mount(&server)
        .await;
    let table = client.load_table(&orders()).await.unwrap();
    assert_eq!(table.commits, [commit(2), commit(3)]);
    assert_eq!(
        (table.latest_version, table.etag.as_deref(), &table.schema),
        (Some(3), Some("e1"), &schemas().0)
    );
    assert!(
        table.allows(Maintenance::DataCleanup) && !table.allows(Maintenance::DataReorganization)
    );
    assert_eq!(client.load_table(&orders()).await.unwrap().latest_version, None);
}

#[tokio::test]
async fn a_load_with_a_gap_or_a_path_that_leaves_the_table_is_refused() {
    let escaping = Commit { file_name: "../../other/1.json".into(), ..commit(1) };
    for reply in [
        load(&[commit(3), commit(1)], 3),
        load(&[commit(1)], 2),
        load(&[commit(1), commit(1)], 1),
        load(&[escaping], 1),
    ] {
        let (_server, client) = answering(reply).await;
        assert_fails!(client.load_table(&orders()).await, Error::BadReply { .. });
    }
}

#[tokio::test]
async fn every_action_has_its_wire_form() {
    let (server, client) = answering(load(&[commit(3)], 3)).await;
    let clustering = json!({ "clusteringColumns": [["m"]], "domainName": "delta.clustering" });
    let update = proposal()
        .assert_etag("e1")
        .set_columns(schemas().0)
        .set_partition_columns(vec![])
        .set_properties(
            [("k".into(), "v".into()), ("delta.feature.x".into(), "supported".into())].into(),
        )
        .remove_properties(vec!["old".into(), "delta.lastUpdateVersion".into()])
        .set_comment("new")
        .set_protocol(Protocol {
            min_reader_version: 1,
            min_writer_version: 2,
            ..Default::default()
        })
        .set_domain_metadata(
            [("delta.clustering".into(), clustering), ("mine".into(), json!({}))].into(),
        )
        .remove_domain_metadata(vec!["delta.rowTracking".into()])
        .set_latest_backfilled_version(2)
        .set_metadata_snapshot_version(3, 1_000);
    client.update_table(&orders(), &update).await.unwrap();
    let expected = json!({
        "requirements": [{ "type": "assert-table-uuid", "uuid": "id-1" }, { "type": "assert-etag", "etag": "e1" }],
        "updates": [
            { "action": "add-commit", "commit": { "version": 3, "timestamp": 1000, "file-name": "00000000000000000003.ab-cd.json",
                "file-size": 9, "file-modification-timestamp": 1001 } },
            { "action": "remove-domain-metadata", "domains": ["delta.rowTracking"] },
            { "action": "remove-properties", "removals": ["old"] },
            { "action": "set-domain-metadata", "updates": { "delta.clustering": { "clusteringColumns": [["m"]] } } },
            { "action": "set-latest-backfilled-version", "latest-published-version": 2 },
            { "action": "set-partition-columns", "partition-columns": [] },
            { "action": "set-properties", "updates": { "k": "v" } },
            { "action": "set-protocol", "protocol": { "min-reader-version": 1, "min-writer-version": 2 } },
            { "action": "set-table-comment", "comment": "new" },
            { "action": "update-metadata-snapshot-version", "last-commit-version": 3, "last-commit-timestamp-ms": 1000 },
            { "action": "set-columns", "columns": schemas().1 },
        ],
    });
    assert_eq!(last_body(&server).await, expected);
    assert!(
        TableUpdate::new("id-1").remove_properties(vec![]).set_properties([].into()).is_empty()
    );
}

#[tokio::test]
async fn each_refusal_of_a_commit_is_its_own_error() {
    for reply in [
        delta_error(409, "CommitVersionConflictException"),
        classic_error(409, "COMMIT_VERSION_CONFLICT", ""),
        classic_error(409, "ALREADY_EXISTS", ""),
    ] {
        assert_fails!(propose(reply).await, Error::CommitVersionConflict { .. });
    }
    assert_fails!(
        propose(delta_error(409, "UpdateRequirementConflictException")).await,
        Error::RequirementConflict { .. }
    );
    for reply in [
        delta_error(429, "ResourceExhaustedException"),
        classic_error(429, "RESOURCE_EXHAUSTED", "Max number of commits per table reached"),
    ] {
        assert_fails!(propose(reply).await, Error::BacklogFull { .. });
    }
    assert_fails!(
        propose(delta_error(400, "InvalidParameterValueException")).await,
        Error::Rejected { .. }
    );
    assert_fails!(propose(delta_error(404, "NoSuchTableException")).await, Error::NotFound { .. });
    assert!(
        assert_fails!(
            propose(classic_error(403, "PERMISSION_DENIED", "")).await,
            Error::Denied { .. }
        )
        .contains("MODIFY")
    );
}

#[tokio::test]
async fn a_commit_that_may_have_landed_is_unknown_and_never_sent_again() {
    let replies = [
        delta_error(500, "CommitStateUnknownException"),
        ResponseTemplate::new(503).insert_header("retry-after", "0"),
        ResponseTemplate::new(504),
        ResponseTemplate::new(408),
        ResponseTemplate::new(200).set_body_string("{\"metadata\":"),
    ];
    for reply in replies {
        assert_fails!(propose(reply).await, Error::OutcomeUnknown { .. });
    }
    let (url, connections) = raw_server("", Vec::new()).await;
    assert_fails!(
        builder(&url).build().unwrap().update_table(&orders(), &proposal()).await,
        Error::OutcomeUnknown { .. }
    );
    assert_eq!(connections.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn a_throttled_commit_and_a_failed_report_are_sent_again() {
    let (_server, client) =
        answering(in_turn([delta_error(429, "TooManyRequestsException"), load(&[commit(3)], 3)]))
            .await;
    assert_eq!(client.update_table(&orders(), &proposal()).await.unwrap().latest_version, Some(3));

    let (_server, client) = answering(in_turn([ResponseTemplate::new(500), load(&[], 3)])).await;
    let report = TableUpdate::new("id-1").set_latest_backfilled_version(3);
    assert!(client.update_table(&orders(), &report).await.unwrap().commits.is_empty());
}

#[tokio::test]
async fn a_drop_falls_back_to_the_classic_api() {
    let (server, client) = catalog().await;
    route("DELETE", DELTA_ORDERS)
        .respond_with(in_turn([ResponseTemplate::new(204), ResponseTemplate::new(405)]))
        .expect(2)
        .mount(&server)
        .await;
    route("DELETE", ORDERS).respond_with(ResponseTemplate::new(200)).expect(1).mount(&server).await;
    for _ in 0..2 {
        client.drop_managed_table(&orders()).await.unwrap();
    }
}
