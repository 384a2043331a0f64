//! Profiles, against values worked out by hand.

use proptest::prelude::*;
use uc_facade::polars::prelude::*;
use uc_facade::{ErrorKind, Profile, ProfileReport};
use uc_tests::scratch::{Scratch, assert_rows, fails, lines, ok, sql};

/// Some statistics of each column, as text.
fn statistics(profile: &ProfileReport, names: &str) -> Vec<String> {
    lines(profile.columns.select(names.split(' ')).unwrap())
}

/// The first edge, the width and the counts.
fn histogram(profile: &ProfileReport, row: usize) -> (f64, f64, Vec<u64>) {
    let number = |name: &str| profile.columns[name].f64().unwrap().get(row).unwrap();
    let counts = profile.columns["histogram"].list().unwrap().get_as_series(row).unwrap();
    let counts = counts.u64().unwrap().into_no_null_iter().collect();
    (number("histogram_start"), number("histogram_width"), counts)
}

/// Doubles that reach the profile in these batches.
fn of_batches(batches: &[Vec<f64>]) -> ProfileReport {
    let frames: Vec<_> = batches.iter().map(|x| df!("x" => x).unwrap().lazy()).collect();
    ok(Profile::of(concat(frames, UnionArgs::default()).unwrap()).execute())
}

#[test]
fn numbers_and_strings_of_several_files() {
    let table = Scratch::with("n int, price decimal(5,2), s string, p string", &["p"], &[]);
    table.append("2,1.50,é,x; 4,1.50,abc,y; null,null,null,y");
    table.append("6,4.50,ab,x");
    let profile = ok(table.profile().execute());

    assert_eq!((profile.rows, profile.resume_point.as_ref().unwrap().version), (4, 2));
    assert_eq!(
        statistics(&profile, "column count nulls distinct min max mean"),
        ["n,3,1,3,2,6,4.0", "price,3,1,2,1.50,4.50,2.5", "s,3,1,3,ab,é,null", "p,4,0,2,x,y,null"]
    );
    assert_eq!(statistics(&profile, "std"), ["2.0", "1.732051", "null", "null"]);
    assert_eq!(
        statistics(&profile, "min_length mean_length max_length")[1..3],
        ["null,null,null", "1,2.0,3"]
    );
    assert_eq!(histogram(&profile, 0), (2.0, 1.0, vec![1, 0, 1, 0, 1]));
    assert_eq!(histogram(&profile, 1), (1.5, 0.125, [&[2][..], &[0; 23], &[1]].concat()));
    assert_eq!(histogram(&profile, 2), (1.0, 1.0, vec![1, 1, 1]));
}

#[test]
fn every_delta_type() {
    let micros = |zone| DataType::Datetime(TimeUnit::Microseconds, zone);
    let lists = [Some(Series::new("".into(), [1, 2])), Some(Series::new("".into(), [0; 0])), None];
    let rows = df!(
        "n" => [Some(-1), Some(100), None],
        "flag" => [Some(true), Some(false), None],
        "bytes" => [Some(&[0u8, 255][..]), Some(&[16]), None],
        "list" => lists,
    );
    let n = |name: &str, dtype| col("n").cast(dtype).alias(name);
    let entry = as_struct(vec![col("flag").alias("key"), col("n").alias("value")]);
    let rows = rows.unwrap().lazy().with_columns([
        n("tiny", DataType::Int8),
        n("small", DataType::Int16),
        n("big", DataType::Int64),
        n("float", DataType::Float32),
        n("wide", DataType::Decimal(38, 0)),
        n("date", DataType::Date),
        n("time", micros(Some(TimeZone::UTC))),
        n("local", micros(None)),
        entry.alias("struct"),
    ]);
    let table = Scratch::vacant();
    ok(table.sink(rows).execute());
    ok(table.alter().add_column("map map<string,int>").execute());
    let profile = ok(table.profile().execute());

    assert_eq!(
        statistics(&profile, "column count distinct min max mean max_length"),
        [
            "n,2,2,-1,100,49.5,null",
            "flag,2,2,false,true,0.5,null",
            "bytes,2,2,00ff,10,null,2",
            "list,2,2,null,null,null,2",
            "tiny,2,2,-1,100,49.5,null",
            "small,2,2,-1,100,49.5,null",
            "big,2,2,-1,100,49.5,null",
            "float,2,2,-1.0,100.0,49.5,null",
            "wide,2,2,-1,100,49.5,null",
            "date,2,2,1969-12-31,1970-04-11,null,null",
            "time,2,2,1969-12-31 23:59:59.999999+00:00,1970-01-01 00:00:00.000100+00:00,null,null",
            "local,2,2,1969-12-31 23:59:59.999999,1970-01-01 00:00:00.000100,null,null",
            "struct,3,3,null,null,null,null",
            "map,0,0,null,null,null,null",
        ]
    );
    assert_eq!(histogram(&profile, 1), (0.0, 1.0, vec![1, 1]));
    assert_eq!(histogram(&profile, 9), (-4.0, 4.0, [&[1][..], &[0; 25], &[1]].concat()));
}

