//! Logs that Spark opens, written by hand as Spark and its kin write them.

mod actions;
mod collations;
mod properties;
mod schemas;

use std::fs;

use serde_json::{Value, json};
use uc_tests::by_hand::embedded;
use uc_tests::scratch::*;

/// Writes a commit without opening the table.
fn write_commit(table: &Scratch, version: u64, actions: &[Value]) {
    fs::create_dir_all(table.root().join("_delta_log")).unwrap();
    let lines: Vec<_> = actions.iter().map(Value::to_string).collect();
    fs::write(table.commit_file(version), lines.join("\n")).unwrap();
}

fn protocol() -> Value {
    json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}})
}

fn field(name: &str, kind: impl Into<Value>) -> Value {
    json!({"name": name, "type": kind.into(), "nullable": true, "metadata": {}})
}

fn struct_of(fields: &[Value]) -> Value {
    json!({"type": "struct", "fields": fields})
}

fn metadata(columns: &[Value]) -> Value {
    json!({"metaData": {
        "id": "by-hand", "format": {"provider": "parquet", "options": {}},
        "schemaString": struct_of(columns).to_string(), "partitionColumns": [], "configuration": {},
    }})
}

/// An empty table with these columns.
fn table_of(columns: &[Value]) -> Scratch {
    let table = Scratch::vacant();
    write_commit(&table, 0, &[protocol(), metadata(columns)]);
    table
}

/// The columns in the newest `metaData`.
fn logged_columns(table: &Scratch) -> Value {
    embedded(&table.last("metaData")["schemaString"])["fields"].clone()
}

/// Makes a reader depend on the checkpoint of `version`.
fn keep_only_checkpoint(table: &Scratch, version: u64) {
    (0..version).for_each(|earlier| fs::remove_file(table.commit_file(earlier)).unwrap());
    let checksums =
        table.stored().into_iter().filter(|file| file.extension() == Some("crc".as_ref()));
    checksums.for_each(|file| fs::remove_file(file).unwrap());
}
