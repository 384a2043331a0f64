//! Writes a frame into a local catalog by name, and queries it.

use uc_facade::polars::prelude::*;
use uc_facade::{Connection, block_on};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // For a workspace, use `Connection::unity(url, token)` or `Connection::from_env()`.
    let folder = tempfile::tempdir()?;
    let catalog = Connection::local(folder.path())?;

    let rows = df!(
        "order_id" => [1, 2, 3, 4],
        "country" => ["NO", "PT", "NO", "JP"],
        "total" => [120.0, 35.5, 80.0, 12.25],
    )?;
    let report = block_on(catalog.sink("local.sales.orders", rows).execute())?;
    println!("wrote {} rows as version {}", report.rows_written, report.version);

    let orders = block_on(catalog.table("local.sales.orders"))?;
    let totals = block_on(orders.scan().execute())?
        .frame
        .filter(col("total").gt(20))
        .group_by(["country"])
        .agg([col("total").sum()])
        .sort(["country"], Default::default())
        .collect()?;
    println!("{totals}");
    Ok(())
}
