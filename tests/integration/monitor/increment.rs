//! The rows added or changed since a version.

use uc_facade::ErrorKind;
use uc_facade::polars::prelude::*;
use uc_tests::scratch::{FEED, Scratch, VECTORS, assert_rows, fails, ok, sql};

const COLUMNS: &str = "id int, v string";

#[test]
fn appends_are_seen_once_and_compaction_adds_nothing() {
    let table = Scratch::with(COLUMNS, &["v"], &[]);
    table.append("1,a");
    let first = ok(table.scan().execute()).resume_point();
    table.append("2,a");
    table.append("3,a; 4,null");
    ok(table.optimize().execute());

    let increment = ok(table.resume(&first).execute());
    assert_eq!(increment.version, 4);
    assert_rows(increment.clone(), "2,a; 3,a; 4,null");
    assert_rows(ok(table.scan_since(3).execute()), "");
    assert_rows(ok(table.resume(&increment.resume_point()).execute()), "");
    assert_rows(ok(table.scan_since(1).filter(sql("ID > 2")).execute()), "3,a; 4,null");
}

#[test]
fn rewritten_rows_without_a_feed_are_an_error_unless_accepted() {
    let table = Scratch::with(COLUMNS, &[], &[(VECTORS.0, "false")]);
    table.append("1,a; 2,b");
    ok(table.update([("v", lit("c"))]).filter(sql("id = 2")).execute());

    fails(table.scan_since(1).execute(), ErrorKind::Unsupported, "delta.enableChangeDataFeed");
    assert_rows(ok(table.scan_since(1).accept_rewritten(true).execute()), "1,a; 2,c");
}

#[test]
fn a_feed_tells_the_changed_rows_from_the_copied() {
    for table in Scratch::both(COLUMNS, &[], &[FEED]) {
        table.append("1,a; 2,b; 3,c");
        ok(table.update([("v", lit("x"))]).filter(sql("id = 2")).execute());
        ok(table.delete(sql("id = 3")).execute());
        table.append("4,d");
        ok(table.optimize().execute());
        assert_rows(ok(table.scan_since(1).execute()), "2,x; 4,d");
    }
}

#[test]
fn a_deletion_vector_adds_nothing_and_undoing_it_adds_only_its_rows() {
    let table = Scratch::with(COLUMNS, &[], &[VECTORS]);
    table.append("1,a; 2,b; 3,c; 4,d; 5,e; 6,f; 7,g; 8,h; 9,i; 10,j");
    ok(table.delete(sql("id = 2")).execute());
    assert_rows(ok(table.scan_since(1).execute()), "");
    ok(table.restore(1).execute());
    assert_rows(ok(table.scan_since(2).execute()), "2,b");
}

#[test]
fn a_table_that_was_created_again_is_a_typed_error() {
    let table = Scratch::new(COLUMNS);
    let rows = table.frame("1,a");
    let point = ok(table.scan().execute()).resume_point();
    std::fs::remove_dir_all(table.root().join("_delta_log")).unwrap();
    for _ in 0..2 {
        ok(table.reopen().sink(rows.clone()).execute());
    }
    fails(table.resume(&point).execute(), ErrorKind::Replaced, "created again");
}

#[test]
fn an_expired_log_is_a_typed_error() {
    let table = Scratch::new(COLUMNS);
    table.append("1,a");
    table.append("2,b");
    ok(table.checkpoint());
    table.append("3,c");
    for version in 0..2 {
        std::fs::remove_file(table.root().join(format!("_delta_log/{version:020}.json"))).unwrap();
    }
    fails(table.reopen().scan_since(0).execute(), ErrorKind::VersionUnavailable, "version 1");
    fails(table.reopen().scan_since(9).execute(), ErrorKind::VersionUnavailable, "latest is 3");
    assert_rows(ok(table.reopen().scan_since(1).execute()), "2,b; 3,c");
}
