//! Every Polars type either comes back as it went in, or is refused before anything is written.

use uc_facade::ErrorKind::InvalidInput;
use uc_facade::polars::prelude::*;
use uc_tests::scratch::*;

const UTC: DataType = DataType::Datetime(TimeUnit::Microseconds, Some(TimeZone::UTC));

fn list(inner: DataType) -> DataType {
    DataType::List(inner.into())
}

/// Extreme values of each type that Delta holds, with a null last.
fn primitives() -> DataFrame {
    fn of<T: Copy>(name: &str, values: [T; 2], dtype: DataType) -> Column
    where
        Series: NamedFrom<Vec<Option<T>>, [Option<T>]>,
    {
        let values = Series::new(name.into(), vec![Some(values[0]), Some(values[1]), None]);
        values.strict_cast(&dtype).unwrap().into()
    }
    use DataType::*;
    let years = [-62_135_596_800_000_000_i64, 253_402_300_799_999_999];
    let digits = "9999999999999999999999999999.9999999999";
    let columns = vec![
        of("bool", [false, true], Boolean),
        of("i8", [i8::MIN, i8::MAX], Int8),
        of("i16", [i16::MIN, i16::MAX], Int16),
        of("i32", [i32::MIN, i32::MAX], Int32),
        of("i64", [i64::MIN, i64::MAX], Int64),
        of("f32", [0.1, f32::MAX], Float32),
        of("f64", [f64::MIN_POSITIVE, f64::INFINITY], Float64),
        of("small", ["-0.05", "999.99"], Decimal(5, 2)),
        of("medium", ["-1", "999999999999999999"], Decimal(18, 0)),
        of("large", [format!("-{digits}").as_str(), digits], Decimal(38, 10)),
        of("text", [" \"\\\n", "é😀"], String),
        of("bytes", ["a", "bc"], Binary),
        of("day", [-719_162, 2_932_896], Date),
        of("local", years, Datetime(TimeUnit::Microseconds, None)),
        of("instant", years, UTC),
    ];
    DataFrame::new(3, columns).unwrap()
}

#[track_caller]
fn assert_same(found: LazyFrame, expected: &DataFrame) {
    let found = collect(found.sort(["n"], Default::default()));
    assert_eq!(found.schema(), expected.schema());
    for (found, expected) in found.columns().iter().zip(expected.columns()) {
        assert!(found.equals_missing(expected), "{found:?} is not {expected:?}");
    }
}

fn numbered(rows: LazyFrame) -> DataFrame {
    collect(rows.with_row_index("n", None).with_column(col("n").cast(DataType::Int32)))
}

#[test]
fn values_survive_alone_and_nested_and_rewritten() {
    let names = primitives().get_column_names_owned();
    let all = || as_struct(names.iter().cloned().map(col).collect());
    let present = |value: Expr| when(col("i8").gt(0)).then(lit(NULL)).otherwise(value);
    let nested = [
        present(all()).alias("struct"),
        present(all().implode(true)).alias("structs"),
        present(col("large").implode(true).implode(true)).alias("lists"),
        as_struct(vec![col("text").head(Some(0)).implode(true)]).alias("empty"),
    ];
    let rows = numbered(primitives().lazy().with_columns(nested));
    for (key, value) in [(MAPPING.0, "none"), (MAPPING.0, "id"), VECTORS] {
        let table = Scratch::vacant();
        ok(table.sink(rows.clone()).property(key, value).execute());
        assert_same(table.lazy(), &rows);
        ok(table.merge(rows.slice(1, 1), ["n"]).execute());
        ok(table.update([("n", col("n"))]).filter(sql("n = 0")).execute());
        assert!(
            ok(table.optimize().z_order(["large", "text", "instant", "bytes"]).execute()).committed
        );
        assert_same(table.lazy(), &rows);
    }
}

#[test]
fn each_value_is_found_by_statistics_and_as_a_partition_and_as_a_key() {
    let rows = numbered(primitives().lazy());
    let names = primitives().get_column_names_owned();
    for partitions in [&[][..], &names[..7], &names[7..]] {
        let table = Scratch::vacant();
        for row in 0..3 {
            ok(table.sink(rows.slice(row, 1)).partition_by(partitions.to_vec()).execute());
        }
        ok(table.checkpoint());
        let all = ok(table.reopen().scan().execute()).frame;
        assert_same(all.clone(), &rows);
        for values in primitives().columns() {
            println!("{}", values.name());
            for row in 0..2 {
                let value =
                    Scalar::new(values.dtype().clone(), values.get(row).unwrap().into_static());
                let filter = col(values.name().clone()).eq(lit(value));
                assert_rows(all.clone().filter(filter).select([col("n")]), &row.to_string());
            }
        }
        let merge = table.merge(rows.clone(), names.iter().map(|name| name.to_string()));
        assert_eq!(ok(merge.null_safe(true).execute()).rows_updated, 3);
    }
}