#[test]
fn maps_voids_and_the_ends_of_each_range() {
    let entries =
        df!("key" => ["a", "b"], "value" => [1, 2]).unwrap().into_struct("".into()).into_series();
    let rows = df!(
        "map" => [entries.clone(), entries],
        "big" => [i64::MIN, i64::MAX],
        "unsigned" => [0, u64::MAX],
        "days" => [0, i32::MAX],
    );
    let rows = rows.unwrap().lazy().with_columns([
        col("days").cast(DataType::Date),
        col("big").cast(DataType::Datetime(TimeUnit::Microseconds, None)).alias("time"),
        lit(NULL).alias("void"),
    ]);
    assert_eq!(
        statistics(&ok(Profile::of(rows).execute()), "count nulls distinct min max max_length"),
        [
            "2,0,1,null,null,2",
            "2,0,2,-9223372036854775808,9223372036854775807,null",
            "2,0,2,0,18446744073709551615,null",
            "2,0,2,1970-01-01,+5881580-07-11,null",
            "2,0,2,-290308-12-21T19:59:05.224192,+294247-01-10T04:00:54.775807,null",
            "0,2,0,null,null,null",
        ]
    );
}

#[test]
fn polars_types_that_delta_lacks() {
    let rows = df!("word" => [Some("b"), Some("aa"), None], "n" => [Some(1_000_000_000i64), Some(0), None]);
    let rows = rows.unwrap().lazy().select([
        col("word").cast(DataType::from_categories(Categories::global())),
        col("n").cast(DataType::Duration(TimeUnit::Nanoseconds)).alias("duration"),
        col("n").cast(DataType::Time).alias("time"),
    ]);
    assert_eq!(
        statistics(&ok(Profile::of(rows).execute()), "count distinct min max max_length"),
        ["2,2,aa,b,2", "2,2,0ns,1s,null", "2,2,00:00:00,00:00:01,null"]
    );
}

#[test]
fn a_missing_file_fails_the_profile() {
    let table = Scratch::new("n int");
    table.append("1");
    table.append("2");
    let file = table
        .stored()
        .into_iter()
        .find(|path| path.extension().is_some_and(|end| end == "parquet"));
    std::fs::remove_file(file.unwrap()).unwrap();
    fails(table.profile().execute(), ErrorKind::Damaged, "is missing");
}

#[test]
fn nan_and_infinities_are_counted_and_kept_out_of_the_mean() {
    const NAMES: &str = "count non_finite distinct min max mean std";
    let profile =
        of_batches(&[vec![f64::NAN], vec![f64::INFINITY, 0.0, -0.0, -f64::NAN], vec![-3.0]]);
    assert_eq!(statistics(&profile, NAMES), ["6,3,4,-3.0,inf,-1.0,1.732051"]);
    assert_eq!(histogram(&profile, 0), (-3.0, 0.125, [&[1][..], &[0; 23], &[2]].concat()));

    let profile = of_batches(&[vec![f64::NAN]]);
    assert_eq!(statistics(&profile, NAMES), ["1,1,1,NaN,NaN,null,null"]);
    assert_eq!(statistics(&profile, "histogram"), ["null"]);
}

