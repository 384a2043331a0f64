use std::time::{Duration, SystemTime};

use chrono::DateTime;
use serde_json::json;
use uc_facade::ErrorKind::{InvalidInput, VersionUnavailable};
use uc_facade::polars::prelude::*;
use uc_facade::{Feature, Mode};
use uc_tests::by_hand::{HOUR, MONTH, set_time};
use uc_tests::scratch::*;

#[test]
fn a_full_vacuum_spares_live_vectors_and_writes_in_progress() {
    let table = Scratch::with("id int", &[], &[VECTORS]);
    table.append("1; 2");
    ok(table.delete(sql("id = 1")).execute());
    table.age(MONTH);
    let young = table.litter("young.parquet", Duration::from_secs(60));
    table.litter("old.parquet", MONTH);
    assert_eq!(ok(table.reopen().vacuum().full(true).execute()).files, ["old.parquet"]);
    assert!(young.exists());
    table.assert_holds("2");
}

#[test]
fn retention_counts_from_removal() {
    let table = Scratch::new("id int");
    table.append("1");
    table.age(MONTH);
    ok(table.write("2").mode(Mode::Overwrite).execute());
    table.age(HOUR);
    for full in [false, true] {
        assert_eq!(ok(table.reopen().vacuum().full(full).execute()).files_deleted, 0);
    }
    assert_rows(ok(table.scan().version(1).execute()), "1");
}

#[test]
fn a_short_retention_needs_the_check_off() {
    let table = Scratch::new("id int");
    table.assert_refuses(table.vacuum().retain_hours(0).execute(), InvalidInput, "retention");
}

#[test]
fn a_full_vacuum_tells_hidden_folders_from_partitions() {
    let table = Scratch::with("id int, _p int", &["_p"], &[]);
    table.append("1,1");
    let (hidden, orphan) = (table.litter("_checkpoints/x", MONTH), table.litter("_p=1/x", MONTH));
    ok(table.vacuum().full(true).execute());
    assert!(hidden.exists() && !orphan.exists());
    table.assert_holds("1,1");
}

#[test]
fn a_lite_vacuum_says_when_the_log_is_not_enough() {
    let table = Scratch::new("id int");
    table.append("1");
    ok(table.write("2").mode(Mode::Overwrite).execute());
    table.append("3");
    let [lost, proven] = [1, 3].map(|version| table.file_of(&table.actions(version, "add")[0]));
    table.age(MONTH * 2);
    assert!(ok(table.reopen().checkpoint()).log_files_deleted > 0);
    ok(table.reopen().delete(sql("id = 3")).execute());
    table.age(MONTH);

    assert!(ok(table.reopen().vacuum().execute()).needs_full);
    assert!(lost.exists() && !proven.exists());
    ok(table.reopen().vacuum().full(true).execute());
    assert!(!lost.exists());
    assert!(!ok(table.reopen().vacuum().execute()).needs_full);
    table.assert_holds("2");
}

#[test]
fn a_restore_lowers_no_mark() {
    let columns = "id bigint generated always as identity, v int";
    let table = Scratch::with(columns, &[], &[MAPPING, TRACKING]);
    let append = |rows| ok(table.sink(frame("v int", rows)).execute());
    append("0; 0; 0");
    append("1; 1; 1; 1; 1; 1");
    ok(table.alter().add_column("w int").execute());
    ok(table.restore(1).execute());
    append("2");
    table.assert_holds("1,0; 2,0; 3,0; 10,2");
    assert_eq!(table.last("add")["baseRowId"], 9);
    assert_eq!(table.last("metaData")["configuration"]["delta.columnMapping.maxColumnId"], "3");
}

#[test]
fn a_column_goes_only_if_it_is_mapped_and_unused() {
    let plain = Scratch::new("a int, b int");
    plain.assert_refuses(plain.alter().drop_column("a").execute(), InvalidInput, "mapping");
    plain.assert_refuses(plain.alter().rename_column("a", "z").execute(), InvalidInput, "mapping");

    let table = Scratch::with("a int, b int, g int generated always as (b + 1)", &[], &[MAPPING]);
    ok(table.alter().add_check("positive", "NOT (A <= 0)").execute());
    for (column, user) in [("a", "constraint positive"), ("b", "generated column g")] {
        table.assert_refuses(table.alter().drop_column(column).execute(), InvalidInput, user);
        let rename = table.alter().rename_column(column, "z");
        table.assert_refuses(rename.execute(), InvalidInput, user);
    }
}

