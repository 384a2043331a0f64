//! Formats, folders, globs and pipes.

use std::fs::{self, File};

use crate::support::Ucp;

const COLUMNS: &str = "id int, b binary, d decimal(20,2), at timestamp, m map<string, int>, s struct<x: binary, y: array<date>>";
const ROWS: &str = r#"{"id":1,"b":"AP8=","d":123456789012345678.90,"at":"2024-03-01T10:00:00.000001+01:00","m":{"k":1},"s":{"x":"AQ==","y":["2024-03-01"]}}
{"id":2}"#;

#[test]
fn every_format_carries_every_kind_of_column_out_and_back() {
    let ucp = Ucp::new();
    ucp.run(&format!("create ./t --schema \"{COLUMNS}\""));
    ucp.file("a.jsonl", ROWS).run("write ./t --input a.jsonl");
    let rows = ucp.rows("./t");
    assert!(
        rows[0].starts_with("1,AP8=,123456789012345678.90,2024-03-01T09:00:00.000001"),
        "{rows:?}"
    );
    assert_eq!(rows[1], "2,,,,,");
    for format in ["csv", "tsv", "jsonl", "parquet", "arrow"] {
        ucp.run(&format!("scan ./t --output out.{format}"));
        ucp.run(&format!("write ./t --input out.{format} --mode overwrite"));
        let mut scan = ucp.command(&format!("scan ./t --output - --format {format}"));
        assert!(scan.stdout(File::create(ucp.path("pipe")).unwrap()).status().unwrap().success());
        let mut write =
            ucp.command(&format!("write ./t --input - --format {format} --mode overwrite"));
        assert!(
            write.stdin(File::open(ucp.path("pipe")).unwrap()).output().unwrap().status.success()
        );
        assert_eq!(ucp.rows("./t"), rows, "{format}");
    }
}

#[test]
fn folders_supply_columns_and_keep_their_zeros() {
    let ucp = Ucp::with_table("id\n1\n");
    let folders = ["code=007/n=1", "code=a%2Fb/n=__HIVE_DEFAULT_PARTITION__", "code=12/n=3"];
    for (index, (format, input)) in
        [("parquet", "parquet"), ("csv", "./csv/*/*/*.csv")].iter().enumerate()
    {
        for folder in folders {
            ucp.file(&format!("{format}/{folder}/_SUCCESS"), "");
            ucp.run(&format!("scan ./t --output {format}/{folder}/a.{format}"));
        }
        ucp.run(&format!("write ./u{index} --input {input}"));
        assert_eq!(ucp.columns(&format!("./u{index}")), "id bigint, code string, n bigint");
        assert_eq!(ucp.rows(&format!("./u{index}")), ["1,007,1", "1,12,3", "1,a/b,"]);
    }
}

#[test]
fn an_input_that_matches_nothing_or_holds_a_table_is_an_error() {
    let ucp = Ucp::with_table("id\n1\n");
    ucp.refuses(1, "write ./u --input *.parquet", &["matches no file"]);
    ucp.refuses(1, "write ./u --input absent.csv", &["no file absent.csv"]);
    ucp.refuses(1, "write ./u --input ./", &["is a Delta table"]);
}

#[test]
fn a_failed_query_leaves_the_output_as_it_was() {
    let ucp = Ucp::with_table("v\nx\n");
    for name in ["a.csv", "a.parquet"] {
        ucp.file(&format!("out/{name}"), "old");
        ucp.ending(
            1,
            &format!("sql \"select cast(v as int) from t\" --table t=./t --output out/{name}"),
        );
        assert_eq!(fs::read_to_string(ucp.path("out").join(name)).unwrap(), "old");
    }
    assert_eq!(fs::read_dir(ucp.path("out")).unwrap().count(), 2);
}
