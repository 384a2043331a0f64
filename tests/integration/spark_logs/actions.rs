//! Actions that leave out what Spark has a default for.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use arrow::json::ReaderBuilder;
use parquet::arrow::ArrowWriter;

use super::*;

fn columns() -> [Value; 1] {
    [field("id", "integer")]
}

fn without(mut action: Value, kind: &str, keys: &[&str]) -> Value {
    action[kind].as_object_mut().unwrap().retain(|key, _| !keys.contains(&key.as_str()));
    action
}

fn assert_works(table: &Scratch) {
    let first = table.append("1; 2").version;
    ok(table.reopen().delete(sql("id = 1")).execute());
    assert_rows(ok(table.reopen().scan().version(first).execute()), "1; 2");
    assert_eq!(ok(table.reopen().log().history(None))[0].version, first + 1);
    let vacuum = table.reopen().vacuum().retain_hours(0).check_retention(false);
    assert_eq!(ok(vacuum.execute()).files_deleted, 1);
    assert!(ok(table.reopen().checkpoint()).written);
    table.assert_holds("2");
}

#[test]
fn the_schema_may_come_in_a_later_commit() {
    let table = Scratch::vacant();
    let [mut first, mut second] = [metadata(&[]), metadata(&columns())];
    for action in [&mut first, &mut second] {
        action["metaData"]["configuration"][FEED.0] = FEED.1.into();
    }
    write_commit(&table, 0, &[protocol(), without(first, "metaData", &["schemaString"])]);
    assert!(ok(table.schema()).is_empty());
    write_commit(&table, 1, &[second]);
    table.append("1");
    table.assert_holds("1");
    table.assert_changes(0, "1,insert,2");
    assert_rows(ok(table.reopen().scan_since(0).execute()), "1");
    assert_eq!(ok(table.reopen().log().history(None)).len(), 3);
    assert_eq!(collect(ok(table.reopen().scan().version(0).execute())).shape(), (0, 0));
    keep_only_checkpoint(&table, ok(table.checkpoint()).version);
    table.assert_holds("1");
}

#[test]
fn metadata_needs_only_its_schema() {
    let optional = ["format", "partitionColumns", "configuration", "id"];
    let mut actions = Vec::new();
    for key in optional {
        let mut null = metadata(&columns());
        null["metaData"][key] = Value::Null;
        actions.extend([null, without(metadata(&columns()), "metaData", &[key])]);
    }
    for (key, value) in [
        ("format", json!({})),
        ("format", json!({"provider": null, "options": null})),
        ("configuration", json!({"unset": null, "delta.checkpointInterval": 50, "flag": true})),
        ("fromTheFuture", json!({"nested": [1]})),
    ] {
        let mut action = metadata(&columns());
        action["metaData"][key] = value;
        actions.push(action);
    }
    for action in actions {
        println!("{action}");
        let table = Scratch::vacant();
        write_commit(&table, 0, &[protocol(), action, json!({"fromTheFuture": {}, "add": null})]);
        assert_works(&table);
    }
}

#[test]
fn a_checkpoint_may_lack_the_same_fields() {
    let bare =
        without(metadata(&columns()), "metaData", &["format", "partitionColumns", "configuration"]);
    for (checkpointed, later) in
        [(bare.clone(), json!({})), (json!({"metaData": {"id": "by-hand"}}), bare)]
    {
        let table = Scratch::vacant();
        write_commit(&table, 1, &[json!({"commitInfo": {}}), later]);
        let actions = [protocol(), checkpointed];
        let schema = checkpoint_schema(&actions[1]);
        let mut rows = ReaderBuilder::new(Arc::new(schema)).build_decoder().unwrap();
        rows.serialize(&actions).unwrap();
        let rows = rows.flush().unwrap().unwrap();
        let file = fs::File::create(table.commit_file(0).with_extension("checkpoint.parquet"));
        let mut writer = ArrowWriter::try_new(file.unwrap(), rows.schema(), None).unwrap();
        writer.write(&rows).unwrap();
        writer.close().unwrap();
        assert_works(&table);
    }
}

/// The columns of a checkpoint with a protocol and this `metaData`, whose fields are strings.
fn checkpoint_schema(metadata: &Value) -> Schema {
    let versions = ["minReaderVersion", "minWriterVersion"];
    let versions = versions.map(|name| Field::new(name, DataType::Int32, true));
    let names = metadata["metaData"].as_object().unwrap().keys();
    let texts = names.map(|name| Field::new(name, DataType::Utf8, true));
    Schema::new(vec![
        Field::new_struct("protocol", Vec::from(versions), true),
        Field::new_struct("metaData", Vec::from_iter(texts), true),
    ])
}

