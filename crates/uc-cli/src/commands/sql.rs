//! `sql`.

use anyhow::Result;
use clap::Args;
use uc_facade::Address;

use crate::output::Output;
use crate::{Context, parse, query};

/// Run a query in Polars' SQL
#[derive(Args)]
#[command(after_help = "Examples:
  ucp sql \"select day, sum(total) as total from main.shop.orders group by day order by day\"
  ucp sql \"select count(*) from o\" --table o=s3://bucket/orders")]
pub struct Sql {
    /// A SELECT, which names the catalog's tables in full
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// Let the query call a table by another name
    #[arg(long, value_name = "ALIAS=TABLE", value_parser = alias)]
    table: Vec<(String, Address)>,
    #[command(flatten)]
    output: Output,
}

fn alias(text: &str) -> Result<(String, Address)> {
    let (alias, table) = parse::pair(text)?;
    Ok((alias, table.parse()?))
}

impl Sql {
    pub fn run(self, context: &Context) -> Result<()> {
        let destination = self.output.destination(context)?;
        destination.write(query::plan(context, &self.query, &self.table)?)
    }
}
