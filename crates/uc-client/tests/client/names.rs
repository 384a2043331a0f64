use uc_client::{Error, SchemaName, TableName, split_name};

use crate::support::*;

#[test]
fn backticks_quote_a_part_and_case_is_kept() {
    let name: TableName = "Main.`my schema`.`a``b`".parse().unwrap();
    assert_eq!((name.catalog(), name.schema(), name.table()), ("Main", "my schema", "a`b"));
    assert_eq!(name.to_string(), "Main.`my schema`.`a``b`");
    assert_eq!(
        "`main`.`sales`.`orders`".parse::<TableName>().unwrap().to_string(),
        "main.sales.orders"
    );
    assert_eq!(split_name("main.`a-b`").unwrap(), ["main", "a-b"]);
}

#[test]
fn odd_names_survive_display_and_serde() {
    for part in ["#?%", "é表", "`", "``", " a ", "a@b", "a\\b", &"x".repeat(255)] {
        let name = TableName::new(part, part, part).unwrap();
        assert_eq!(name.to_string().parse::<TableName>().unwrap(), name);
        assert_eq!(
            serde_json::from_value::<TableName>(serde_json::to_value(&name).unwrap()).unwrap(),
            name
        );
    }
}

#[test]
fn bad_names_are_refused() {
    let long = format!("a.b.{}", "x".repeat(256));
    for name in [
        "",
        "a",
        "a.b",
        "a.b.c.d",
        "a..c",
        "a.b.",
        "a.b.`c",
        "a.b.`c`d",
        "a.b.c d",
        "a.b.`c.d`",
        "a.b.c/d",
        "a.b.`c\n`",
        "a.b.``",
        &long,
    ] {
        assert_fails!(name.parse::<TableName>(), Error::InvalidName { .. });
    }
    assert_fails!(SchemaName::new("main", ".."), Error::InvalidName { .. });
}

#[tokio::test]
async fn each_part_is_percent_encoded_and_no_backtick_is_sent() {
    let (server, client) = answering(ok(orders_json())).await;
    client.get_table(&"Main.`a#b`.`100%?é`".parse().unwrap()).await.unwrap();
    assert_eq!(
        last_request(&server).await.url.path(),
        "/api/2.1/unity-catalog/tables/Main.a%23b.100%25%3F%C3%A9"
    );
}

#[tokio::test]
async fn a_catalog_name_cannot_reach_another_route() {
    let (server, client) = catalog().await;
    for name in ["..", "", "a/b"] {
        assert_fails!(client.drop_catalog(name, true).await, Error::InvalidName { .. });
    }
    assert!(requests(&server).await.is_empty());
}
