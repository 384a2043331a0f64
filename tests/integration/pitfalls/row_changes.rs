use std::sync::Arc;

use arrow::array::Int32Array;
use serde_json::json;
use uc_facade::ErrorKind::{InvalidInput, Violation};
use uc_facade::polars::prelude::*;
use uc_facade::{FileOptions, Mode};
use uc_tests::by_hand::embedded;
use uc_tests::scratch::*;

const TEN: &str = "0; 1; 2; 3; 4; 5; 6; 7; 8; 9";

#[test]
fn a_null_condition_deletes_nothing() {
    for table in Scratch::both("x int", &[], &[]) {
        table.append("1; null; 9");
        assert_eq!(ok(table.delete(col("x").gt(5)).execute()).rows_deleted, 1);
        table.assert_holds("1; null");
    }
}

#[test]
fn assignments_see_the_old_row() {
    for table in Scratch::both("a int, b int", &[], &[]) {
        table.append("1,2; 5,6");
        ok(table.update([("a", col("b")), ("b", col("a"))]).filter(sql("a = 1")).execute());
        table.assert_holds("2,1; 5,6");
    }
}

#[test]
fn an_update_neither_wraps_nor_rounds() {
    for table in Scratch::both("x int, y bigint", &[], &[]) {
        table.append("2147483647,9223372036854775807");
        let update = |name: &str, value| table.update([(name.to_owned(), value)]).execute();
        table.assert_refuses(update("x", col("x") + lit(1)), InvalidInput, "2147483648");
        table.assert_refuses(update("x", lit(1.9)), InvalidInput, "1.9");
        let overflow = update("y", col("y") + lit(1));
        table.assert_refuses(overflow, uc_facade::ErrorKind::Query, "9223372036854775808");
    }
}

#[test]
fn conditions_and_assignments_are_row_wise() {
    let x = || col("x");
    for table in Scratch::both("x int", &[], &[]) {
        table.append("1; 2");
        let window = x().max().over([x()]).unwrap();
        for term in [x().mean(), window, x().shift(lit(1)), x().reverse(), len()] {
            let delete = table.delete(x().gt(term.clone()));
            table.assert_refuses(delete.execute(), InvalidInput, "other rows");
            table.assert_refuses(table.update([("x", term)]).execute(), InvalidInput, "other rows");
        }
    }
}

#[test]
fn an_assignment_is_evaluated_once_for_data_and_feed() {
    for table in Scratch::both("x int", &[], &[FEED]) {
        table.append("0; 7");
        let calls = std::sync::atomic::AtomicI32::new(1);
        let next = col("x").map(
            move |values| Ok(values + calls.fetch_add(1, std::sync::atomic::Ordering::SeqCst)),
            |_, field| Ok(field.clone()),
        );
        ok(table.update([("x", next)]).filter(sql("x = 0")).execute());
        table.assert_holds("1; 7");
        table.assert_changes(2, "0,update_preimage,2; 1,update_postimage,2");
    }
}

#[test]
fn timestamp_partitions_are_compared_parsed() {
    for mode in [Mode::OverwritePartitions, Mode::ReplaceWhere(sql("p = '2024-01-01 00:00:00'"))] {
        let table = Scratch::with("id int, p timestamp", &["p"], &[]);
        table.write_file("a", &[("id", Arc::new(Int32Array::from(vec![1])))], Default::default());
        table.add_file("a", json!({"partitionValues": {"p": "2024-01-01 00:00:00"}}));
        let rows = table.lazy().with_column(lit(2).cast(DataType::Int32).alias("id"));
        ok(table.sink(rows).mode(mode).execute());
        table.assert_holds("2,2024-01-01 00:00:00 UTC");
        assert_eq!(table.last("add")["partitionValues"]["p"], "2024-01-01T00:00:00.000000Z");
    }
}

#[test]
fn an_update_moves_a_row_between_partitions() {
    for table in Scratch::both("id int, p string", &["p"], &[]) {
        table.append("1,a; 2,a");
        ok(table.update([("p", lit("b"))]).filter(sql("id = 1")).execute());
        table.assert_finds(col("p").eq(lit("a")), "2,a");
        table.assert_finds(col("p").eq(lit("b")), "1,b");
    }
}

