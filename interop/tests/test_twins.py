"""Spark and we run the same statement on copies of one table, and get the same rows and feed."""

import shutil
from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pytest

from harness.delta_log import actions, commits, last_commit_has_vectors, latest_version
from harness.rows import rows
from harness.spark import sql_name, sql_properties

SEED = """
    (1, 10, 20, 'a b'), (2, null, 21, 'a b'), (3, 30, 22, 'a b'), (4, 40, 23, 'a b'),
    (5, 50, 24, 'c'), (6, 60, 25, 'c'), (7, 5, 26, 'c'), (null, 80, 27, 'c'),
    (9, 90, 28, null), (10, 1, 29, null)
"""
SOURCE = pa.table(
    {"id": [1, 5, 11, None], "x": [None, 500, 1100, 7], "y": [0, 1, 2, 3], "p": ["c"] * 4}
)
MERGE = "MERGE INTO {table} t USING {source} s ON t.id = s.id"


@dataclass(frozen=True)
class Twin:
    spark: str
    ucp: list[str]
    spark_settings: dict[str, str] = field(default_factory=dict)


def merge(*clauses):
    flags = [f"--when={clause}" for clause in clauses]
    return Twin(" WHEN ".join([MERGE, *clauses]), ["merge", "--on=id", *flags])


TWINS = {
    "delete": Twin("DELETE FROM {table} WHERE x > 35", ["delete", "--where=x > 35"]),
    "delete-partition": Twin(
        "DELETE FROM {table} WHERE p = 'a b'", ["delete", "--where=p = 'a b'"]
    ),
    "update-swap": Twin(
        "UPDATE {table} SET x = y, y = x WHERE id IN (2, 6)",
        ["update", "--set=x=y", "--set=y=x", "--where=id IN (2, 6)"],
    ),
    "update-partition": Twin(
        "UPDATE {table} SET p = 'a b' WHERE x > 55", ["update", "--set=p='a b'", "--where=x > 55"]
    ),
    "upsert": Twin(
        f"{MERGE} WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
        ["merge", "--on=id"],
    ),
    "merge-clauses": merge(
        "matched and s.x > 100 then delete",
        "matched then update set y = t.y + s.y + 1",
        "not matched and s.id is not null then insert *",
        "not matched by source and t.x < 10 then delete",
        "not matched by source and t.x > 70 then update set x = 0",
    ),
    "merge-insert-only": merge("not matched then insert *"),
    "restore": Twin("RESTORE {table} TO VERSION AS OF 1", ["restore", "--version=1"]),
    "overwrite": Twin(
        "INSERT OVERWRITE {table} SELECT * FROM {source}", ["write", "--mode=overwrite"]
    ),
    "replace-where": Twin(
        "INSERT INTO {table} REPLACE WHERE y < 23 SELECT * FROM {source}",
        ["write", "--replace-where=y < 23"],
    ),
    "overwrite-partitions": Twin(
        "INSERT OVERWRITE {table} SELECT * FROM {source}",
        ["write", "--overwrite-partitions"],
        {"spark.sql.sources.partitionOverwriteMode": "dynamic"},
    ),
}


@pytest.fixture(scope="module", params=["vectors", "copy-on-write"])
def original(request, spark, tmp_path_factory):
    """Its last commit is a delete, so with vectors each statement meets one of Spark's."""
    table = tmp_path_factory.mktemp("twins") / "table"
    properties = {
        "delta.enableChangeDataFeed": "true",
        "delta.enableDeletionVectors": str(request.param == "vectors").lower(),
    }
    spark.run(
        f"CREATE TABLE {sql_name(table)} (id BIGINT, x BIGINT, y BIGINT, p STRING) USING delta"
        f" PARTITIONED BY (p) {sql_properties(properties)}"
    )
    spark.run(f"INSERT INTO {sql_name(table)} VALUES {SEED}")
    spark.run(f"DELETE FROM {sql_name(table)} WHERE id = 3")
    assert last_commit_has_vectors(table) == (request.param == "vectors")
    return table


@pytest.mark.parametrize("twin", TWINS.values(), ids=TWINS)
def test_same_rows_and_feed(ucp, spark, original, tmp_path, twin):
    ours, theirs = (shutil.copytree(original, tmp_path / name) for name in ("ours", "theirs"))
    version = latest_version(original) + 1
    source = ucp.file(SOURCE)
    verb, *flags = twin.ucp

    statement = twin.spark.format(table=sql_name(theirs), source=f"parquet.`{source}`")
    spark.run(statement, twin.spark_settings)
    takes_input = verb in ("merge", "write")
    report = ucp.report(verb, ours, *flags, *(["--input", source] if takes_input else []))
    assert report["version"] == version
    assert operation(ours) == operation(theirs)

    # Each engine reads the other's table, which also shows that the two tables agree.
    assert rows(spark.read(ours)) == rows(ucp.scan(theirs)) == rows(ucp.scan(ours))
    feed = spark.changes(ours, version)
    for table in (theirs, ours):
        read_by_us = ucp.rows("changes", table, "--from-version", version)
        assert untimed(read_by_us) == untimed(feed), table.name

    if verb in ("delete", "update", "merge"):
        assert last_commit_has_vectors(ours) == last_commit_has_vectors(theirs)
        changes = Counter(feed["_change_type"].to_pylist())
        counts = [report.get(f"rows_{did}", 0) for did in ("deleted", "updated", "inserted")]
        assert counts == [changes["delete"], changes["update_postimage"], changes["insert"]]


def operation(table):
    return actions(commits(table)[-1], "commitInfo")[0]["operation"]


def untimed(feed):
    return rows(feed, without="_commit_timestamp")
