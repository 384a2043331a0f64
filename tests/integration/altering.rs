//! Alter, restore and history.

use serde_json::json;
use uc_facade::ErrorKind::{AlreadyExists, InvalidInput, Unsupported, Violation};
use uc_facade::polars::prelude::*;
use uc_facade::{Feature, Mode};
use uc_tests::by_hand::{HOUR, embedded};
use uc_tests::scratch::*;

#[test]
fn properties_are_validated() {
    let table = Scratch::new("id int");
    for (key, value, kind, text) in [
        ("delta.apendOnly", "true", InvalidInput, "did you mean \"delta.appendOnly\""),
        ("delta.appendOnly", "yes", InvalidInput, "true or false"),
        ("delta.checkpointInterval", "0", InvalidInput, "above zero"),
        ("delta.logRetentionDuration", "soon", InvalidInput, "interval"),
        ("delta.deletedFileRetentionDuration", "interval -1 days", InvalidInput, "interval"),
        ("delta.dataSkippingStatsColumns", "idd", InvalidInput, "idd"),
        ("delta.columnMapping.maxColumnId", "0", InvalidInput, "kept by the table"),
        ("delta.columnMapping.mode", "id", Unsupported, "mapping"),
        ("delta.constraints.c", "id > 0", InvalidInput, "constraint"),
        ("delta.universalFormat.enabledFormats", "iceberg", Unsupported, "UniForm"),
        ("delta.feature.catalogManaged", "supported", Unsupported, "catalog"),
        ("delta.feature.collations", "supported", Unsupported, "collations"),
    ] {
        table.assert_refuses(table.alter().set_property(key, value).execute(), kind, text);
    }
    let alter = || table.alter().set_property("DELTA.logRetentionDuration", "40 days");
    table.assert_refuses(
        alter().require_existing_keys(true).execute(),
        InvalidInput,
        "no property",
    );
    ok(alter().set_property("owner", "sales").execute());
    assert!(!ok(alter().require_existing_keys(true).execute()).committed);
    ok(table.alter().unset_property("owner").execute());
    let expected = json!({"delta.logRetentionDuration": "interval 40 days"});
    assert_eq!(table.last("metaData")["configuration"], expected);
}

#[test]
fn the_protocol_rises_only_as_far_as_it_must_and_may() {
    let table = Scratch::new("id int");
    let feed = || table.alter().set_property(FEED.0, FEED.1);
    table.assert_refuses(feed().allow_protocol_upgrade(false).execute(), InvalidInput, "protocol");
    ok(feed().execute());
    assert_eq!(table.last("protocol"), json!({"minReaderVersion": 1, "minWriterVersion": 4}));
    ok(table.alter().add_feature("rowtracking".parse().unwrap()).execute());
    let features = table.last("protocol")["writerFeatures"].to_string();
    for name in ["appendOnly", "changeDataFeed", "rowTracking", "domainMetadata"] {
        assert!(features.contains(name), "{features}");
    }
}

#[test]
fn mapping_can_be_switched_on_over_existing_files() {
    let table = Scratch::with("id int, v int, p string", &["p"], &[]);
    table.append("1,2,a");
    let alter = table.alter().set_property(MAPPING.0, MAPPING.1);
    ok(alter.rename_column("p", "q").drop_column("v").add_column("v int").execute());
    table.append("2,b,3");
    table.assert_finds(col("q").eq(lit("a")), "1,a,null");
    table.assert_refuses(table.alter().drop_column("q").execute(), InvalidInput, "partition");
    table.assert_refuses(table.alter().rename_column("v", "ID").execute(), InvalidInput, "ID");
    table.assert_refuses(
        table.alter().add_column("n int not null").execute(),
        InvalidInput,
        "NULL",
    );
}

#[test]
fn each_widening_reads_and_filters_old_files() {
    for (from, to, value, filter, widened) in [
        ("tinyint", "int", "-5", "v = -5", "-5"),
        ("int", "double", "3", "v > 2.5", "3.0"),
        ("float", "double", "0.5", "v = 0.5", "0.5"),
        ("int", "decimal(12,2)", "3", "v = 3", "3.00"),
        ("decimal(5,2)", "decimal(20,4)", "1.25", "v = 1.25", "1.2500"),
        ("date", "timestamp_ntz", "2024-01-02", "v = DATE '2024-01-02'", "2024-01-02 00:00:00"),
    ] {
        for partitions in [&[][..], &["v"]] {
            println!("{from} to {to}, partitioned by {partitions:?}");
            let table = Scratch::with(&format!("id int, v {from}"), partitions, &[]);
            table.append(&format!("1,{value}"));
            ok(table.checkpoint());
            ok(table.alter().widen_column(format!("v {to}")).execute());
            let expected = lines(frame(&format!("id int, v {to}"), &format!("1,{widened}")));
            table.assert_finds(sql(filter), &expected[0]);
            let narrow = table.alter().widen_column(format!("v {from}"));
            table.assert_refuses(narrow.execute(), InvalidInput, "cannot be widened");
        }
    }
}

