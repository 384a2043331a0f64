//! Sorting a schema's entries, against the fake catalog.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use uc_facade::polars::df;
use uc_facade::{Connection, ErrorKind, Namespace, Result, SyncReport};
use uc_tests::unity::{FakeUnity, Fault, Grant};

const VENDING: &str = "temporary-table-credentials";

/// Adds an external table in the bucket, whose first commit is `log`.
pub(super) fn add_table(fake: &FakeUnity, name: &str, log: &str) {
    fake.add_entry(name, json!({ "storage_location": format!("s3://lake/{name}") }));
    fake.bucket.put(&format!("{name}/_delta_log/{:020}.json", 0), log);
}

/// A commit of one partitioned file of 100 bytes.
pub(super) fn log_of(rows: usize) -> String {
    let field = |name| json!({ "name": name, "type": "long", "nullable": true, "metadata": {} });
    let schema = json!({ "type": "struct", "fields": [field("id"), field("p")] });
    let protocol = json!({ "protocol": { "minReaderVersion": 1, "minWriterVersion": 2 } });
    let metadata = json!({ "metaData": {
        "id": format!("table-{rows}"), "format": { "provider": "parquet", "options": {} },
        "schemaString": schema.to_string(), "partitionColumns": ["p"], "configuration": {},
    } });
    let add = json!({ "add": {
        "path": "p=1/a.parquet", "partitionValues": { "p": "1" }, "size": 100, "dataChange": true,
        "modificationTime": 1, "stats": json!({ "numRecords": rows }).to_string(),
    } });
    format!("{protocol}\n{metadata}\n{add}\n")
}

async fn sync(catalog: Connection, namespaces: &[&str]) -> Result<SyncReport> {
    let namespaces = namespaces.iter().map(|text| text.parse::<Namespace>().unwrap());
    // Spawned, as a service would, which needs the future to be `Send`.
    tokio::spawn(catalog.sync(namespaces).execute()).await.unwrap()
}

async fn with_two_tables() -> FakeUnity {
    let fake = FakeUnity::start().await;
    add_table(&fake, "main.sales.a", &log_of(1));
    add_table(&fake, "main.sales.b", &log_of(2));
    fake
}

#[tokio::test]
async fn a_thousand_entries_are_sorted() {
    let fake = FakeUnity::start().await;
    fake.add_user("monitor", "token");
    fake.grant("token", "main.", Grant::Read);
    let mut expected = BTreeMap::new();
    for index in 0..1000 {
        let name = format!("main.sales.t{index:03}");
        let log = match index % 50 {
            5 => "{\"protocol\":".to_owned(),
            6 => log_of(index).replace("\"minReaderVersion\":1", "\"minReaderVersion\":9"),
            _ => log_of(index),
        };
        add_table(&fake, &name, &log);
        let (fields, place) = match index % 50 {
            0 => (json!({ "table_type": "VIEW" }), "skipped view".into()),
            1 => (json!({ "data_source_format": "ICEBERG" }), "skipped iceberg-only".into()),
            2 => (json!({ "data_source_format": "CSV" }), "skipped other-format".into()),
            3 => (json!({ "row_filter": {} }), "unloadable row-filter-or-mask".into()),
            4 => (json!({ "storage_location": "s3://lake/empty" }), "unloadable missing".into()),
            5 => (json!({}), "unloadable damaged".into()),
            6 => (json!({}), "unloadable unsupported".into()),
            7 => {
                fake.grant("token", &name, Grant::Browse);
                (json!({}), "unloadable denied".into())
            }
            _ => (json!({}), format!("tables {index}")),
        };
        fake.edit_entry(&name, fields);
        expected.insert(name, place);
    }
    fake.traffic.inject(VENDING, 40, Fault::throttle());

    let report = sync(fake.builder("token").connect().unwrap(), &["main.sales"]).await.unwrap();

    let document = serde_json::to_value(&report).unwrap();
    let mut found = BTreeMap::new();
    for (list, detail) in [("tables", "rows"), ("skipped", "reason"), ("unloadable", "reason")] {
        let text = |value: &Value| value.to_string().replace('"', "");
        for entry in document[list].as_array().unwrap() {
            assert_eq!(
                found.insert(text(&entry["name"]), format!("{list} {}", text(&entry[detail]))),
                None
            );
        }
    }
    assert_eq!(
        Vec::from_iter(
            expected
                .iter()
                .filter(|(name, place)| found.get(*name) != Some(place))
                .take(9)
                .map(|(name, _)| (name, found.get(name)))
        ),
        []
    );
    let first = &report.tables[0];
    assert_eq!((first.name.as_str(), first.version, first.bytes), ("main.sales.t008", 0, 100));
    assert_eq!((first.columns.len(), &first.partition_columns[..]), (2, &["p".to_owned()][..]));
    assert!(
        report.skipped_summary().unwrap().contains("iceberg-only: 20, other-format: 20, view: 20")
    );
    assert_eq!(serde_json::from_value::<SyncReport>(document).unwrap(), report);
    assert_eq!(fake.traffic.count("GET /tables/"), 0, "the listing has all that is needed");
    assert_eq!(fake.bucket.traffic.count("a.parquet"), 0);
}