#[test]
fn a_delete_passes_over_files_that_lack_its_column() {
    for table in Scratch::both("id int", &[], &[]) {
        table.append("1");
        ok(table.sink(frame("id int, v int", "2,1; 3,0")).evolve_schema(true).execute());
        ok(table.delete(sql("v = 1")).execute());
        table.assert_holds("1,null; 3,0");
    }
}

#[test]
fn an_overwrite_keeps_within_its_predicate() {
    for table in Scratch::both("id int, p string", &["p"], &[]) {
        table.append("1,a");
        let write = table.write("2,a; 3,b").mode(Mode::ReplaceWhere(sql("p = 'a'")));
        table.assert_refuses(write.execute(), Violation, "predicate");
    }
}

#[test]
fn a_second_delete_extends_the_vector() {
    let table = Scratch::with("id int", &[], &[VECTORS]);
    table.append(TEN);
    ok(table.delete(sql("id = 0")).execute());
    ok(table.delete(sql("id = 5")).execute());
    table.assert_holds("1; 2; 3; 4; 6; 7; 8; 9");
    let [add] = &table.actions(3, "add")[..] else { panic!("one add was expected") };
    let stats = embedded(&add["stats"]);
    assert_eq!(add["deletionVector"]["cardinality"], 2);
    assert_eq!((&stats["numRecords"], &stats["tightBounds"]), (&json!(10), &json!(false)));
    assert_eq!(
        table.last("remove")["deletionVector"],
        table.actions(2, "add")[0]["deletionVector"]
    );
}

#[test]
fn push_down_respects_hidden_rows() {
    for table in Scratch::both("id int", &[], &[]) {
        let two_groups = FileOptions { row_group_rows: 5, ..FileOptions::default() };
        ok(table.write(TEN).files(two_groups).execute());
        assert_eq!(table.footer(&table.last("add")).num_row_groups(), 2);
        ok(table.delete(sql("id in (0, 9)")).execute());
        table.assert_finds(col("id").gt(4), "5; 6; 7; 8");
        assert_rows(table.lazy().limit(2), "1; 2");
        assert_rows(table.lazy().slice(3, 2), "4; 5");
        assert_rows(table.lazy().tail(2), "7; 8");
        assert_rows(table.lazy().select([len()]), "8");
        assert_rows(table.lazy().select([col("id").max()]), "8");
    }
}

#[test]
fn without_the_property_a_delete_rewrites() {
    let table = Scratch::with("id int", &[], &[VECTORS]);
    table.append("0; 1; 2");
    ok(table.delete(sql("id = 0")).execute());
    ok(table.alter().unset_property(VECTORS.0).execute());
    assert_eq!(ok(table.delete(sql("id = 1")).execute()).rows_copied, 1);
    assert!(table.last("add")["deletionVector"].is_null());
    table.assert_holds("2");
}

#[test]
fn a_vector_file_has_the_layout_of_the_protocol() {
    let table = Scratch::with("id int", &[], &[VECTORS, ("delta.randomizeFilePrefixes", "true")]);
    table.append(TEN);
    ok(table.delete(sql("id in (0, 5)")).execute());
    let vector = &table.last("add")["deletionVector"];
    let encoded = vector["pathOrInlineDv"].as_str().unwrap();
    let (prefix, id) = encoded.split_at(encoded.len() - 20);
    let id = uuid::Uuid::from_slice(&z85::decode(id).unwrap()).unwrap();
    let path = table.root().join(prefix).join(format!("deletion_vector_{id}.bin"));
    let bytes = std::fs::read(path).unwrap();

    let (head, rest) = bytes.split_at(5);
    let (body, checksum) = rest.split_at(rest.len() - 4);
    assert_eq!((head[0], &head[1..]), (1, &(body.len() as u32).to_be_bytes()[..]));
    assert_eq!((&vector["offset"], &vector["sizeInBytes"]), (&json!(1), &json!(body.len())));
    assert_eq!(body[..4], 1_681_511_377_u32.to_le_bytes());
    let rows = roaring::RoaringTreemap::deserialize_from(&body[4..]).unwrap();
    assert_eq!(Vec::from_iter(rows), [0, 5]);
    assert_eq!(checksum, crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(body).to_be_bytes());
}
