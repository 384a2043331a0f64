//! Tables whose protocol another engine chose.

use serde_json::{Value, json};
use uc_facade::ErrorKind::Unsupported;
use uc_facade::polars::prelude::*;
use uc_tests::scratch::*;

/// A table with the rows 1 and 2 that has since been given these features and properties.
fn given(readers: &[&str], writers: &[&str], properties: Value) -> Scratch {
    let table = Scratch::new("id int");
    table.append("1; 2");
    let protocol = json!({
        "minReaderVersion": 3, "minWriterVersion": 7,
        "readerFeatures": readers, "writerFeatures": ([readers, writers].concat()),
    });
    let mut metadata = table.last("metaData");
    metadata["configuration"] = properties;
    let info = json!({"inCommitTimestamp": chrono::Utc::now().timestamp_millis()});
    table.commit(&[
        json!({"commitInfo": info}),
        json!({"protocol": protocol}),
        json!({"metaData": metadata}),
    ]);
    table
}

fn run_every_operation(table: &Scratch) {
    table.append("3");
    ok(table.delete(sql("id = 1")).execute());
    ok(table.update([("id", lit(4))]).filter(sql("id = 2")).execute());
    let merged = ok(table.merge(table.frame("4; 5"), ["id"]).execute());
    ok(table.optimize().execute());
    ok(table.checkpoint());
    ok(table.restore(merged.version).execute());
    ok(table.vacuum().retain_hours(0).check_retention(false).execute());
    table.assert_holds("3; 4; 5");
}

#[test]
fn preview_names_are_honoured_and_kept() {
    let readers = ["typeWidening-preview", "variantType-preview", "variantShredding-preview"];
    let writers = ["inCommitTimestamp-preview", "collations-preview"];
    let table =
        given(&readers, &writers, json!({"delta.enableInCommitTimestamps-preview": "true"}));
    let protocol = table.last("protocol");
    ok(table.alter().widen_column("id bigint").execute());
    run_every_operation(&table);
    assert!(table.last("commitInfo")["inCommitTimestamp"].is_i64());
    assert_eq!(table.last("protocol"), protocol);
}

#[test]
fn features_that_ask_little_allow_every_operation() {
    let writers = ["checkpointProtection", "domainMetadata", "rowTracking", "icebergCompatV2"];
    let table = given(&["vacuumProtocolCheck", "v2Checkpoint"], &writers, json!({}));
    let domain = json!({"domain": "theirs", "configuration": "{}", "removed": false});
    table.commit(&[json!({"domainMetadata": domain})]);
    run_every_operation(&table);
    assert!(table.actions(4, "add")[0]["baseRowId"].is_i64());
}

#[test]
fn partition_columns_are_materialized_where_the_table_demands_it() {
    let feature = ("delta.feature.materializePartitionColumns", "supported");
    let table = Scratch::with("id int, p int", &["p"], &[feature]);
    let options = uc_facade::FileOptions { keep_keys: false, ..Default::default() };
    ok(table.write("1,1").files(options).execute());
    assert_eq!(table.file_columns(&table.last("add")), ["id", "p"]);
}

#[test]
fn uniform_and_collations_are_read_but_not_written() {
    let uniform = given(&[], &[], json!({"delta.universalFormat.enabledFormats": "hudi"}));
    let collated = given(&[], &["collations"], json!({}));
    collated.edit_columns(|columns| {
        let metadata = json!({"__COLLATIONS": {"s": "spark.UTF8_LCASE"}});
        columns.push(json!({"name": "s", "type": "string", "nullable": true, "metadata": metadata}))
    });
    for (table, name) in [(uniform, "UniForm"), (collated, "collations")] {
        assert_rows(table.lazy().select([col("id")]), "1; 2");
        table.assert_refuses(table.sink(table.lazy()).execute(), Unsupported, name);
    }
}

#[test]
fn an_unknown_reader_feature_is_refused_by_name() {
    let table = given(&["fromTheFuture"], &[], json!({}));
    fails(table.scan().execute(), Unsupported, "fromTheFuture");
    fails(table.reopen().scan().execute(), Unsupported, "fromTheFuture");
}
