//! The library side of the benchmark. `bench/workloads.py` defines the workloads and the output.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use uc_facade::polars::prelude::*;
use uc_facade::{Connection, Table, block_on};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [workload, table, input @ ..] = &arguments[..] else {
        bail!("usage: uc-bench WORKLOAD TABLE [INPUT]");
    };
    let start = Instant::now();
    let mut answer = run(workload, table, input.first().map_or("", String::as_str))?;
    let seconds = start.elapsed().as_secs_f64();

    let mut csv = Vec::new();
    answer.iter_mut().try_for_each(|rows| CsvWriter::new(&mut csv).finish(rows))?;
    let answer = answer.map(|_| String::from_utf8(csv)).transpose()?;
    println!("{}", serde_json::json!({ "seconds": seconds, "answer": answer }));
    Ok(())
}

/// A read's result, or `None` once a write is durable.
fn run(workload: &str, table: &str, input: &str) -> Result<Option<DataFrame>> {
    if let Some(query) = workload.strip_suffix("_bare") {
        let rows = parquet_files(table)?;
        return answer(query, filter(query).into_iter().fold(rows, LazyFrame::filter));
    }
    let connection = connect()?;
    let open = || block_on(connection.table(table));
    let scattered = || (col("l_partkey") % lit(100)).eq(7);
    match workload {
        "write" | "append_one" => block_on(connection.sink(table, parquet_files(input)?).execute()),
        "write_partitioned" => block_on(
            connection.sink(table, parquet_files(input)?).partition_by(["l_shipmode"]).execute(),
        ),
        "delete_vectors" | "delete_rewrite" => block_on(open()?.delete(scattered()).execute()),
        "update_vectors" | "update_rewrite" => {
            let update = open()?.update([("l_quantity", col("l_quantity") + lit(1))]);
            block_on(update.filter(scattered()).execute())
        }
        "upsert_vectors" | "upsert_rewrite" | "upsert_one" => {
            block_on(open()?.merge(parquet_files(input)?, ["l_orderkey", "l_linenumber"]).execute())
        }
        "compact" => block_on(open()?.optimize().target_size(128 << 20).execute()),
        "z_order" => {
            let optimize = open()?.optimize().z_order(["l_partkey", "l_shipdate"]);
            block_on(optimize.target_size(16 << 20).execute())
        }
        "profile" => {
            let profile = block_on(open()?.profile().execute())?;
            return Ok(Some(profile.columns.select(["column", "min", "max"])?));
        }
        "sync" => {
            let synced =
                block_on(connection.sync([table.parse::<uc_facade::Namespace>()?]).execute())?;
            return Ok(Some(df!("tables" => [synced.tables.len() as u64])?));
        }
        query => return answer(query, scan(&open()?, query)?),
    }?;
    Ok(None)
}

fn connect() -> Result<Connection> {
    let options = std::env::var("UC_BENCH_STORAGE_OPTIONS").unwrap_or("{}".into());
    let options: BTreeMap<String, String> =
        serde_json::from_str(&options).context("storage options")?;
    let builder = options
        .into_iter()
        .fold(Connection::builder(), |builder, (key, value)| builder.storage_option(key, value));
    Ok(builder.connect()?)
}

fn parquet_files(folder: &str) -> Result<LazyFrame> {
    Ok(LazyFrame::scan_parquet(format!("{folder}/*.parquet").as_str().into(), Default::default())?)
}

fn scan(table: &Table, query: &str) -> Result<LazyFrame> {
    let scan = filter(query).into_iter().fold(table.scan(), |scan, filter| scan.filter(filter));
    Ok(block_on(scan.execute())?.frame)
}

fn filter(query: &str) -> Option<Expr> {
    match query {
        "range_lookup" => Some(col("l_orderkey").is_between(30_000, 30_999, ClosedInterval::Both)),
        "many_files" => Some(col("id").eq(777)),
        _ => None,
    }
}

fn answer(query: &str, rows: LazyFrame) -> Result<Option<DataFrame>> {
    let result = match query {
        "group_by" => rows.group_by(["l_returnflag", "l_linestatus"]).agg([
            len().alias("n"),
            col("l_quantity").sum().alias("quantity"),
            col("l_extendedprice").sum().alias("price"),
        ]),
        "open" => rows.select([len().alias("n")]),
        "range_lookup" | "many_files" => rows,
        other => bail!("there is no workload {other}"),
    };
    Ok(Some(result.collect_with_engine(Engine::Streaming)?.unwrap_single()))
}
