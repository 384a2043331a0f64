//! What is real use works, and what is past a limit is refused.

use serde_json::json;
use uc_facade::polars::prelude::*;
use uc_facade::{ErrorKind, block_on};
use uc_tests::scratch::*;

fn assert_finds_and_deletes_the_even_rows(filter: Expr) {
    let table = Scratch::new("id int");
    table.append("1; 2; 1998");
    table.append("-5; -3");
    assert_rows(ok(table.scan().filter(filter.clone()).execute()), "2; 1998");
    ok(table.delete(filter).execute());
    table.assert_holds("-5; -3; 1");
}

#[test]
fn a_filter_may_have_a_thousand_alternatives() {
    let evens = || (0..1000).map(|half| half * 2);
    assert_finds_and_deletes_the_even_rows(
        evens().map(|id| col("id").eq(id)).reduce(Expr::or).unwrap(),
    );
    assert_finds_and_deletes_the_even_rows(sql(&Vec::from_iter(
        evens().map(|id| format!("id = {id}")),
    )
    .join(" OR ")));
}

#[test]
fn a_list_may_have_a_hundred_thousand_values() {
    let evens = Vec::from_iter((0..100_000).map(|half| (half * 2).to_string()));
    assert_finds_and_deletes_the_even_rows(sql(&format!("id IN ({})", evens.join(","))));
}

#[test]
fn an_expression_that_is_too_deep_is_refused() {
    let table = Scratch::new("id int");
    table.append("1");
    let sum = (0..1000).fold(col("id"), |sum, _| sum + lit(1));
    table.assert_refuses(table.delete(sum.gt(0)).execute(), ErrorKind::InvalidInput, "256");
}

#[test]
fn a_constraint_that_is_too_deep_stops_writes() {
    let table = Scratch::new("id int");
    ok(table.alter().add_check("c", format!("id > 0{}", " or id < 0".repeat(200))).execute());
    table.append("1");
    let mut metadata = table.last("metaData");
    metadata["configuration"]["delta.constraints.c"] =
        format!("id{} > 0", " + 1".repeat(50_000)).into();
    table.commit(&[json!({"metaData": metadata})]);
    table.assert_refuses(table.write("2").execute(), ErrorKind::Unsupported, "simplify it");
}

#[test]
fn sql_that_is_too_deep_is_refused() {
    assert!(uc_facade::sql(&format!("id{} > 0", " + 1".repeat(250))).is_ok());
    let nested = format!("{}id{} > 0", "(".repeat(5000), ")".repeat(5000));
    for text in [nested, format!("id{} > 0", " + 1".repeat(50_000))] {
        assert_eq!(uc_facade::sql(&text).map(drop).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}

#[test]
fn a_type_that_is_too_deep_is_refused() {
    let column = |depth| format!("a {}int{}", "array<".repeat(depth), ">".repeat(depth));
    assert!(delta_ops::parse_columns(&column(30)).is_ok());
    assert!(
        delta_ops::parse_columns(&column(10_000))
            .unwrap_err()
            .to_string()
            .contains("recursion limit")
    );

    let table = Scratch::new("a int");
    let mut metadata = table.last("metaData");
    let (open, close) = (r#"{"type":"array","containsNull":true,"elementType":"#, "}");
    let deep = format!(r#"{}"integer"{}"#, open.repeat(10_000), close.repeat(10_000));
    metadata["schemaString"] =
        metadata["schemaString"].as_str().unwrap().replace("\"integer\"", &deep).into();
    table.commit(&[json!({"metaData": metadata})]);
    assert!(block_on(table.schema()).is_err() && block_on(table.reopen().schema()).is_err());
}
