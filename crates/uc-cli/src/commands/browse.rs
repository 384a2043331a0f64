//! `ls` and `describe`.

use anyhow::Result;
use chrono::{DateTime, Utc};
use clap::Args;
use futures::TryStreamExt;
use itertools::Itertools;
use serde_json::json;
use uc_facade::{Address, Description, TableEntry, block_on};

use super::WithEach;
use crate::Context;
use crate::exit::wrong_call;
use crate::output::{aligned, counted, size, spin};
use crate::parse::{Name, time::timestamp};

/// List the catalogs, a catalog's schemas or a schema's tables
#[derive(Args)]
#[command(after_help = "Examples:\n  ucp ls\n  ucp ls main.shop")]
pub struct List {
    /// What to list the contents of
    #[arg(value_name = "CATALOG[.SCHEMA]")]
    name: Option<Name>,
}

impl List {
    pub fn run(self, context: &Context) -> Result<()> {
        let catalog = context.connection.catalog()?;
        let names = |key: &str, names: Vec<String>| {
            let objects = names.iter().map(|name| json!({"name": name})).collect_vec();
            context.report(&json!({key: objects}), aligned(names.into_iter().map(|name| [name])))
        };
        match self.name {
            None => names("catalogs", block_on(catalog.catalogs().try_collect())?),
            Some(Name::Catalog(name)) => {
                let schemas = catalog.schemas(&name).map_ok(|schema| schema.to_string());
                names("schemas", block_on(schemas.try_collect())?)
            }
            Some(Name::Schema(name)) => {
                tables(context, &block_on(catalog.tables(&name).try_collect::<Vec<_>>())?)
            }
            Some(Name::Table(table)) => {
                wrong_call!(
                    "ls takes a catalog or a schema; for a table, use `ucp describe {table}`"
                )
            }
        }
    }
}

fn tables(context: &Context, entries: &[TableEntry]) -> Result<()> {
    let object = |entry: &TableEntry| {
        json!({
            "name": entry.name.to_string(),
            "kind": entry.kind,
            "location": entry.location,
            "comment": entry.comment,
        })
    };
    let line = |entry: &TableEntry| {
        [entry.name.to_string(), entry.kind.to_string(), entry.comment.clone().unwrap_or_default()]
    };
    let objects = entries.iter().map(object).collect_vec();
    context.report(&json!({"tables": objects}), aligned(entries.iter().map(line)))
}

/// Show a table's columns, size and properties, from the log alone
#[derive(Args)]
#[command(after_help = "Example:\n  ucp describe main.shop.orders --json")]
pub struct Describe {
    /// The table's name, path or URL
    table: Address,
    /// Describe this version
    #[arg(long, value_name = "N", conflicts_with = "timestamp")]
    version: Option<u64>,
    /// Describe the last version committed by this time
    #[arg(long, value_name = "TIME", value_parser = timestamp)]
    timestamp: Option<DateTime<Utc>>,
}

impl Describe {
    pub fn run(self, context: &Context) -> Result<()> {
        let at = super::read::at(self.version, self.timestamp);
        let table = context.table(&self.table)?.with_each(at, |table, at| table.pinned(at));
        let table = spin("reading the log", table.describe())?;
        let columns = table.columns.iter().map(|column| {
            let rule = if column.nullable { "" } else { " not null" };
            let comment = column.comment.clone().unwrap_or_default();
            [column.name.clone(), format!("{}{rule}", column.type_text), comment]
        });
        let properties = table.properties.iter().map(|(key, value)| [key.clone(), value.clone()]);
        let sections = [facts(&table), aligned(columns), aligned(properties)];
        context.report(&table, sections.iter().filter(|text| !text.is_empty()).join("\n\n"))
    }
}

fn facts(table: &Description) -> String {
    let protocol = &table.protocol;
    let facts = [
        ("table", table.name.clone()),
        ("kind", table.kind.iter().join("")),
        ("comment", table.comment.clone().unwrap_or_default()),
        ("location", table.location.clone()),
        ("version", table.version.to_string()),
        ("rows", table.rows.map_or("not in the log".into(), |rows| rows.to_string())),
        ("size", format!("{} in {}", size(table.bytes), counted(table.files, "file"))),
        ("partitioned by", table.partition_columns.join(", ")),
        ("clustered by", table.clustering_columns.join(", ")),
        (
            "protocol",
            format!(
                "reader {}, writer {}",
                protocol.min_reader_version, protocol.min_writer_version
            ),
        ),
        ("features", protocol.writer_features.iter().flatten().join(", ")),
    ];
    let known = facts.into_iter().filter(|(_, value)| !value.is_empty());
    aligned(known.map(|(label, value)| [label.to_owned(), value]))
}
