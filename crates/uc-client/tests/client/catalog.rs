use serde_json::{Value, json};
use uc_client::{ColumnInfo, Error, NamespaceOptions, NewExternalTable, USER_AGENT};
use wiremock::matchers::path;
use wiremock::{Mock, ResponseTemplate};

use crate::support::*;

fn schema_of(types: &[Value]) -> Value {
    let field = |(n, kind)| json!({ "name": format!("c{n}"), "type": kind, "nullable": true, "metadata": {} });
    json!({ "type": "struct", "fields": types.iter().enumerate().map(field).collect::<Vec<_>>() })
}

#[tokio::test]
async fn requests_carry_the_token_the_user_agents_and_the_workspace() {
    let (server, _) = answering(ok(orders_json())).await;
    let url = format!("{}/gateway/api/2.1/unity-catalog/?o=42", server.uri());
    let client = builder(&url).user_agent("monitor/2").build().unwrap();
    assert_eq!(client.get_table(&orders()).await.unwrap().full_name().unwrap(), orders());

    let request = last_request(&server).await;
    assert_eq!(request.url.path(), "/gateway/api/2.1/unity-catalog/tables/main.sales.orders");
    assert_eq!(request.url.query(), Some("include_manifest_capabilities=true"));
    assert_eq!(header(&request, "authorization"), format!("Bearer {TOKEN}"));
    assert_eq!(header(&request, "user-agent"), format!("{USER_AGENT} monitor/2"));
    assert_eq!(header(&request, "accept"), "application/json, */*");
    assert_eq!(header(&request, "x-databricks-workspace-id"), "42");
}

#[tokio::test]
async fn catalogs_and_schemas_are_created_fetched_and_dropped() {
    let (server, client) = catalog().await;
    for (verb, at, name) in [
        ("POST", "catalogs", "main"),
        ("GET", "catalogs/main", "main"),
        ("POST", "schemas", "sales"),
        ("GET", "schemas/main.sales", "sales"),
    ] {
        route(verb, at)
            .respond_with(ok(json!({ "name": name, "properties": null })))
            .mount(&server)
            .await;
    }
    for at in ["catalogs/main", "schemas/main.sales", ORDERS] {
        route("DELETE", at)
            .respond_with(ResponseTemplate::new(200).set_body_string("200 OK"))
            .expect(1)
            .mount(&server)
            .await;
    }
    let sales = "main.sales".parse().unwrap();
    let options = NamespaceOptions { storage_root: Some("s3://lake".into()), ..Default::default() };

    client.create_catalog("main", &options).await.unwrap();
    assert_eq!(last_body(&server).await, json!({ "name": "main", "storage_root": "s3://lake" }));
    client.create_schema(&sales, &NamespaceOptions::default()).await.unwrap();
    assert_eq!(last_body(&server).await, json!({ "name": "sales", "catalog_name": "main" }));
    assert_eq!(client.get_catalog("main").await.unwrap().name, "main");
    assert_eq!(client.get_schema(&sales).await.unwrap().full_name().unwrap(), sales);

    client.drop_table(&orders()).await.unwrap();
    client.drop_schema(&sales, false).await.unwrap();
    assert_eq!(last_request(&server).await.url.query(), Some("force=false"));
    client.drop_catalog("main", true).await.unwrap();
    assert_eq!(last_request(&server).await.url.query(), Some("force=true"));
}

#[tokio::test]
async fn an_external_table_is_registered_with_its_columns() {
    let (server, client) = answering(ok(orders_json())).await;
    let schema = schema_of(&[json!("decimal(10,2)"), json!("date")]);
    let table = NewExternalTable {
        location: "s3a://lake/orders/".parse().unwrap(),
        schema: schema.clone(),
        partition_columns: vec!["c1".into()],
        properties: [("k".into(), "v".into())].into(),
        comment: None,
    };
    client.create_external_table(&orders(), &table).await.unwrap();
    let expected = json!({
        "name": "orders", "catalog_name": "main", "schema_name": "sales", "table_type": "EXTERNAL",
        "data_source_format": "DELTA", "storage_location": "s3://lake/orders", "properties": { "k": "v" },
        "columns": [
            { "name": "c0", "type_name": "DECIMAL", "type_text": "decimal(10,2)", "type_json": schema["fields"][0].to_string(),
              "type_precision": 10, "type_scale": 2, "position": 0, "nullable": true },
            { "name": "c1", "type_name": "DATE", "type_text": "date", "type_json": schema["fields"][1].to_string(),
              "position": 1, "nullable": true, "partition_index": 0 },
        ],
    });
    assert_eq!(last_body(&server).await, expected);
}

#[test]
fn types_are_spelled_as_spark_spells_them() {
    let array = json!({ "type": "array", "elementType": "integer", "containsNull": true });
    let cases = [
        (json!("byte"), "BYTE", "tinyint"),
        (json!("short"), "SHORT", "smallint"),
        (json!("integer"), "INT", "int"),
        (json!("long"), "LONG", "bigint"),
        (json!("timestamp_ntz"), "TIMESTAMP_NTZ", "timestamp_ntz"),
        (json!("void"), "NULL", "void"),
        (
            json!({ "type": "map", "keyType": "string", "valueType": array, "valueContainsNull": true }),
            "MAP",
            "map<string,array<int>>",
        ),
        (
            json!({ "type": "struct", "fields": [{ "name": "a b", "type": "long" }, { "name": "c", "type": "date" }] }),
            "STRUCT",
            "struct<`a b`:bigint,c:date>",
        ),
    ];
    for (kind, name, text) in cases {
        let column = ColumnInfo::from_delta_schema(&schema_of(&[kind]), &[]).unwrap().remove(0);
        assert_eq!(
            (column.type_name.unwrap().as_str(), column.type_text.unwrap().as_str()),
            (name, text)
        );
    }
}

#[test]
fn what_is_not_a_schema_is_refused() {
    let deep =
        (0..200).fold(json!("long"), |inner, _| json!({ "type": "array", "elementType": inner }));
    for schema in [
        json!(null),
        json!({ "fields": [1] }),
        schema_of(&[json!({ "type": "array" })]),
        schema_of(&[deep]),
    ] {
        assert_fails!(ColumnInfo::from_delta_schema(&schema, &[]), Error::InvalidSchema { .. });
    }
    assert_fails!(
        ColumnInfo::from_delta_schema(&schema_of(&[json!("long")]), &["absent".into()]),
        Error::InvalidSchema { .. }
    );
}

#[tokio::test]
async fn the_current_user_is_asked_for_once() {
    for at in ["/api/2.0/preview/scim/v2/Me", "/api/1.0/unity-control/scim2/Me"] {
        let (server, client) = catalog().await;
        Mock::given(path(at))
            .respond_with(ok(json!({ "userName": "ada" })))
            .expect(1)
            .mount(&server)
            .await;
        for _ in 0..2 {
            assert_eq!(client.current_user().await.as_deref(), Some("ada"));
        }
    }
}

#[tokio::test]
async fn no_user_is_remembered_but_a_fault_is_not() {
    let (server, client) = catalog().await;
    assert_eq!((client.current_user().await, client.current_user().await), (None, None));
    assert_eq!(requests(&server).await.len(), 2);

    let (_server, client) =
        answering(in_turn([ResponseTemplate::new(500), ok(json!({ "userName": "ada" }))])).await;
    assert_eq!(
        (client.current_user().await, client.current_user().await),
        (None, Some("ada".into()))
    );
}