#[tokio::test]
async fn tables_are_read_many_at_a_time() {
    const DELAY: Duration = Duration::from_secs(1);
    let fake = FakeUnity::start().await;
    (0..30).for_each(|index| add_table(&fake, &format!("main.sales.t{index}"), &log_of(index)));
    fake.traffic.inject(VENDING, 30, Fault::Delay(DELAY));
    let started = Instant::now();
    assert_eq!(sync(fake.connect(), &["main.sales"]).await.unwrap().tables.len(), 30);
    assert!(started.elapsed() < DELAY * 15, "{:?}", started.elapsed());
}

#[tokio::test]
async fn a_catalog_and_its_schema_give_each_table_once_managed_ones_too() {
    let fake = with_two_tables().await;
    fake.add_schema("main.other");
    fake.connect()
        .sink("main.other.managed", df!("id" => [1, 2, 3]).unwrap())
        .execute()
        .await
        .unwrap();
    let report = sync(fake.connect(), &["main", "main.sales"]).await.unwrap();
    let rows = Vec::from_iter(report.tables.iter().map(|table| (table.name.as_str(), table.rows)));
    assert_eq!(
        rows,
        [("main.other.managed", Some(3)), ("main.sales.a", Some(1)), ("main.sales.b", Some(2))]
    );
}

#[tokio::test]
async fn a_failed_listing_or_sign_in_fails_the_sync() {
    let fake = with_two_tables().await;
    let failure = async |namespace| sync(fake.connect(), &[namespace]).await.unwrap_err().kind();
    assert_eq!(failure("main.absent").await, ErrorKind::NotFound);

    fake.traffic.inject(VENDING, usize::MAX, Fault::status(401));
    assert_eq!(failure("main.sales").await, ErrorKind::Unauthenticated);

    fake.traffic.reset();
    fake.set_page_size(1);
    fake.traffic.inject("GET /tables? page_token", usize::MAX, Fault::status(403));
    assert_eq!(failure("main.sales").await, ErrorKind::Denied);
}

#[tokio::test]
async fn a_passing_fault_is_waited_out_and_a_long_one_fails_the_sync() {
    let fake = with_two_tables().await;
    fake.connect().sink("main.sales.managed", df!("id" => [1]).unwrap()).execute().await.unwrap();
    fake.connect().table("main.sales.b").await.unwrap().checkpoint().await.unwrap();
    for (traffic, request, fault) in [
        (&fake.traffic, VENDING, Fault::throttle()),
        (&fake.traffic, VENDING, Fault::status(503)),
        (&fake.traffic, "GET /delta/ /managed", Fault::status(500)),
        (&fake.bucket.traffic, "list-type main.sales.a", Fault::status(503)),
        (&fake.bucket.traffic, "main.sales.a 0.json", Fault::status(429)),
        (&fake.bucket.traffic, "main.sales.b checkpoint.parquet", Fault::status(503)),
    ] {
        traffic.inject(request, 2, fault.clone());
        assert_eq!(
            sync(fake.connect(), &["main.sales"]).await.unwrap().tables.len(),
            3,
            "{request}"
        );
        traffic.inject(request, usize::MAX, fault);
        let error = sync(fake.connect(), &["main.sales"]).await.expect_err(request);
        assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
        traffic.reset();
    }
}

#[tokio::test]
async fn storage_that_refuses_one_table_does_not_stop_the_rest() {
    let fake = with_two_tables().await;
    fake.connect().table("main.sales.b").await.unwrap().checkpoint().await.unwrap();
    for (request, status, reason) in [
        ("list-type main.sales.b", 403, "denied"),
        ("list-type main.sales.b", 404, "missing"),
        ("list-type main.sales.b", 400, "other"),
        ("list-type main.sales.b", 301, "other"),
        ("main.sales.b checkpoint.parquet", 403, "denied"),
    ] {
        fake.bucket.traffic.reset();
        fake.bucket.traffic.inject(request, usize::MAX, Fault::status(status));
        let report = sync(fake.connect(), &["main.sales"]).await.unwrap();
        assert_eq!((report.tables.len(), report.unloadable[0].reason.as_str()), (1, reason));
    }
}
