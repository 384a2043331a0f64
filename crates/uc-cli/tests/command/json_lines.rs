//! JSON Lines as input.

use itertools::Itertools;

use crate::support::Ucp;

#[test]
fn the_whole_file_decides_a_new_table() {
    let ucp = Ucp::new();
    let lines = [
        r#"{"id":1,"code":"007","n":1,"s":null,"tags":[]}"#,
        "",
        r#"{"ID":2,"n":0.10000000000000000001,"s":{"a":[1,2.5]},"tags":["x",null],"late":true}"#,
    ];
    ucp.file("a.jsonl", format!("\u{feff}{}", lines.join("\r\n"))).run("write ./t --input a.jsonl");
    assert_eq!(
        ucp.columns("./t").replace(": ", ":"),
        "id bigint, code string, n decimal(38,20), s struct<a:array<double>>, tags array<string>, late boolean"
    );
    assert_eq!(
        ucp.run("scan ./t --where \"id = 2\" --columns n,s,tags --json").trim(),
        r#"{"n":"0.10000000000000000001","s":{"a":[1.0,2.5]},"tags":["x",null]}"#
    );
    assert_eq!(ucp.rows("./t --where \"s is null\" --columns code"), ["007"]);
}

#[test]
fn a_line_that_cannot_be_read_exactly_is_named() {
    let ucp = Ucp::new();
    ucp.run("create ./t --schema \"id int, s struct<a: int>\"");
    for line in [
        r#"{"id":1.5}"#,
        r#"{"id":true}"#,
        r#"{"id":1,"id":2}"#,
        r#"{"s":{"b":1}}"#,
        r#"{"s":[1]}"#,
        r#"{"id":1"#,
        r#"[{"id":1}]"#,
    ] {
        ucp.file("a.jsonl", format!("{{\"id\":1,\"s\":null}}\n{line}\n"));
        ucp.refuses(1, "write ./t --input a.jsonl", &["a.jsonl, line 2"]);
    }
}

#[test]
fn nan_and_the_infinities_survive_a_round_trip() {
    let ucp = Ucp::new();
    let lines = concat!(
        r#"{"x":"NaN","xs":[1.5,"-Infinity",null]}"#,
        "\n",
        r#"{"x":-2.0,"xs":["Infinity"]}"#,
        "\n"
    );
    ucp.run("create ./t --schema \"x double, xs array<float>\"");
    ucp.file("a.jsonl", lines).run("write ./t --input a.jsonl");
    assert_eq!(ucp.run("scan ./t --json"), lines);
}

/// `count` lines of `template`, with the line's number from 0 in place of each `#`.
fn numbered_lines(template: &str, count: usize) -> String {
    (0..count).map(|number| template.replace('#', &number.to_string()) + "\n").collect()
}