#[test]
fn comments_are_set() {
    let table = Scratch::new("s struct<a: int>");
    ok(table.alter().comment("orders").comment_column("s.a", "amount").execute());
    let metadata = table.last("metaData");
    assert_eq!(metadata["description"], "orders");
    let field = &embedded(&metadata["schemaString"])["fields"][0]["type"]["fields"][0];
    assert_eq!(field["metadata"]["comment"], "amount");
}

#[test]
fn a_check_is_tested_on_the_live_rows() {
    for table in Scratch::both("x int", &[], &[]) {
        table.append("-1; 1");
        let add = || table.alter().add_check("positive", "x > 0").execute();
        table.assert_refuses(add(), Violation, "x = -1");
        ok(table.delete(sql("x < 0")).execute());
        ok(add());
        table.assert_refuses(add(), AlreadyExists, "positive");
        ok(table.alter().drop_check("POSITIVE").execute());
        table.append("-2");
    }
}

#[test]
fn a_restore_goes_by_time_and_may_lose_files_or_features_if_asked() {
    let table = Scratch::new("id int");
    table.append("1");
    table.append("2");
    table.age(HOUR);
    ok(table.delete(sql("id = 1")).execute());
    ok(table.reopen().restore(chrono::Utc::now() - HOUR / 2).execute());
    table.assert_holds("1; 2");

    ok(table.delete(sql("id = 1")).execute());
    ok(table.alter().add_feature(Feature::DELETION_VECTORS).execute());
    ok(table.vacuum().retain_hours(0).check_retention(false).execute());
    ok(table.restore(2).ignore_missing_files(true).allow_protocol_downgrade(true).execute());
    table.assert_holds("2");
    assert_eq!(table.last("protocol"), json!({"minReaderVersion": 1, "minWriterVersion": 2}));
}

#[test]
fn a_restore_to_before_row_tracking_leaves_every_file_numbered() {
    let table = Scratch::new("id int");
    table.append("1");
    ok(table.write("2").mode(Mode::Overwrite).execute());
    ok(table.alter().set_property(TRACKING.0, TRACKING.1).execute());
    ok(table.restore(1).execute());
    table.assert_holds("1");
    assert_eq!(table.last("add")["baseRowId"], 1);
}

#[test]
fn history_is_flat_and_newest_first() {
    let table = Scratch::new("id int");
    table.append("1; 2");
    ok(table.restore(0).execute());
    let history = ok(table.history(0));
    assert_eq!(history.get_column_names()[..3], ["version", "timestamp", "operation"]);
    let shown = history.select(["version", "operation", "parameter_version", "numOutputRows"]);
    assert_eq!(
        lines(shown.unwrap()),
        ["2,RESTORE,0,null", "1,WRITE,null,2", "0,CREATE TABLE,null,null"]
    );
    assert_eq!(history["numOutputRows"].dtype(), &DataType::Int64);
    assert!(history["engineInfo"].str().unwrap().get(0).unwrap().starts_with("uc-polars/"));
}

#[test]
fn a_short_history_reads_only_its_commits() {
    let table = Scratch::new("id int");
    for id in ["1", "2", "3"] {
        table.append(id);
    }
    ok(table.checkpoint());
    let (spied, spy) = table.spied();
    assert_eq!(ok(spied.history(2)).height(), 2);
    assert_eq!(spy.take_reads(".json").len(), 2);
}

#[test]
fn a_widened_float_is_above_its_logged_bound() {
    let table = Scratch::new("v float");
    table.append("0.1");
    ok(table.alter().widen_column("v double").execute());
    assert_eq!(ok(table.delete(sql("v > 0.1")).execute()).rows_deleted, 1);
}