#[test]
fn no_rows_give_the_same_columns() {
    let table = Scratch::new("n double, s string");
    let empty = ok(table.profile().rule("positive", sql("n > 0")).execute());
    assert_eq!((empty.rows, empty.rules[0].failed), (0, 0));
    assert_eq!(
        statistics(&empty, "count nulls distinct min mean histogram"),
        ["0,0,0,null,null,null"; 2]
    );
    table.append("1,a");
    assert_eq!(empty.columns.schema(), ok(table.profile().execute()).columns.schema());
}

#[test]
fn many_values_are_estimated_and_binned_exactly() {
    let batch = |index: u32| (index * 16_384..(index + 1) * 16_384).map(f64::from).collect();
    let profile = of_batches(&[0, 3, 1, 2, 0, 1, 2, 3].map(batch));
    let distinct = profile.columns["distinct"].u64().unwrap().get(0).unwrap();
    assert!(distinct.abs_diff(65_536) < 2_000, "{distinct}");
    assert_eq!(statistics(&profile, "mean"), ["32767.5"]);
    assert_eq!(histogram(&profile, 0), (0.0, 2048.0, vec![4096; 32]));
}

#[test]
fn rules_count_false_and_null_within_the_filter() {
    let table = Scratch::new("id int, total int, day date");
    table.append("1,-9,2024-01-01");
    table.append("2,5,2024-01-02; 3,-1,2024-01-02; 4,null,2024-01-03");
    let of_table = table.profile().filter(sql("day > '2024-01-01'"));
    let of_frame = Profile::of(table.lazy()).filter(sql("DAY > '2024-01-01'"));
    for profile in [of_table, of_frame, Profile::of(ok(table.scan_since(1).execute()))] {
        let profile =
            profile.columns(["ID"]).rule("paid", sql("Total > 0")).rule("never", lit(false));
        let profile = ok(profile.execute());
        assert_eq!(statistics(&profile, "column min max"), ["id,2,4"]);
        assert_eq!(Vec::from_iter(profile.rules.iter().map(|rule| rule.failed)), [2, 3]);
        assert_rows(profile.rules[0].failing_rows.clone(), "3,-1,2024-01-02; 4,null,2024-01-03");
    }
    let only_rules = ok(table.profile().columns([""; 0]).rule("never", lit(false)).execute());
    assert_eq!((only_rules.columns.height(), only_rules.rules[0].failed), (0, 4));
    assert_eq!(ok(table.pinned(1).profile().execute()).rows, 1);
}

#[test]
fn mistakes_are_named() {
    let table = Scratch::new("total int");
    let refused = |profile: Profile, text| fails(profile.execute(), ErrorKind::InvalidInput, text);
    refused(table.profile().columns(["totl"]), "total");
    refused(table.profile().columns([""; 0]), "nothing to profile");
    refused(table.profile().rule("sum", sql("total + 1")), "rule \"sum\"");
    refused(table.profile().rule("a", lit(true)).rule("a", lit(true)), "two rules");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn each_bin_counts_the_values_between_its_edges(
        batches in prop::collection::vec(
            prop::collection::vec(prop_oneof![4 => -1e3..1e3, 1 => -1e-310..1e-310, 1 => any::<f64>()], 1..4),
            1..4,
        ),
    ) {
        let (start, width, counts) = histogram(&of_batches(&batches), 0);
        let values = batches.concat();
        prop_assert!(counts.len() <= 32);
        prop_assert_eq!(counts.iter().sum::<u64>(), values.len() as u64);
        for (bin, count) in counts.into_iter().enumerate() {
            let edge = |bin| (start / width + bin as f64) * width;
            let inside = values.iter().filter(|value| (edge(bin)..edge(bin + 1)).contains(value));
            prop_assert_eq!(inside.count() as u64, count);
        }
    }
}