#[test]
fn a_new_key_in_each_row_is_refused_and_loads_as_a_map() {
    let ucp = Ucp::new();
    for (rows, words) in
        [(1_001, "limit of 1,000"), (12_000, "line 9999: the input has over 10,000")]
    {
        ucp.file("a.jsonl", numbered_lines(r#"{"id":#,"clicks":{"item#":#}}"#, rows));
        let words = [words, "\"clicks\" has", "map<string, string>", "ucp create"];
        ucp.refuses(1, "write ./t --input a.jsonl", &words);
    }
    ucp.run("create ./t --schema \"id int, clicks map<string, bigint>\"");
    assert_eq!(ucp.report("write ./t --input a.jsonl")["rows_written"], 12_000);
    assert_eq!(
        ucp.run("scan ./t --where \"id = 11999\" --json").trim(),
        r#"{"id":11999,"clicks":[{"key":"item11999","value":11999}]}"#
    );
}

#[test]
fn new_keys_are_limited_at_any_depth() {
    let ucp = Ucp::new();
    for (template, words) in [
        (r#"{"item#":1}"#, "the rows have 1,001 new column names"),
        (r#"{"a":[{"b":{"item#":1}}]}"#, "\"a.b\" has 1,001 different keys"),
        (
            r#"{"a":{"item#":{"b":1,"c":1,"d":1,"e":1,"f":1,"g":1,"h":1,"i":1,"j":1}}}"#,
            "over 10,000",
        ),
    ] {
        ucp.file("a.jsonl", numbered_lines(template, 1_001));
        ucp.refuses(1, "write ./t --input a.jsonl", &[words, "map<string, string>"]);
    }
}

#[test]
fn sparse_keys_within_the_limit_keep_their_rows_across_batches() {
    let ucp = Ucp::new();
    let line = |id: usize| format!("{{\"id\":{id},\"s\":{{\"k{}\":\"v{id}\"}}}}\n", id % 1_000);
    ucp.file("a.jsonl", (0..2_500).map(line).join("")).run("write ./t --input a.jsonl");
    let query = "select id, s.k7 from t where s.k7 is not null order by id";
    assert_eq!(
        ucp.run(&format!("sql \"{query}\" --table t=./t")),
        "id,k7\n7,v7\n1007,v1007\n2007,v2007\n"
    );
}

#[test]
fn many_keys_are_accepted_if_the_rows_have_them() {
    let ucp = Ucp::new();
    let members = (0..1_500).map(|key| format!("\"k{key}\":{key}")).join(",");
    ucp.file("a.jsonl", format!("{{\"s\":{{{members}}}}}\n").repeat(2));
    ucp.run("write ./t --input a.jsonl");
    assert_eq!(ucp.run("sql \"select sum(s.k1499) as n from t\" --table t=./t"), "n\n2998\n");
}

#[test]
fn a_row_too_large_for_memory_is_refused() {
    let ucp = Ucp::new();
    let members = (0..1_000).map(|key| format!("\"k{key}\":\"\"")).join(",");
    ucp.file("a.jsonl", format!("{{\"a\":[{{{members}}}{}]}}\n", ",{}".repeat(70_000)));
    ucp.refuses(1, "write ./t --input a.jsonl", &["line 1, column \"a\"", "over 1 GiB"]);
}

#[test]
fn nulls_and_empty_values_keep_their_places_at_every_depth() {
    let ucp = Ucp::new();
    ucp.run("create ./t --schema \"id int, a array<struct<d: decimal(5,2), on: array<date>, at: timestamp, s: struct<b: binary>>>\"");
    let lines = [
        r#"{"id":1}"#,
        r#"{"id":2,"a":[]}"#,
        r#"{"id":3,"a":[null,{},{"s":{}},{"d":1.5,"on":[null,"2024-03-01"]},{"on":[],"s":{"b":"AQI="}}]}"#,
        r#"{"id":4,"a":[{"AT":"2024-03-01T10:00:00+01:00"}]}"#,
    ];
    ucp.file("a.jsonl", lines.join("\n")).run("write ./t --input a.jsonl");
    assert_eq!(
        ucp.run("scan ./t --json").lines().collect_vec(),
        [
            r#"{"id":1,"a":null}"#,
            r#"{"id":2,"a":[]}"#,
            concat!(
                r#"{"id":3,"a":[null,{"d":null,"on":null,"at":null,"s":null},"#,
                r#"{"d":null,"on":null,"at":null,"s":{"b":null}},"#,
                r#"{"d":"1.50","on":[null,"2024-03-01"],"at":null,"s":null},"#,
                r#"{"d":null,"on":[],"at":null,"s":{"b":"AQI="}}]}"#
            ),
            r#"{"id":4,"a":[{"d":null,"on":null,"at":"2024-03-01T09:00:00+00:00","s":null}]}"#,
        ]
    );
}

#[test]
fn a_value_that_would_be_changed_is_refused() {
    for (dtype, value, words) in [
        ("map<string, int>", r#"{"a":1,"a":2}"#, "the key \"a\" twice"),
        ("map<int, int>", r#"{"1":1,"01":2}"#, "the key \"01\" twice"),
        ("map<int, int>", r#"{"":1}"#, "not a number"),
        ("binary", "1234", "base64"),
        ("array<decimal(9,3)>", r#"["1,234"]"#, "has a comma"),
        ("array<decimal(9,3)>", "[1.2345]", "exactly"),
    ] {
        let ucp = Ucp::new();
        ucp.run(&format!("create ./t --schema \"v {dtype}\""));
        ucp.file("a.jsonl", format!("{{\"v\":{value}}}"));
        ucp.refuses(1, "write ./t --input a.jsonl --decimal-comma", &["a.jsonl, line 1", words]);
    }
}

#[test]
fn the_keys_of_a_map_keep_their_case() {
    let ucp = Ucp::new();
    ucp.run("create ./t --schema \"m map<string, int>\"");
    ucp.file("a.jsonl", r#"{"m":{"a":1,"A":null,"":3}}"#).run("write ./t --input a.jsonl");
    assert_eq!(
        ucp.run("scan ./t --json").trim(),
        r#"{"m":[{"key":"a","value":1},{"key":"A","value":null},{"key":"","value":3}]}"#
    );
}