#[test]
fn a_length_can_only_grow() {
    let table = Scratch::new("s varchar(2), t string");
    for narrower in ["s varchar(1)", "s char(2)", "t varchar(9)"] {
        table.assert_refuses(
            table.alter().widen_column(narrower).execute(),
            InvalidInput,
            "length",
        );
    }
    ok(table.alter().widen_column("s varchar(3)").execute());
    table.append("abc,x");
    table.assert_refuses(table.write("abcd,x").execute(), Violation, "3 characters");
    ok(table.alter().widen_column("s string").execute());
    table.append("abcd,x");
    assert_eq!(table.last("protocol")["minReaderVersion"], 1);
}

#[test]
fn lengths_stay_with_their_struct_fields() {
    let table = Scratch::new("s struct<a: varchar(1), b: string, c: varchar(3), n: int>");
    let spelling = || {
        let schema = embedded(&table.last("metaData")["schemaString"]);
        schema["fields"][0]["metadata"]["__CHAR_VARCHAR_TYPE_STRING"].clone()
    };
    let alter = table.alter().set_property(MAPPING.0, MAPPING.1).drop_column("s.a");
    ok(alter
        .rename_column("s.c", "s.d")
        .add_column("s.e char(2)")
        .widen_column("s.n long")
        .execute());
    assert_eq!(spelling(), "struct<`b`:string,`d`:varchar(3),`n`:bigint,`e`:char(2)>");

    let write = |rows| {
        let fields = frame("b string, d string, f string", rows).lazy();
        let rows = fields.select([as_struct(vec![col("b"), col("d"), col("f")]).alias("s")]);
        table.sink(rows).evolve_schema(true).execute()
    };
    ok(write("long,abc,long"));
    assert_eq!(spelling(), "struct<`b`:string,`d`:varchar(3),`n`:bigint,`e`:char(2),`f`:string>");
    table.assert_refuses(write("x,abcd,x"), Violation, "3 characters");
}

#[test]
fn a_rename_does_not_move_a_column() {
    let table = Scratch::with("a int", &[], &[MAPPING]);
    table.assert_refuses(
        table.alter().rename_column("a", "b.c").execute(),
        InvalidInput,
        "backticks",
    );
    ok(table.alter().rename_column("a", "`b.c`").execute());
    assert!(ok(table.schema()).contains("b.c"));
}

#[test]
fn a_writer_feature_locks_out_no_reader_of_a_mapped_table() {
    let table = Scratch::with("a int", &[], &[MAPPING]);
    ok(table.alter().set_property(TRACKING.0, TRACKING.1).execute());
    assert_eq!(table.last("protocol")["minReaderVersion"], 2);
    table.append("1; 2");
    ok(table.alter().set_property(VECTORS.0, VECTORS.1).execute());
    assert_eq!(
        table.last("protocol")["readerFeatures"],
        json!(["columnMapping", "deletionVectors"])
    );
    table.assert_holds("1; 2");
}

#[test]
fn a_partitioned_table_cannot_be_clustered() {
    let table = Scratch::with("a int, p int", &["p"], &[]);
    for alter in [table.alter().cluster_by(["a"]), table.alter().add_feature(Feature::CLUSTERING)] {
        table.assert_refuses(alter.execute(), InvalidInput, "both clustered and partitioned");
    }
}

#[test]
fn in_commit_timestamps_can_come_and_go() {
    let (table, key) = (Scratch::new("a int"), "delta.enableInCommitTimestamps");
    for (value, is_stamped) in [("true", true), ("false", false), ("true", true)] {
        ok(table.alter().set_property(key, value).execute());
        let version = table.append("1").version;
        assert_eq!(table.last("commitInfo")["inCommitTimestamp"].is_i64(), is_stamped);
        std::thread::sleep(std::time::Duration::from_millis(5));
        assert_eq!(ok(table.reopen().pinned(chrono::Utc::now()).version()), version);
    }
    ok(table.restore(0).execute());
    assert!(table.last("commitInfo")["inCommitTimestamp"].is_i64());
}

#[test]
fn a_restore_waits_for_a_vacuum_to_end() {
    let table = Scratch::new("id int");
    table.append("1");
    ok(table.delete(lit(true)).execute());
    let restore = || table.restore(1).reruns(0, HOUR).execute();
    table.commit(&[json!({"commitInfo": {"operation": "VACUUM START"}})]);
    table.assert_refuses(restore(), uc_facade::ErrorKind::Conflict, "vacuum of version 3");
    table.commit(&[json!({"commitInfo": {"operation": "VACUUM END"}})]);
    ok(restore());
    table.assert_holds("1");
}
