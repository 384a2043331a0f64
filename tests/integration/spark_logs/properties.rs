//! Spark's table properties, and what each obliges a writer to do.

use uc_facade::ErrorKind::{InvalidInput, Unsupported};
use uc_facade::polars::prelude::*;

use super::*;

const STATS_COLUMNS: &str = "delta.dataSkippingStatsColumns";
const MANIFEST: &str = "delta.compatibility.symlinkFormatManifest.enabled";
const OLD_FEED: (&str, &str) = ("delta.enableChangeDataCapture", "true");

fn set_by_hand(table: &Scratch, key: &str, value: &str) {
    let mut metadata = table.last("metaData");
    metadata["configuration"][key] = value.into();
    table.commit(&[json!({"metaData": metadata})]);
}

fn property(table: &Scratch, key: &str) -> Value {
    table.last("metaData")["configuration"][key].clone()
}

#[test]
fn sparks_keys_are_accepted_and_their_values_checked() {
    let table = Scratch::new("id int");
    for (key, right, wrong) in [
        ("autoOptimize", "true", "often"),
        ("castIcebergTimeType", "true", "1"),
        ("checkpointInterval", "100", "3000000000"),
        ("checkpointRetentionDuration", "interval 3 days", "1 month"),
        ("dataSkippingNumIndexedCols", "-1", "-2"),
        ("dataSkippingStringPrefixLength", "0", "-1"),
        ("dropFeatureTruncateHistory.retentionDuration", "interval 2 days", "soon"),
        ("enableFullRetentionRollback", "false", "no"),
        ("enableVariantShredding", "true", "yes"),
        ("ignoreIcebergBucketPartition", "true", "yes"),
        ("parquet.format.version", "2.12.0", "v2"),
        ("requireCheckpointProtectionBeforeVersion", "3", "-3"),
        ("rowTrackingSuspended", "true", "yes"),
        ("sampleRetentionDuration", "interval 1 week", "7"),
        ("universalFormat.iceberg.atomicConversion.supported", "false", "no"),
        ("writePartitionColumnsToParquet", "true", "yes"),
    ] {
        let key = format!("delta.{key}");
        table.assert_refuses(
            table.alter().set_property(&key, wrong).execute(),
            InvalidInput,
            wrong,
        );
        ok(table.alter().set_property(key.to_uppercase(), right).execute());
        assert_eq!(property(&table, &key), right);
    }
    table.append("1");
    table.assert_holds("1");
    let tracked = table.alter().set_property(TRACKING.0, TRACKING.1);
    table.assert_refuses(tracked.execute(), InvalidInput, "suspended");
}

#[test]
fn a_key_of_a_feature_that_we_lack_can_only_switch_it_off() {
    let table = Scratch::new("id int");
    for (key, on) in [
        ("delta.enableIcebergCompatV2", "true"),
        ("delta.coordinatedCommits.commitCoordinator-preview", "dynamodb"),
        ("delta.redirectWriterOnly-preview", "{}"),
    ] {
        table.assert_refuses(table.alter().set_property(key, on).execute(), Unsupported, "Spark");
    }
    let alter = table.alter().set_property("delta.enableIcebergCompatV2", "False");
    let alter = alter.set_property("delta.universalFormat.enabledFormats", "");
    let alter = alter.set_property("delta.universalFormat.config.iceberg.Any", "X");
    ok(alter.set_property("delta.ignoreProtocolDefaults", "true").execute());
    let expected = json!({
        "delta.enableIcebergCompatV2": "false", "delta.universalFormat.enabledFormats": "",
        "delta.universalformat.config.iceberg.any": "X",
    });
    assert_eq!(table.last("metaData")["configuration"], expected);
}

#[test]
fn a_new_table_takes_a_constraint_or_a_feature_as_a_property() {
    let materialize = ("delta.enableMaterializePartitionColumnsFeature", "true");
    let table =
        Scratch::with("id int", &[], &[("delta.constraints.positive", "id > 0"), materialize]);
    table.assert_refuses(table.write("0").execute(), uc_facade::ErrorKind::Violation, "positive");
    assert!(table.last("protocol").to_string().contains("materializePartitionColumns"));
}

#[test]
fn a_symlink_manifest_is_never_left_stale() {
    let table = Scratch::new("id int");
    let first = table.append("1").version;
    table.append("2");
    set_by_hand(&table, MANIFEST, "True");
    table.assert_refuses(table.write("3").execute(), Unsupported, MANIFEST);
    table.assert_refuses(table.delete(sql("id = 1")).execute(), Unsupported, MANIFEST);
    table.assert_refuses(table.optimize().execute(), Unsupported, MANIFEST);
    ok(table.alter().comment("no file changes").execute());
    ok(table.checkpoint());
    ok(table.alter().unset_property(MANIFEST).execute());
    ok(table.restore(first).execute());
    table.assert_holds("1");
}

#[test]
fn the_feeds_old_name_holds_unless_the_new_one_is_set() {
    let by_hand = Scratch::new("id int");
    set_by_hand(&by_hand, OLD_FEED.0, OLD_FEED.1);
    let ours = Scratch::new("id int");
    ok(ours.alter().set_property(OLD_FEED.0, OLD_FEED.1).execute());
    assert_eq!(ours.last("protocol")["minWriterVersion"], 4);
    for table in [by_hand, ours] {
        table.append("1; 2");
        let update = |from: i32| table.update([("id", lit(from + 10))]).filter(col("id").eq(from));
        ok(update(1).execute());
        table.assert_changes(3, "1,update_preimage,3; 11,update_postimage,3");
        ok(table.alter().set_property(FEED.0, "false").execute());
        assert!(table.actions(ok(update(2).execute()).version, "cdc").is_empty());
    }
}

#[test]
fn quoted_names_in_the_statistics_list_follow_renames_and_drops() {
    let list = "`a,b`, s . `c.d`, 1st";
    let columns = "`a,b` int, s struct<`c.d`: int, e: int>, `1st` int, other int";
    let table = Scratch::with(columns, &[], &[MAPPING, (STATS_COLUMNS, list)]);
    assert_eq!(ok(table.log().latest()).definition().stats_columns(&[]).len(), 3);
    ok(table.alter().drop_column("other").execute());
    assert_eq!(property(&table, STATS_COLUMNS), list);
    ok(table.alter().rename_column("`a,b`", "`x``y`").drop_column("`1st`").execute());
    assert_eq!(property(&table, STATS_COLUMNS), "`x``y`,`s`.`c.d`");
    ok(table.alter().drop_column("s").add_column("n int").drop_column("`x``y`").execute());
    ok(table.alter().rename_column("n", "m").execute());
    assert_eq!(property(&table, STATS_COLUMNS), "");
}

#[test]
fn a_statistics_list_that_is_set_is_checked_whatever_was_there() {
    let table = Scratch::new("id int, flag boolean");
    set_by_hand(&table, STATS_COLUMNS, "gone");
    ok(table.alter().comment("another writer's list is no obstacle").execute());
    for list in ["gone", "missing", "id,id", "flag", "id,", "`id"] {
        let set = table.alter().set_property(STATS_COLUMNS, list);
        table.assert_refuses(set.execute(), InvalidInput, STATS_COLUMNS);
    }
}
