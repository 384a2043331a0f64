//! Tables by name: in the fake Unity Catalog, the local catalog and, if one is given, a real server.

mod access;
mod local;
mod managed;
mod outcomes;
#[path = "../../../crates/uc-client/tests/client/private.rs"]
mod private;
mod secrets;
mod shared;
mod storage;

use std::fmt::Debug;

use uc_facade::polars::prelude::*;
use uc_facade::{Connection, ErrorKind, Report, Result, Table};
use uc_tests::unity::FakeUnity;

const ORDERS: &str = "main.sales.orders";

fn rows(ids: impl IntoIterator<Item = i64>) -> DataFrame {
    df!("id" => Vec::from_iter(ids)).unwrap()
}

async fn append(table: &Table, id: i64) -> Result<Report> {
    table.sink(rows([id])).execute().await
}

async fn collect(frame: LazyFrame) -> Result<DataFrame> {
    tokio::task::spawn_blocking(|| frame.collect()).await.unwrap().map_err(uc_facade::query_error)
}

/// The column `id`, sorted.
async fn ids(table: &Table) -> Vec<i64> {
    let frame = table.scan().execute().await.unwrap().frame;
    let sorted = collect(frame.sort(["id"], SortMultipleOptions::default())).await.unwrap();
    sorted["id"].i64().unwrap().into_no_null_iter().collect()
}

async fn ids_in(connection: &Connection, name: &str) -> Vec<i64> {
    ids(&connection.table(name).await.unwrap()).await
}

/// A fake catalog with the managed table [`ORDERS`], which holds the row 0 at version 0.
async fn managed_orders() -> (FakeUnity, Table) {
    let fake = FakeUnity::start().await;
    let connection = fake.connect();
    connection.sink(ORDERS, rows([0])).execute().await.unwrap();
    let table = connection.table(ORDERS).await.unwrap();
    fake.traffic.reset();
    (fake, table)
}

#[track_caller]
fn assert_refused(result: Result<impl Debug>, kind: ErrorKind, words: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no {word:?} in: {error}");
    }
}
