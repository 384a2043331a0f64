"""Spark makes a table with a feature, we do everything to it, and Spark carries on."""

import pyarrow as pa
import pytest

from features import FEATURES
from harness.delta_log import drop_commits_before_checkpoint, latest_version
from harness.rows import rows
from harness.spark import sql_name, sql_properties
from samples import numbered, together


@pytest.mark.parametrize("feature", FEATURES.values(), ids=FEATURES)
def test_round_trip(ucp, spark, table, feature):
    create(spark, table, feature)
    before = definition(spark, table)
    assert set(feature.listed_as) <= set(before["tableFeatures"])

    expected = do_everything(ucp, table, feature)
    assert definition(spark, table) == before
    assert rows(spark.query(f"SELECT id, v FROM {sql_name(table)}")) == rows(expected)
    ucp.run("checkpoint", table)
    assert spark.checksum_holds(table)

    insert(spark, table, feature, "range(10, 11)")
    assert rows(ucp.scan(table, "--columns", "id,v")) == rows(together(expected, numbered([10])))
    if feature.holds:
        checks = spark.session.sql(f"SELECT {', '.join(feature.holds)} FROM {sql_name(table)}")
        results = zip(feature.holds, checks.first(), strict=True)
        assert [check for check, held in results if not held] == []


def do_everything(ucp, table, feature):
    """Return the `(id, v)` rows that the table must then hold."""
    first = ucp.scan(table, "--where", "id = 1").drop_columns(list(feature.filled))

    def like_the_first(new):
        copies = pa.concat_tables([first] * new.num_rows)
        return copies.set_column(0, "id", new["id"]).set_column(1, "v", new["v"])

    ucp.write(table, like_the_first(numbered([7, 8])))
    ucp.run("delete", table, "--where", "id = 2")
    ucp.run("update", table, "--set", "v='updated'", "--where", "id IN (3, 7)")
    ucp.run("merge", table, "--on=id", "--input", ucp.file(like_the_first(numbered([4, 9], "m"))))
    assert ucp.report("optimize", table)["files_removed"] > 1
    ucp.run("checkpoint", table)
    good = latest_version(table)
    ucp.run("delete", table, "--where", "id > 4")
    ucp.run("restore", table, "--version", good)

    files = len(list(table.rglob("*.parquet")))
    ucp.run("vacuum", table, "--retain-hours", 0, "--no-retention-check")
    assert len(list(table.rglob("*.parquet"))) < files
    drop_commits_before_checkpoint(table)
    return together(numbered([1, 5, 6, 8]), numbered([3, 7], "updated"), numbered([4, 9], "m"))


def create(spark, table, feature):
    columns = ", ".join(["id BIGINT", "v STRING", *feature.columns])
    spark.run(
        f"CREATE TABLE {sql_name(table)} ({columns}) USING delta"
        f" {feature.clause} {sql_properties(feature.properties)}"
    )
    insert(spark, table, feature, "range(1, 7)")
    for alteration in feature.alterations:
        spark.run(f"ALTER TABLE {sql_name(table)} {alteration}")


def insert(spark, table, feature, ids):
    names = spark.session.table(sql_name(table)).columns
    given = [f"`{name}`" for name in names if name not in feature.filled]
    values = ", ".join(["id", "'a'", *feature.values])
    spark.run(f"INSERT INTO {sql_name(table)} ({', '.join(given)}) SELECT {values} FROM {ids}")


def definition(spark, table):
    """What no change of rows may alter."""
    detail = spark.session.sql(f"DESCRIBE DETAIL {sql_name(table)}").first()
    return {key: detail[key] for key in ("id", "clusteringColumns", "properties", "tableFeatures")}
