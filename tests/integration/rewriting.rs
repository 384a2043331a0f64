//! Rewrites of files that no longer have the table's shape, or that another engine wrote.

use std::sync::Arc;

use arrow::array::{BinaryArray, Int32Array, StringArray, TimestampMillisecondArray};
use parquet::data_type::{Int32Type, Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use serde_json::json;
use uc_facade::polars::prelude::*;
use uc_facade::{FileOptions, Report, Table};
use uc_tests::scratch::*;

type Rewrite = (fn(&Table) -> Report, fn(LazyFrame) -> LazyFrame);

fn renumbered(rows: LazyFrame) -> LazyFrame {
    rows.with_column(sql("CASE WHEN id = 2 THEN id * 10 ELSE id END").alias("id"))
}

/// Each operation, and what it does to the rows.
const REWRITES: [Rewrite; 6] = [
    (|table| ok(table.delete(sql("id = 2")).execute()), |rows| rows.filter(sql("id <> 2"))),
    (|table| ok(table.update([("id", lit(20))]).filter(sql("id = 2")).execute()), renumbered),
    (
        |table| {
            let clause = uc_facade::Clause::matched_update([("id", lit(20))]);
            ok(table.merge(frame("id int", "2"), ["id"]).when(clause).execute())
        },
        renumbered,
    ),
    (|table| ok(table.optimize().execute()), |rows| rows),
    (|table| ok(table.optimize().z_order(["id"]).execute()), |rows| rows),
    (|table| ok(table.optimize().purge(true).execute()), |rows| rows),
];

fn assert_rewrites_keep_values(columns: &str, properties: Properties, fill: impl Fn(&Scratch)) {
    for (index, (rewrite, effect)) in REWRITES.into_iter().enumerate() {
        for table in Scratch::both(columns, &[], properties) {
            fill(&table);
            let sorted = |rows: LazyFrame| collect(rows.sort(["id"], Default::default()));
            let expected = sorted(effect(table.lazy()));
            let report = rewrite(&table);
            // Only a purge may find nothing to do.
            assert!(report.committed || index == REWRITES.len() - 1);
            let found = sorted(ok(table.reopen().scan().execute()).frame);
            assert!(found.equals_missing(&expected), "rewrite {index}: {found} is not {expected}");
        }
    }
}

#[test]
fn old_files_have_other_fields_and_narrower_types() {
    let columns =
        "id int, gone int, n smallint, day date, s struct<a: int, b: string>, m map<string, int>";
    let nested = |rows: &str| {
        let entry = as_struct(vec![
            col("id").cast(DataType::String).alias("key"),
            col("id").alias("value"),
        ]);
        frame("id int, gone int, n smallint, day date", rows).lazy().with_columns([
            as_struct(vec![col("id").alias("a"), lit("old").alias("b")]).alias("s"),
            entry.implode(true).alias("m"),
        ])
    };
    assert_rewrites_keep_values(columns, &[MAPPING, TRACKING], |table| {
        let options = FileOptions { row_group_rows: 2, ..FileOptions::default() };
        let rows = "1,1,-1,2024-01-01; 2,2,null,null; 3,3,3,1969-01-01";
        ok(table.sink(nested(rows)).files(options).execute());
        ok(table.sink(nested("4,4,4,null")).execute());
        let alter = table.alter().drop_column("gone").add_column("gone int");
        let alter = alter.drop_column("s.b").add_column("s.b int").rename_column("s.a", "z");
        let alter = alter.widen_column("n decimal(20,2)").widen_column("day timestamp_ntz");
        ok(alter.widen_column("s.z bigint").widen_column("m map<string, double>").execute());
        let first =
            table.lazy().filter(sql("id = 1")).select([cols(["gone", "n", "day", "s"]).as_expr()]);
        assert_rows(first, "null,-1.00,2024-01-01 00:00:00,{1,null}");
    });
}

#[test]
fn foreign_files_have_other_encodings_and_no_statistics() {
    assert_rewrites_keep_values("id int, s string, t string, at timestamp", &[FEED], |table| {
        for (name, first) in [("a.parquet", 1), ("b.parquet", 3)] {
            let times = TimestampMillisecondArray::from(vec![1, -1]).with_timezone("+00:00");
            table.write_file(
                name,
                &[
                    ("at", Arc::new(times)),
                    ("S", Arc::new(StringArray::from(vec![Some("x"), None]))),
                    ("t", Arc::new(BinaryArray::from_vec(vec![b"y", b"z"]))),
                    ("unknown", Arc::new(Int32Array::from(vec![0, 0]))),
                    ("id", Arc::new(Int32Array::from(vec![first, first + 1]))),
                ],
                Default::default(),
            );
            table.add_file(name, json!({}));
        }
        table.assert_finds(sql("id = 1"), "1,x,y,1970-01-01 00:00:00.001 UTC");
    });
}

#[test]
fn foreign_files_hold_int96() {
    let schema = "message spark_schema { required int32 id; required int96 at; }";
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let times = [5_373_484, 2_440_588].map(|julian_day| Int96::from(vec![1000, 0, julian_day]));
    assert_rewrites_keep_values("id int, at timestamp", &[], |table| {
        for (name, ids) in [("a.parquet", [1, 2]), ("b.parquet", [3, 4])] {
            let file = std::fs::File::create(table.root().join(name)).unwrap();
            let mut writer =
                SerializedFileWriter::new(file, schema.clone(), Default::default()).unwrap();
            let mut group = writer.next_row_group().unwrap();
            let mut column = group.next_column().unwrap().unwrap();
            column.typed::<Int32Type>().write_batch(&ids, None, None).unwrap();
            column.close().unwrap();
            let mut column = group.next_column().unwrap().unwrap();
            column.typed::<Int96Type>().write_batch(&times, None, None).unwrap();
            column.close().unwrap();
            group.close().unwrap();
            writer.close().unwrap();
            table.add_file(name, json!({}));
        }
    });
}

#[test]
fn a_void_column_is_in_no_file() {
    assert_rewrites_keep_values("id int", &[FEED], |table| {
        table.append("1; 2");
        table.append("3");
        table.edit_columns(|columns| {
            columns.push(json!({"name": "v", "type": "void", "nullable": true, "metadata": {}}))
        });
    });
}