#[test]
fn file_actions_take_sparks_defaults() {
    let table = Scratch::with("id int", &[], &[FEED]);
    table.append("1");
    table.append("2");
    let [first, second] = [1, 2].map(|version| table.actions(version, "add").remove(0));
    let optional = ["partitionValues", "modificationTime", "dataChange"];
    write_commit(&table, 2, &[without(json!({"add": second}), "add", &optional)]);
    let domain = json!({"domainMetadata": {"domain": "theirs"}});
    write_commit(&table, 3, &[json!({"remove": {"path": first["path"]}}), domain]);

    assert_rows(ok(table.reopen().scan().execute()), "2");
    table.assert_changes(2, "2,insert,2; 1,delete,3");
    keep_only_checkpoint(&table, ok(table.reopen().checkpoint()).version);
    assert_rows(ok(table.reopen().scan().execute()), "2");
}

#[test]
fn the_last_metadata_of_a_commit_holds() {
    let table = Scratch::vacant();
    write_commit(&table, 0, &[protocol(), metadata(&[field("old", "date")]), metadata(&columns())]);
    assert_works(&table);
}

#[test]
fn a_partition_value_may_be_a_number() {
    let table = Scratch::with("id int, p int", &["p"], &[FEED]);
    table.append("1,7");
    let mut add = table.last("add");
    add["partitionValues"]["p"] = 7.into();
    write_commit(&table, 1, &[json!({"add": add})]);
    table.assert_changes(1, "1,7,insert,1");
}

/// A table of one file with the row 1, and the add action for it, which is not committed.
fn with_a_file(first: &[Value], column: &str) -> (Scratch, Value) {
    let table = Scratch::vacant();
    write_commit(&table, 0, first);
    let ids = Arc::new(arrow::array::Int32Array::from(vec![1]));
    table.write_file("a.parquet", &[(column, ids)], Default::default());
    let size = table.root().join("a.parquet").metadata().unwrap().len();
    (table, json!({"add": {"path": "a.parquet", "size": size, "dataChange": true}}))
}

#[test]
fn statistics_may_be_an_object_and_a_commit_may_start_with_a_byte_order_mark() {
    let (table, mut add) = with_a_file(&[protocol(), metadata(&columns())], "id");
    assert_eq!(ok(table.version()), 0);
    add["add"]["stats"] = json!({"numRecords": 1, "minValues": {"id": 1}, "maxValues": {"id": 1}});
    fs::write(table.commit_file(1), format!("\u{feff}{add}\n")).unwrap();
    table.assert_holds("1");
    let (spied, spy) = table.spied();
    assert_rows(ok(spied.scan().filter(sql("id = 2")).execute()), "");
    assert!(spy.take_reads(".parquet").is_empty());
}

#[test]
fn a_partition_value_is_read_as_spark_casts_it() {
    for (kind, logged, value) in [
        ("integer", " 5", "5"),
        ("boolean", "1", "true"),
        ("boolean", "F", "false"),
        ("date", "2020-01-05 00:00:00", "2020-01-05"),
        ("decimal(10,2)", "1.005", "1.01"),
        ("decimal(10,2)", "-0.005", "-0.01"),
        ("decimal(10,2)", "1.0049", "1.00"),
    ] {
        let mut definition = metadata(&[field("id", "integer"), field("p", kind)]);
        definition["metaData"]["partitionColumns"] = json!(["p"]);
        let (table, mut add) = with_a_file(&[protocol(), definition], "id");
        add["add"]["partitionValues"] = json!({"p": logged});
        write_commit(&table, 1, &[add]);
        table.assert_holds(&format!("1,{value}"));
    }
}

#[test]
fn columns_that_are_mapped_under_an_older_protocol_are_read_and_not_written() {
    let mut id = field("id", "integer");
    id["metadata"] =
        json!({"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": "col-1"});
    let mut definition = metadata(&[id]);
    definition["metaData"]["configuration"][MAPPING.0] = MAPPING.1.into();
    let (table, add) = with_a_file(&[protocol(), definition], "col-1");
    write_commit(&table, 1, &[add]);
    table.assert_holds("1");
    let delete = table.delete(sql("id is null")).execute();
    table.assert_refuses(delete, uc_facade::ErrorKind::Unsupported, "column mapping");
}
