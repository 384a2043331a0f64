use std::sync::Arc;

use arrow::array::{Float64Array, Int32Array, TimestampMicrosecondArray};
use serde_json::json;
use uc_facade::ErrorKind::Violation;
use uc_facade::polars::prelude::*;
use uc_tests::by_hand::embedded;
use uc_tests::scratch::*;

#[test]
fn odd_partition_values_survive() {
    let table = Scratch::with("id int, p string", &["p"], &[]);
    for (id, value) in ["a b", "a/b", "100%", "a%20b", "é=1", ".."].into_iter().enumerate() {
        let row = format!("{id},{value}");
        table.append(&row);
        let add = table.last("add");
        assert_eq!(add["partitionValues"]["p"], value);
        assert!(table.file_of(&add).is_file(), "{add}");
        table.assert_finds(col("p").eq(lit(value)), &row);
    }
}

#[test]
fn an_empty_partition_value_is_null() {
    let table = Scratch::with("id int, p string", &["p"], &[]);
    ok(table.sink(df!("id" => [1, 2, 3], "p" => [Some(""), None, Some("x")]).unwrap()).execute());
    table.assert_finds(col("p").is_null(), "1,null; 2,null");
    for add in table.actions(1, "add") {
        assert!(!add["partitionValues"].to_string().contains("HIVE"), "{add}");
    }
    assert!(ok(table.checkpoint()).written);
    table.assert_finds(col("p").is_null(), "1,null; 2,null");
}

#[test]
fn partition_values_come_from_the_log() {
    let table = Scratch::with("id int, p string", &["p"], &[]);
    std::fs::create_dir(table.root().join("p=z")).unwrap();
    for (name, value) in [("a.parquet", "x"), ("p=z/b.parquet", "y")] {
        table.write_file(name, &[("id", Arc::new(Int32Array::from(vec![1])))], Default::default());
        table.add_file(name, json!({"partitionValues": {"p": value}}));
    }
    table.assert_holds("1,x; 1,y");
}

#[test]
fn partition_values_keep_their_spelling_through_rewrites() {
    for table in Scratch::both("id int, s string, d decimal(5,2)", &["s", "d"], &[]) {
        table.append("1,007,-0.05; 2,007,-0.05");
        ok(table.update([("id", lit(3))]).filter(sql("id = 1")).execute());
        ok(table.merge(table.frame("2,007,-0.05; 4,007,-0.05"), ["id"]).execute());
        assert!(ok(table.optimize().execute()).committed);
        table.assert_holds("2,007,-0.05; 3,007,-0.05; 4,007,-0.05");
        for add in (1..=4).flat_map(|version| table.actions(version, "add")) {
            assert_eq!(add["partitionValues"], json!({"s": "007", "d": "-0.05"}));
        }
    }
}

#[test]
fn a_logged_timestamp_bound_may_be_a_millisecond_low() {
    let table = Scratch::new("ts timestamp");
    let times = TimestampMicrosecondArray::from(vec![456_789]).with_timezone("+00:00");
    table.write_file("a.parquet", &[("ts", Arc::new(times))], Default::default());
    let bound = json!({"ts": "1970-01-01T00:00:00.456Z"});
    let stats =
        json!({"numRecords": 1, "minValues": bound, "maxValues": bound, "nullCount": {"ts": 0}});
    table.add_file("a.parquet", json!({"stats": stats.to_string()}));
    let time = Scalar::new_datetime(456_500, TimeUnit::Microseconds, Some(TimeZone::UTC));
    table.assert_finds(col("ts").gt(lit(time)), "1970-01-01 00:00:00.456789 UTC");
}

#[test]
fn a_shortened_string_bound_is_still_a_bound() {
    for letter in ["a", "é", "\u{10FFFF}"] {
        let (table, long) = (Scratch::new("s string"), letter.repeat(100));
        table.append(&long);
        table.assert_finds(col("s").eq(lit(long.as_str())), &long);
        let stats = embedded(&table.last("add")["stats"]);
        assert!(stats["maxValues"]["s"].as_str().is_none_or(|max| max >= long.as_str()), "{stats}");
        assert!(stats["minValues"]["s"].as_str().is_none_or(|min| min <= long.as_str()), "{stats}");
    }
}

#[test]
fn nan_is_above_every_bound() {
    let table = Scratch::new("x double");
    ok(table.sink(df!("x" => [1.0, f64::NAN]).unwrap()).execute());
    let stats = embedded(&table.last("add")["stats"]);
    assert!(stats["maxValues"]["x"].is_null() && stats["minValues"]["x"].is_null(), "{stats}");
    table.assert_finds(col("x").gt(lit(5.0)), "NaN");

    let values = Arc::new(Float64Array::from(vec![1.0, f64::NAN]));
    table.write_file("a.parquet", &[("x", values)], Default::default());
    let stats =
        r#"{"numRecords":2,"minValues":{"x":1.0},"maxValues":{"x":1.0},"nullCount":{"x":0}}"#;
    table.add_file("a.parquet", json!({"stats": stats}));
    table.assert_finds(col("x").gt(lit(5.0)), "NaN; NaN");

    ok(table.sink(df!("x" => [f64::INFINITY]).unwrap()).execute());
    assert_eq!(embedded(&table.last("add")["stats"])["numRecords"], 1);
    table.assert_finds(col("x").gt(lit(5.0)), "NaN; NaN; inf");
    assert_eq!(ok(table.delete(sql("x > 5")).execute()).rows_deleted, 3);
}

#[test]
fn statistics_spell_dates_and_nest_fields() {
    let table = Scratch::vacant();
    let inner = as_struct(vec![(col("id") + lit(1)).alias("id")]).alias("s");
    let rows = frame("id int, day date", "1,2024-01-02").lazy().with_column(inner);
    ok(table.sink(rows).execute());
    let stats = embedded(&table.last("add")["stats"]);
    let bounds = json!({"id": 1, "day": "2024-01-02", "s": {"id": 2}});
    assert_eq!((&stats["minValues"], &stats["maxValues"]), (&bounds, &bounds));
    assert_eq!(stats["nullCount"], json!({"id": 0, "day": 0, "s": {"id": 0}}));
}

#[test]
fn missing_statistics_prove_nothing() {
    let table = Scratch::new("x int");
    for (name, fields) in [("a", json!({})), ("b", json!({"stats": r#"{"numRecords":2}"#}))] {
        let values = Arc::new(Int32Array::from(vec![Some(1), None]));
        table.write_file(name, &[("x", values)], Default::default());
        table.add_file(name, fields);
    }
    table.assert_finds(col("x").is_null(), "null; null");
    table.assert_finds(col("x").eq(lit(1)), "1; 1");
}

#[test]
fn an_empty_partitioned_table_has_its_whole_schema() {
    let table = Scratch::with("p date, id int", &["p"], &[]);
    let rows = collect(table.lazy());
    assert_eq!((rows.height(), rows.schema()), (0, frame("p date, id int", "").schema()));
}

#[test]
fn an_empty_string_breaks_a_not_null_partition() {
    let table = Scratch::with("id int, p string not null", &["p"], &[]);
    let rows = df!("id" => [1], "p" => [""]).unwrap();
    table.assert_refuses(table.sink(rows).execute(), Violation, "NOT NULL");
}
