use futures::{StreamExt, TryStreamExt};
use serde_json::json;
use uc_client::limits::MAX_EMPTY_PAGES;
use uc_client::{Client, Error};

use crate::support::*;

async fn table_names(client: &Client) -> uc_client::Result<Vec<String>> {
    let tables = client.list_tables(&"main.sales".parse().unwrap());
    tables.map_ok(|table| table.full_name().unwrap().to_string()).try_collect().await
}

#[tokio::test]
async fn an_empty_page_with_a_token_does_not_end_a_listing() {
    let (server, client) = answering(in_turn([
        ok(json!({ "tables": [{ "name": "a" }], "next_page_token": "p+2=&" })),
        ok(json!({ "next_page_token": "p3" })),
        ok(json!({ "tables": [{ "name": "b", "table_type": "NOT_INVENTED_YET" }], "next_page_token": null })),
    ]))
    .await;
    assert_eq!(table_names(&client).await.unwrap(), ["main.sales.a", "main.sales.b"]);
    let query = "catalog_name=main&schema_name=sales&include_manifest_capabilities=true&max_results=0&page_token=p%2B2%3D%26";
    assert_eq!(requests(&server).await[1].url.query(), Some(query));
}

#[tokio::test]
async fn pages_are_fetched_only_as_they_are_needed() {
    let page = |n| {
        ok(
            json!({ "catalogs": [{ "name": "a" }, { "name": "b" }], "next_page_token": format!("p{n}") }),
        )
    };
    let (server, client) = answering(numbered(page)).await;
    let catalogs: Vec<_> = client.list_catalogs().take(3).try_collect().await.unwrap();
    assert_eq!((catalogs.len(), requests(&server).await.len()), (3, 2));
}

#[tokio::test]
async fn an_empty_token_ends_a_listing() {
    let (_server, client) =
        answering(ok(json!({ "schemas": [{ "name": "sales" }], "next_page_token": "" }))).await;
    let schemas: Vec<_> =
        client.list_schemas("main").map_ok(|s| s.full_name().unwrap()).try_collect().await.unwrap();
    assert_eq!(schemas, ["main.sales".parse().unwrap()]);
}

#[tokio::test]
async fn a_failed_page_fails_the_listing() {
    let first = ok(json!({ "tables": [{ "name": "a" }], "next_page_token": "p2" }));
    let (_server, client) =
        answering(in_turn([first, classic_error(403, "PERMISSION_DENIED", "no")])).await;
    assert_fails!(table_names(&client).await, Error::Denied { .. });
}

#[tokio::test]
async fn a_listing_that_loops_is_refused() {
    let page =
        |n| ok(json!({ "tables": [{ "name": "a" }], "next_page_token": format!("p{}", n % 2) }));
    let (server, client) = answering(numbered(page)).await;
    assert_fails!(table_names(&client).await, Error::BadReply { .. });
    assert_eq!(requests(&server).await.len(), 3);
}

#[tokio::test]
async fn endless_empty_pages_are_refused() {
    let (server, client) =
        answering(numbered(|n| ok(json!({ "next_page_token": format!("p{n}") })))).await;
    assert_fails!(table_names(&client).await, Error::BadReply { .. });
    assert_eq!(requests(&server).await.len(), MAX_EMPTY_PAGES + 1);
}

#[tokio::test]
async fn json_that_is_not_a_page_does_not_pass_for_an_empty_listing() {
    for body in [
        json!({ "error_code": "INTERNAL_ERROR", "message": "oops" }),
        json!({ "error": "oops" }),
        json!([]),
    ] {
        let (_server, client) = answering(ok(body)).await;
        assert_fails!(table_names(&client).await, Error::BadReply { .. });
    }
    let (_server, client) = answering(ok(json!({}))).await;
    assert!(table_names(&client).await.unwrap().is_empty());
}