#[test]
fn enabling_row_tracking_numbers_the_files() {
    let table = Scratch::with("id int", &[], &[VECTORS]);
    table.append("1; 2");
    table.append("3; 4");
    ok(table.alter().set_property(TRACKING.0, TRACKING.1).execute());
    let numbered = table.actions(3, "add");
    let mut firsts: Vec<_> = numbered.iter().map(|add| add["baseRowId"].as_i64()).collect();
    firsts.sort();
    assert_eq!(firsts, [Some(0), Some(2)]);
    ok(table.delete(sql("id = 3")).execute());
    let thinned = table.last("add");
    let before = numbered.iter().find(|add| add["path"] == thinned["path"]).unwrap();
    assert_eq!(thinned["baseRowId"], before["baseRowId"]);
    table.assert_holds("1; 2; 4");
}

#[test]
fn optimize_changes_no_data() {
    let table = Scratch::with("id int", &[], &[VECTORS]);
    table.append("1");
    ok(table.sink(frame("id int, v int", "2,2; 3,3")).evolve_schema(true).execute());
    ok(table.delete(sql("id = 2")).execute());
    let report = ok(table.optimize().execute());
    assert_eq!((report.files_removed, report.files_added), (2, 1));
    table.assert_holds("1,null; 3,3");
    assert!(table.last("add")["deletionVector"].is_null());
    for action in [table.actions(4, "add"), table.actions(4, "remove")].concat() {
        assert_eq!(action["dataChange"], false);
    }
}

#[test]
fn a_restore_takes_the_schema_back_but_not_the_protocol() {
    let table = Scratch::new("a int");
    ok(table.alter().add_column("b int").add_feature(Feature::DELETION_VECTORS).execute());
    assert_eq!(ok(table.restore(0).execute()).version, 2);
    assert_eq!(ok(table.reopen().schema()).len(), 1);
    assert_eq!(table.last("protocol")["readerFeatures"], json!(["deletionVectors"]));
}

#[test]
fn what_is_gone_cannot_be_restored_or_read() {
    let table = Scratch::new("id int");
    table.append("1");
    ok(table.write("2").mode(Mode::Overwrite).execute());
    ok(table.vacuum().retain_hours(0).check_retention(false).execute());
    table.assert_refuses(table.restore(1).execute(), VersionUnavailable, "vacuumed");
    fails(table.scan().timestamp(DateTime::UNIX_EPOCH).execute(), VersionUnavailable, "no version");
}

#[test]
fn in_commit_timestamps_outrank_file_times() {
    let table = Scratch::with("id int", &[], &[("delta.enableInCommitTimestamps", "true")]);
    table.append("1");
    table.append("2");
    (0..=2).for_each(|version| set_time(&table.commit_file(version), SystemTime::now() + HOUR));
    let millis = |version| table.actions(version, "commitInfo")[0]["inCommitTimestamp"].as_i64();
    let time = DateTime::from_timestamp_millis(millis(1).unwrap()).unwrap();
    assert_rows(ok(table.reopen().scan().timestamp(time).execute()), "1");
    let history = ok(table.reopen().history(0)).lazy();
    let shown = lines(history.select([col("timestamp").dt().timestamp(TimeUnit::Milliseconds)]));
    assert_eq!(shown, [2, 1, 0].map(|version| millis(version).unwrap().to_string()));
}

#[test]
fn history_keeps_true_versions_while_commits_land() {
    let table = Scratch::new("id int");
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for version in 1..=12 {
                ok(table.write("1").user_metadata(version.to_string()).execute());
            }
        });
        let (reader, mut is_last) = (table.reopen(), false);
        while !is_last {
            is_last = writer.is_finished();
            let history = ok(reader.history(3));
            if history.height() > 1 {
                let commits = history.lazy().filter(col("version").gt(0));
                let shown = |name| lines(commits.clone().select([col(name)]));
                assert_eq!(shown("version"), shown("userMetadata"));
            }
        }
    });
}
