"""Spark writes an unusual log, we work on the table, and Spark finds it as it should be."""

import json

import deltalake
import pyarrow as pa
import pytest

from harness.delta_log import actions, commits, drop_commits_before_checkpoint
from harness.rows import rows
from harness.spark import sql_name
from samples import numbered


@pytest.mark.parametrize("mapping", ["none", "id"])
def test_a_vector_column_stays_one(ucp, spark, table, mapping):
    # Through the JVM, as `pyspark.ml` needs NumPy.
    session, ml = spark.session._jsparkSession, spark.session._jvm.org.apache.spark.ml
    arrays = session.sql("SELECT id, array(id * 1D, 2D) AS features FROM range(1, 3, 1, 1)")
    vectors = arrays.withColumn("features", ml.functions.array_to_vector(arrays.col("features")))
    vectors.write().format("delta").option("delta.columnMapping.mode", mapping).save(str(table))
    spark.run(f"INSERT INTO {sql_name(table)} (id) VALUES (3)")
    scanned = ucp.scan(table, "--where=id = 1")
    assert scanned["features"][0]["values"].as_py() == [1.0, 2.0]

    ucp.write(table, scanned.set_column(0, "id", pa.array([4])))
    ucp.run("delete", table, "--where=id = 1")
    if mapping == "none":
        ucp.run("alter", table, "--set=delta.columnMapping.mode=name")
    ucp.run("alter", table, "--rename-column=features=f", "--add-column=note string")
    ucp.run("optimize", table)
    ucp.run("checkpoint", table)
    drop_commits_before_checkpoint(table)

    assert spark.checksum_holds(table)
    assert session.table(sql_name(table)).schema().apply("f").dataType().simpleString() == "vector"
    found = spark.query(f"SELECT id, string(f) AS f FROM {sql_name(table)}")
    assert rows(found) == rows(pa.table({"id": [2, 3, 4], "f": ["[2.0,2.0]", None, "[1.0,2.0]"]}))
    nulls = spark.query(f"SELECT id FROM {sql_name(table)} WHERE f IS NULL")
    assert nulls["id"].to_pylist() == [3]


def test_a_first_commit_with_no_schema(ucp, spark, table):
    ucp.write(table, numbered([1]))
    [first] = commits(table)
    [protocol], [metadata] = actions(first, "protocol"), actions(first, "metaData")
    del metadata["schemaString"]
    first.rename(first.with_stem(f"{1:020}"))
    first.write_text(f"{json.dumps({'protocol': protocol})}\n{json.dumps({'metaData': metadata})}")

    ucp.write(table, numbered([2]))
    assert len(ucp.rows("history", table)) == len(commits(table))
    assert rows(ucp.scan(table)) == rows(spark.read(table)) == rows(numbered([1, 2]))


def test_the_feeds_old_name_and_a_quoted_statistics_list(ucp, spark, table):
    spark.run(
        f"CREATE TABLE {sql_name(table)} (id bigint, `a,b` int, other int) USING delta"
        " TBLPROPERTIES ('delta.enableChangeDataCapture' = 'true',"
        " 'delta.columnMapping.mode' = 'name', 'delta.dataSkippingStatsColumns' = '`a,b`')"
    )
    ucp.run("alter", table, "--drop-column=other", "--set=delta.checkpointRetentionDuration=1 day")
    ucp.write(table, pa.table({"id": [1, 2], "a,b": [0, 0]}))
    version = ucp.report("update", table, "--set=id=3", "--where=id = 1")["version"]
    changes = spark.changes(table, version).select(["id", "_change_type"])
    expected = {"id": [1, 3], "_change_type": ["update_preimage", "update_postimage"]}
    assert rows(changes) == rows(pa.table(expected))


def test_deltalakes_binary_partition_values_are_read_as_spark_reads_them(ucp, spark, table):
    deltalake.write_deltalake(table, pa.table({"id": [1], "p": [b"\x01a"]}), partition_by=["p"])
    assert rows(ucp.scan(table)) == rows(spark.read(table))
