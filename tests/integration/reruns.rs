//! After a conflict, the work that is still good is kept, and the files of the rest go at once.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use uc_facade::polars::prelude::*;
use uc_facade::{Clause, Mode, Report, Table};
use uc_tests::scratch::*;

/// Every file under `folder` that is not in the log.
fn data_files(folder: &Path) -> HashSet<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let entries = entries.filter(|path| !path.ends_with("_delta_log"));
    entries.flat_map(|path| if path.is_dir() { data_files(&path) } else { [path].into() }).collect()
}

/// Runs `operation`, with `rival` committing just before it does. Returns its report, and whether
/// the files that it had written by then are still there.
fn race<F: Future<Output = uc_facade::Result<Report>> + Send>(
    table: &Scratch,
    rival: impl Future<Output = uc_facade::Result<Report>> + Send + 'static,
    operation: impl FnOnce(&Table) -> F,
) -> (Report, bool) {
    let ((ours, spy), root) = (table.spied(), table.root().to_owned());
    let (before, first_attempt) = (data_files(&root), Arc::new(Mutex::new(Vec::new())));
    let noted = first_attempt.clone();
    spy.before_commit(async move {
        noted.lock().unwrap().extend(data_files(&root).difference(&before).cloned());
        rival.await
    });
    let report = ok(operation(&ours));
    assert_eq!(data_files(table.root()), logged_files(table));
    let first_attempt = first_attempt.lock().unwrap();
    assert!(!first_attempt.is_empty());
    (report, first_attempt.iter().all(|file| file.exists()))
}

/// The files that any commit names.
fn logged_files(table: &Scratch) -> HashSet<PathBuf> {
    let actions = (0..=ok(table.version())).flat_map(|version| {
        [table.actions(version, "add"), table.actions(version, "cdc")].concat()
    });
    let mut files = HashSet::new();
    for action in actions {
        files.insert(table.file_of(&action));
        if let Some(id) = action["deletionVector"]["pathOrInlineDv"].as_str() {
            let id = uuid::Uuid::from_slice(&z85::decode(id).unwrap()).unwrap();
            files.insert(table.root().join(format!("deletion_vector_{id}.bin")));
        }
    }
    files
}

fn tables(properties: Properties) -> Vec<Scratch> {
    let tables = Scratch::both("id int, p string, v int", &["p"], properties);
    tables.inspect(|table| drop(table.append("1,a,0; 2,a,0; 3,b,0"))).collect()
}

#[test]
fn an_update_adds_the_appended_rows_to_its_work() {
    for table in [&[][..], &[FEED, TRACKING]].into_iter().flat_map(tables) {
        let (report, kept) = race(&table, table.write("4,a,0; -5,a,0").execute(), |ours| {
            ours.update([("v", col("v") + lit(1))]).filter(sql("id > 1")).execute()
        });
        assert!(kept);
        assert_eq!((report.version, report.rows_updated), (3, 3));
        table.assert_holds("1,a,0; 2,a,1; 3,b,1; 4,a,1; -5,a,0");
    }
}

#[test]
fn the_feed_of_a_resumed_delete_has_every_row() {
    // The rival's file is emptied or thinned, and so needs change files or does not.
    for (appended, left) in [("4,a,0", ""), ("4,a,0; 0,a,0", "; 0,a,0")] {
        for table in tables(&[FEED]) {
            let delete = |ours: &Table| ours.delete(sql("id > 1")).execute();
            let (report, kept) = race(&table, table.write(appended).execute(), delete);
            assert!(kept);
            assert_eq!(report.rows_deleted, 3);
            table.assert_holds(&format!("1,a,0{left}"));
            table.assert_changes(3, "2,a,0,delete,3; 3,b,0,delete,3; 4,a,0,delete,3");
        }
    }
}

#[test]
fn a_merge_goes_on_unless_a_row_that_it_inserted_has_gained_a_match() {
    for (appended, is_kept, rows) in [("2,b,0", true, "2,a,9"), ("7,a,0", false, "7,a,9")] {
        for table in tables(&[FEED]) {
            let source = table.frame("2,a,9; 7,a,9");
            let merge = |ours: &Table| ours.merge(source, ["id"]).execute();
            let (report, kept) = race(&table, table.write(appended).execute(), merge);
            assert_eq!((kept, report.rows_updated), (is_kept, 2));
            let inserted = if is_kept { "; 7,a,9" } else { "" };
            table.assert_holds(&format!("1,a,0; 2,a,9; 3,b,0; {rows}{inserted}"));
        }
    }
}

#[test]
fn a_merge_that_only_inserted_starts_again_when_it_needs_change_files() {
    for table in tables(&[FEED]) {
        let source = table.frame("1,a,0; 2,a,0; 3,b,0; 7,a,9");
        let (_, kept) = race(&table, table.write("8,b,0").execute(), |ours| {
            let unmatched = Clause::not_matched_by_source_update([("v", lit(-1))]);
            ours.merge(source, ["id"])
                .when(Clause::not_matched_insert_all())
                .when(unmatched)
                .execute()
        });
        assert!(!kept);
        let changes = "7,a,9,insert,3; 8,b,0,update_preimage,3; 8,b,-1,update_postimage,3";
        table.assert_changes(3, changes);
    }
}

#[test]
fn an_overwrite_writes_its_rows_once() {
    for (mode, left) in [
        (Mode::Overwrite, ""),
        (Mode::OverwriteSchema, ""),
        (Mode::OverwritePartitions, "; 3,b,0"),
        (Mode::ReplaceWhere(sql("id > 1")), "; 1,a,0; 0,a,0"),
    ] {
        for table in tables(&[]) {
            let rows = table.frame("9,a,9");
            let sink = |ours: &Table| ours.sink(rows).mode(mode.clone()).execute();
            let (report, kept) = race(&table, table.write("4,a,0; 0,a,0").execute(), sink);
            assert!(kept, "{mode:?}");
            assert_eq!(report.rows_inserted, 1);
            table.assert_holds(&format!("9,a,9{left}"));
        }
    }
}

#[test]
fn the_files_of_spoiled_work_go_before_it_is_done_again() {
    for table in tables(&[]) {
        let (ours, spy) = table.spied();
        let (root, before) = (table.root().to_owned(), data_files(table.root()));
        let (rival, shared) = (table.delete(sql("p = 'b'")).execute(), spy.clone());
        spy.before_commit(async move {
            let first_attempt: Vec<_> = data_files(&root).difference(&before).cloned().collect();
            assert!(!first_attempt.is_empty());
            // The second attempt starts by reading a data file.
            shared.before_request(".parquet", 0, async move {
                assert!(first_attempt.iter().all(|file| !file.exists()));
                Ok(())
            });
            rival.await
        });
        ok(ours.update([("v", lit(1))]).execute());
        table.assert_holds("1,a,1; 2,a,1");
    }
}
