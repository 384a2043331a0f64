"""We change the definition of a table that holds rows, and Spark reads it and carries on."""

import pyarrow as pa
import pytest

from harness.delta_log import drop_commits_before_checkpoint
from harness.rows import rows
from harness.spark import sql_name
from samples import numbered, together


def test_renamed_dropped_added_and_widened_columns(ucp, spark, table):
    ucp.write(
        table,
        pa.table({"n": pa.array([1], pa.int32()), "gone": ["x"], "p": ["a b"], "s": [{"f": 1}]}),
        "--partition-by=p",
    )
    for change in (
        ["--set=delta.columnMapping.mode=name", "--set=delta.enableTypeWidening=true"],
        ["--rename-column=p=part", "--rename-column=s.f=g"],
        ["--drop-column=gone"],
        ["--add-column=gone string"],
        ["--widen-column=n bigint"],
    ):
        ucp.run("alter", table, *change)
    old = pa.table({"n": [1], "part": ["a b"], "s": [{"g": 1}], "gone": pa.nulls(1, pa.string())})
    new = pa.table({"n": [2**40], "part": ["a b"], "s": [{"g": 2}], "gone": ["y"]})
    ucp.write(table, new)
    assert rows(spark.read(table)) == rows(together(old, new))
    assert rows(spark.read(table, "n < 2 AND s.g = 1 AND part = 'a b'")) == rows(old)

    ucp.run("optimize", table, "--purge")
    spark.run(f"DELETE FROM {sql_name(table)} WHERE gone = 'y'")
    assert rows(ucp.scan(table)) == rows(old)


def test_spark_enforces_our_check(ucp, spark, table):
    ucp.write(table, numbered([1]))
    ucp.run("alter", table, "--add-check=positive=id > 0 AND v <> 'no'")
    spark.run(f"INSERT INTO {sql_name(table)} VALUES (2, 'a')")
    with pytest.raises(Exception, match="CHECK constraint positive"):
        spark.run(f"INSERT INTO {sql_name(table)} VALUES (3, 'no')")
    assert rows(ucp.scan(table)) == rows(numbered([1, 2]))


def test_features_turned_on_later(ucp, spark, table):
    for ids in ([1, 2], [3, 4]):
        ucp.write(table, numbered(ids))
    for feature in ("DeletionVectors", "ChangeDataFeed", "InCommitTimestamps", "RowTracking"):
        ucp.run("alter", table, f"--set=delta.enable{feature}=true")
    ucp.run("alter", table, "--set=delta.checkpointPolicy=v2", "--cluster-by=id")
    row_ids = f"SELECT id, _metadata.row_id FROM {sql_name(table)}"
    before = spark.query(row_ids)
    assert len(set(before["row_id"].to_pylist())) == 4

    ucp.run("update", table, "--set=v='b'", "--where=id = 1")
    ucp.run("optimize", table)
    ucp.run("checkpoint", table)
    history = spark.query(f"DESCRIBE HISTORY {sql_name(table)} LIMIT 2")
    assert history["operation"].to_pylist() == ["OPTIMIZE", "UPDATE"]
    drop_commits_before_checkpoint(table)
    assert spark.checksum_holds(table)

    spark.run(f"UPDATE {sql_name(table)} SET v = 'b' WHERE id = 3")
    spark.run(f"OPTIMIZE {sql_name(table)}")
    assert rows(spark.query(row_ids)) == rows(before)
    assert rows(ucp.scan(table)) == rows(together(numbered([1, 3], "b"), numbered([2, 4])))
