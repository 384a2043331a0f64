use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};
use uc_facade::polars::prelude::*;
use uc_facade::{ErrorKind, Mode};
use uc_tests::by_hand::set_time;
use uc_tests::scratch::*;

#[test]
fn an_update_shows_only_its_rows() {
    for table in Scratch::both("id int, v string", &[], &[FEED]) {
        table.append("1,a; 2,b; 3,c");
        ok(table.update([("v", lit("z"))]).filter(sql("id = 2")).execute());
        table.assert_changes(2, "2,b,update_preimage,2; 2,z,update_postimage,2");
    }
}

#[test]
fn change_files_hold_the_inserts_of_a_merge() {
    for table in Scratch::both("id int, v string", &[], &[FEED]) {
        table.append("1,a; 2,b");
        ok(table.merge(table.frame("1,z; 4,d"), ["id"]).execute());
        table.assert_changes(2, "1,a,update_preimage,2; 1,z,update_postimage,2; 4,d,insert,2");
        let files = table.actions(2, "cdc");
        let rows = files.iter().map(|file| table.footer(file).file_metadata().num_rows());
        assert_eq!(rows.sum::<i64>(), 3);
    }
}

#[test]
fn an_overwrite_shows_and_an_optimize_does_not() {
    for table in Scratch::both("id int", &[], &[FEED]) {
        table.append("1");
        ok(table.write("2").mode(Mode::Overwrite).execute());
        table.append("3");
        assert!(ok(table.optimize().execute()).committed);
        table.assert_changes(2, "1,delete,2; 2,insert,2; 3,insert,3");
    }
}

#[test]
fn a_swapped_vector_shows_the_difference() {
    let table = Scratch::with("id int", &[], &[FEED, VECTORS]);
    table.append("0; 1; 2; 3");
    ok(table.delete(sql("id = 0")).execute());
    ok(table.delete(sql("id = 2")).execute());
    assert!(table.actions(3, "cdc").is_empty());
    table.assert_changes(3, "2,delete,3");
    ok(table.restore(2).execute());
    table.assert_changes(4, "2,insert,4");
}

#[test]
fn a_range_of_times_includes_both_ends() {
    let table = Scratch::with("id int", &[], &[FEED]);
    let time = |version: u64| SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000 + version);
    for id in ["1", "2", "3"] {
        table.append(id);
    }
    (0..=3).for_each(|version| set_time(&table.commit_file(version), time(version)));
    let at = |version| DateTime::<Utc>::from(time(version));
    let feed = ok(table.reopen().changes(at(1)).to(at(2)).execute());
    assert_rows(
        feed.frame.select([col("id"), col("_commit_timestamp")]),
        "1,2023-11-14 22:13:21 UTC; 2,2023-11-14 22:13:22 UTC",
    );
}

#[test]
fn there_is_no_feed_from_before_it_was_enabled() {
    let table = Scratch::new("id int");
    table.append("1");
    ok(table.alter().set_property(FEED.0, FEED.1).execute());
    table.append("2");
    fails(table.changes(1).execute(), ErrorKind::InvalidInput, "feed");
    table.assert_changes(2, "2,insert,3");
}
