//! Writers that share nothing but the table's folder.

use std::time::Duration;

use uc_facade::polars::prelude::*;
use uc_facade::{ErrorKind, Table};
use uc_tests::scratch::*;

fn eight(table: &Scratch, write: impl Fn(Table, i32) + Sync) {
    let start = std::sync::Barrier::new(8);
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let (table, start, write) = (table.reopen(), &start, &write);
            scope.spawn(move || {
                start.wait();
                write(table, writer)
            });
        }
    });
}

#[test]
fn appends_all_land_even_as_they_create_the_table() {
    let table = Scratch::vacant();
    eight(&table, |table, writer| {
        for id in [writer, writer + 8] {
            ok(table.sink(df!("id" => [id]).unwrap()).property(TRACKING.0, TRACKING.1).execute());
        }
    });
    table.assert_holds(&Vec::from_iter((0..16).map(|id| id.to_string())).join("; "));
    let first_id = |version| table.actions(version, "add")[0]["baseRowId"].as_u64().unwrap();
    assert!((0..16).all(|version| first_id(version) == version));
}

#[test]
fn eight_writers_on_the_same_rows_all_finish() {
    for table in Scratch::both("id int, n int", &[], &[]) {
        table.append("1,0; 2,0");
        eight(&table, |table, _| {
            ok(table.update([("n", sql("n + 1"))]).filter(sql("id = 1")).execute());
        });
        table.assert_holds("1,8; 2,0");
    }
}

#[test]
fn one_application_version_lands_once_among_rivals() {
    let table = Scratch::new("id int");
    eight(&table, |table, _| {
        ok(table.sink(frame("id int", "1")).app_version("job", 1).execute());
    });
    table.assert_holds("1");
}

#[test]
fn a_conflict_is_final_when_the_reruns_are_spent() {
    let table = Scratch::new("id int");
    table.append("1; 2");
    let (ours, spy) = table.spied();
    let rival = table.delete(sql("id = 1"));
    spy.before_commit(rival.execute());
    let delete = ours.delete(sql("id = 2")).reruns(0, Duration::ZERO);
    fails(delete.execute(), ErrorKind::Conflict, "version 2 (DELETE)");
    table.assert_holds("2");
}