#[test]
fn other_types_are_stored_as_the_nearest() {
    use DataType::*;
    for (given, stored) in [
        (UInt8, Int16),
        (UInt16, Int32),
        (UInt32, Int64),
        (UInt64, Decimal(20, 0)),
        (Int128, Decimal(38, 0)),
        (UInt128, Decimal(38, 0)),
        (Float16, Float32),
        (Datetime(TimeUnit::Milliseconds, None), Datetime(TimeUnit::Microseconds, None)),
        (list(UInt8), list(Int16)),
    ] {
        let rows = frame("v int", "7; null").lazy().select([col("v").cast(given)]);
        let table = Scratch::vacant();
        ok(table.sink(numbered(rows.clone())).execute());
        assert_same(table.lazy(), &numbered(rows.select([col("v").cast(stored)])));
    }
}

#[test]
fn what_delta_cannot_hold_is_refused() {
    let duration = DataType::Duration(TimeUnit::Microseconds);
    let one = |dtype: DataType| Series::new("v".into(), [1_i64]).cast(&dtype).unwrap();
    for values in [
        one(DataType::Time),
        one(duration.clone()),
        one(duration).implode().unwrap().into_series(),
        one(DataType::Datetime(TimeUnit::Nanoseconds, None)),
        Series::new_null("v".into(), 1),
        Series::new("v".into(), [i128::MAX]),
        Series::new("v".into(), [u128::MAX]),
        Series::new("v".into(), [i64::MAX / 10]).into_datetime(TimeUnit::Milliseconds, None),
    ] {
        println!("{}", values.dtype());
        let table = Scratch::vacant();
        table.assert_refuses(table.sink(values.into_frame()).execute(), InvalidInput, "\"v\"");
    }
}

#[test]
fn a_cast_happens_only_if_it_loses_nothing() {
    for (own, given, value, stored) in [
        ("bigint", "tinyint", "1", Some("1")),
        ("tinyint", "bigint", "127", Some("127")),
        ("tinyint", "bigint", "128", None),
        ("int", "double", "2.0", Some("2")),
        ("int", "double", "2.5", None),
        ("int", "double", "NaN", None),
        ("double", "bigint", "9007199254740993", None),
        ("double", "bigint", "9223372036854775807", None),
        ("bigint", "double", "9223372036854775808", None),
        ("float", "double", "0.1", None),
        ("float", "double", "1e300", None),
        ("float", "double", "NaN", Some("NaN")),
        ("decimal(5,2)", "decimal(9,3)", "1.230", Some("1.23")),
        ("decimal(5,2)", "decimal(9,3)", "1.234", None),
        ("decimal(5,2)", "int", "1000", None),
        ("decimal(5,2)", "double", "0.1", Some("0.10")),
        ("date", "timestamp_ntz", "2024-01-02 00:00:00", Some("2024-01-02")),
        ("date", "timestamp_ntz", "2024-01-02 00:00:01", None),
        ("timestamp", "date", "2024-01-02", Some("2024-01-02 00:00:00 UTC")),
        ("int", "string", "1", None),
        ("string", "int", "1", None),
        ("int", "boolean", "true", None),
    ] {
        println!("{given} {value} into {own}");
        let table = Scratch::new(&format!("v {own}"));
        let write = table.sink(frame(&format!("v {given}"), value)).execute();
        match stored {
            Some(stored) => {
                ok(write);
                table.assert_holds(stored);
            }
            None => table.assert_refuses(write, InvalidInput, "\"v\""),
        }
    }
}

#[test]
fn maps_and_variants_pass_through() {
    let bytes = |text: &str, name: &str| lit(text.as_bytes()).alias(name);
    let entry =
        as_struct(vec![col("n").cast(DataType::String).alias("key"), col("n").alias("value")]);
    let rows = frame("n int", "0; 1").lazy().with_columns([
        entry.implode(true).alias("m"),
        as_struct(vec![bytes("\x01\0\0", "metadata"), bytes("\x0c\x07", "value")]).alias("v"),
    ]);
    let rows = collect(rows);
    for table in Scratch::both("n int, m map<string, int>, v variant", &[], &[MAPPING]) {
        ok(table.sink(rows.clone()).execute());
        ok(table.update([("n", col("n"))]).filter(sql("n = 0")).execute());
        assert_same(table.lazy(), &rows);

        let copy = Scratch::vacant();
        ok(copy.sink(table.lazy()).execute());
        let schema = copy.last("metaData")["schemaString"].to_string();
        assert!(schema.contains("map") && schema.contains("variant"), "{schema}");
    }
}

#[test]
fn times_beyond_the_calendar_are_kept_but_name_no_partition() {
    let day = Series::new("day".into(), [i32::MIN, i32::MAX]).into_date();
    let at =
        Series::new("at".into(), [i64::MIN, i64::MAX]).into_datetime(TimeUnit::Microseconds, None);
    let rows = numbered(DataFrame::new(2, vec![day.into(), at.into()]).unwrap().lazy());
    let table = Scratch::vacant();
    for key in ["day", "at"] {
        table.assert_refuses(
            table.sink(rows.clone()).partition_by([key]).execute(),
            InvalidInput,
            "partition",
        );
    }
    ok(table.sink(rows.clone()).execute());
    assert_same(table.lazy(), &rows);
}
