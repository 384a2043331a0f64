use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;
use uc_facade::ErrorKind::{Conflict, Unsupported, Violation};
use uc_facade::polars::prelude::*;
use uc_facade::{Clause, Mode};
use uc_tests::by_hand::embedded;
use uc_tests::scratch::*;

#[test]
fn merges_on_different_partitions_both_commit() {
    for table in Scratch::both("id int, p string, v int", &["p"], &[]) {
        table.append("1,a,0; 2,a,0; 1,b,0; 2,b,0");
        let (ours, spy) = table.spied();
        let rival = table.merge(table.frame("1,a,1"), ["id"]).and(sql("t.p = 'a'"));
        spy.before_commit(rival.execute());
        let merge = ours.merge(table.frame("1,b,2"), ["id"]).and(sql("t.p = 'b'"));
        assert_eq!(ok(merge.reruns(0, Duration::ZERO).execute()).version, 3);
        table.assert_holds("1,a,1; 2,a,0; 1,b,2; 2,b,0");
    }
}

#[test]
fn two_upserts_insert_one_row() {
    for table in Scratch::both("id int, v string", &[], &[]) {
        let (ours, spy) = table.spied();
        let rival = table.merge(table.frame("7,first"), ["id"]);
        spy.before_commit(rival.execute());
        assert_eq!(ok(ours.merge(table.frame("7,second"), ["id"]).execute()).rows_updated, 1);
        table.assert_holds("7,second");
    }
}

#[test]
fn optimize_does_not_undo_a_delete() {
    for table in Scratch::both("id int", &[], &[]) {
        table.append("1; 2");
        table.append("3");
        let (ours, spy) = table.spied();
        let rival = table.delete(sql("id = 2"));
        spy.before_commit(rival.execute());
        assert_eq!(ok(ours.optimize().execute()).version, 4);
        table.assert_holds("1; 3");
    }
}

#[test]
fn an_overwrite_from_a_stale_scan_is_a_conflict() {
    let table = Scratch::new("id int");
    table.append("1");
    let stale = table.lazy().with_column(col("id") * lit(10));
    ok(table.reopen().sink(table.frame("2")).execute());
    table.assert_refuses(table.sink(stale).mode(Mode::Overwrite).execute(), Conflict, "version 2");
    table.assert_holds("1; 2");
}

#[test]
fn a_merge_that_only_inserts_is_not_blind() {
    let table = Scratch::new("id int");
    table.append("1");
    assert_eq!(table.last("commitInfo")["isBlindAppend"], true);
    ok(table.merge(table.frame("2"), ["id"]).when(Clause::not_matched_insert_all()).execute());
    assert_eq!(table.last("commitInfo")["isBlindAppend"], false);
}

#[test]
fn an_append_that_races_a_check_is_checked() {
    let table = Scratch::new("x int");
    let (ours, spy) = table.spied();
    let rival = table.alter().add_check("positive", "x > 0");
    spy.before_commit(rival.execute());
    fails(ours.sink(table.frame("-1")).execute(), Violation, "positive");
    table.assert_holds("");
}

#[test]
fn a_check_that_races_an_append_sees_its_rows() {
    let table = Scratch::new("x int");
    let (ours, spy) = table.spied();
    let rival = table.write("-1");
    spy.before_commit(rival.execute());
    fails(ours.alter().add_check("positive", "x > 0").execute(), Violation, "x = -1");
}

#[test]
fn an_append_that_races_for_identities_is_numbered_again() {
    let table = Scratch::new("id bigint generated always as identity, v string");
    let (ours, spy) = table.spied();
    let rival = table.sink(frame("v string", "first"));
    spy.before_commit(rival.execute());
    ok(ours.sink(frame("v string", "second")).execute());
    table.assert_holds("1,first; 2,second");
}

#[test]
fn a_remainder_has_the_sign_of_the_dividend() {
    let table = Scratch::new("x int");
    ok(table.alter().add_check("odd", "x % 2 = 1").execute());
    table.append("7");
    table.assert_refuses(table.write("-7").execute(), Violation, "x = -7");
}

#[test]
fn a_repeated_write_or_a_lost_reply_gives_the_rows_once() {
    let table = Scratch::new("id int");
    for committed in [true, false] {
        assert_eq!(ok(table.write("1").app_version("job", 1).execute()).committed, committed);
    }
    assert_eq!(ok(table.reopen().app_version("job")), Some(1));
    let (ours, spy) = table.spied();
    spy.lose_next_reply();
    assert_eq!(ok(ours.sink(table.frame("2")).execute()).version, 2);
    table.assert_holds("1; 2");
}

#[test]
fn a_check_that_comes_out_null_is_broken() {
    let table = Scratch::new("x int");
    ok(table.alter().add_check("positive", "x > 0").execute());
    table.assert_refuses(table.write("1; null").execute(), Violation, "x = null");
}

#[test]
fn an_append_only_table_keeps_its_rows() {
    for table in Scratch::both("x int", &[], &[("delta.appendOnly", "true")]) {
        table.append("1; 2");
        let text = "append-only";
        table.assert_refuses(table.delete(sql("x = 1")).execute(), Violation, text);
        table.assert_refuses(table.update([("x", lit(3))]).execute(), Violation, text);
        table.assert_refuses(table.merge(table.frame("1"), ["x"]).execute(), Violation, text);
        table.assert_refuses(table.restore(0).execute(), Violation, text);
        for mode in [Mode::Overwrite, Mode::OverwritePartitions, Mode::OverwriteSchema] {
            table.assert_refuses(table.write("3").mode(mode).execute(), Violation, text);
        }
        table.append("3");
        assert!(ok(table.optimize().execute()).committed);
    }
}

#[test]
fn an_unknown_writer_feature_stops_every_write() {
    let table = Scratch::new("x int");
    table.append("1");
    let name = "fromTheFuture";
    let protocol = json!({"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": [name]});
    table.commit(&[json!({"protocol": protocol})]);
    table.assert_holds("1");
    table.assert_refuses(table.write("2").execute(), Unsupported, name);
    table.assert_refuses(table.delete(lit(true)).execute(), Unsupported, name);
    table.assert_refuses(table.update([("x", lit(3))]).execute(), Unsupported, name);
    table.assert_refuses(table.merge(table.frame("1"), ["x"]).execute(), Unsupported, name);
    table.assert_refuses(table.alter().comment("new").execute(), Unsupported, name);
    table.assert_refuses(table.optimize().execute(), Unsupported, name);
    table.assert_refuses(table.restore(0).execute(), Unsupported, name);
    table.assert_refuses(table.vacuum().execute(), Unsupported, name);
    table.assert_refuses(table.checkpoint(), Unsupported, name);
}

/// Each live row's id by its column `id`, worked out from the files as the protocol says.
fn row_ids(table: &Scratch) -> BTreeMap<i32, i64> {
    let snapshot = ok(table.log().latest());
    let [stored, _] = snapshot.definition().row_tracking_columns().unwrap();
    let mut ids = BTreeMap::new();
    for file in ok(snapshot.files()).iter() {
        let bytes = std::fs::File::open(table.root().join(&file.path)).unwrap();
        let rows = ParquetReader::new(bytes).finish().unwrap();
        let hidden = file.deletion_vector.as_ref().map(|rows| ok(rows.read(snapshot.storage())));
        let is_live = |row: &usize| hidden.as_ref().is_none_or(|rows| !rows.contains(*row as u64));
        for row in (0..rows.height()).filter(is_live) {
            let kept = rows.column(stored).ok().and_then(|ids| ids.i64().unwrap().get(row));
            let key = rows.column("id").unwrap().i32().unwrap().get(row).unwrap();
            ids.insert(key, kept.unwrap_or(file.base_row_id.unwrap() + row as i64));
        }
    }
    ids
}

#[test]
fn row_ids_survive_update_merge_and_optimize() {
    for table in Scratch::both("id int, v int", &[], &[TRACKING]) {
        table.append("1,0; 2,0; 3,0");
        table.append("4,0");
        let before = row_ids(&table);
        ok(table.update([("v", lit(1))]).filter(sql("id = 2")).execute());
        assert_eq!(row_ids(&table), before);
        ok(table.merge(table.frame("3,5"), ["id"]).execute());
        ok(table.optimize().execute());
        assert_eq!(row_ids(&table), before);
        assert!(ok(table.optimize().z_order(["v", "id"]).execute()).committed);
        assert_eq!(row_ids(&table), before);

        let mark = embedded(&table.last("domainMetadata")["configuration"]);
        table.append("5,0");
        assert!(row_ids(&table)[&5] > mark["rowIdHighWaterMark"].as_i64().unwrap());
    }
}

#[test]
fn identities_go_on_from_the_mark() {
    let table = Scratch::new("id bigint generated always as identity, v int");
    table.edit_columns(|columns| columns[0]["metadata"]["delta.identity.highWaterMark"] = 3.into());
    ok(table.sink(frame("v int", "0; 0")).execute());
    table.assert_holds("4,0; 5,0");
    let schema = embedded(&table.last("metaData")["schemaString"]);
    assert_eq!(schema["fields"][0]["metadata"]["delta.identity.highWaterMark"], 5);
    table.assert_refuses(table.write("9,0").execute(), Violation, "identity");
    table.assert_refuses(table.update([("id", lit(9))]).execute(), Violation, "identity");
}
