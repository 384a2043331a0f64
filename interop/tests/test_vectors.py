"""Other engines read our deletion vectors."""

import pyarrow as pa

from harness.delta_log import drop_commits_before_checkpoint, last_commit_has_vectors
from harness.rows import rows
from harness.spark import sql_name
from samples import numbered, together

VECTORS = "--property=delta.enableDeletionVectors=true"


def test_vectors_pile_up_and_survive_a_checkpoint(ucp, table, read):
    ucp.write(table, numbered(range(10), "a b"), "--partition-by", "v", VECTORS)
    ucp.run("delete", table, "--where", "id = 0")
    ucp.run("update", table, "--set", "v='new'", "--where", "id = 5")
    assert last_commit_has_vectors(table)
    expected = together(numbered([1, 2, 3, 4, 6, 7, 8, 9], "a b"), numbered([5], "new"))
    assert rows(read(table)) == rows(expected)

    ucp.run("checkpoint", table)
    assert drop_commits_before_checkpoint(table) == 2
    assert rows(read(table)) == rows(expected)


def test_spark_does_not_answer_from_the_bounds_of_hidden_rows(ucp, spark, table):
    ucp.write(table, numbered(range(10)), VECTORS)
    ucp.run("delete", table, "--where", "id IN (0, 9)")
    summary = spark.session.sql(f"SELECT min(id), max(id), count(*) FROM {sql_name(table)}")
    assert tuple(summary.first()) == (1, 8, 8)


def test_sparse_dense_and_unbroken_stretches(ucp, table, read):
    """A Roaring bitmap stores each 65,536 positions as an array, as bits or as runs."""
    ucp.write(table, pa.table({"id": range(200_000)}), VECTORS)
    sparse, dense = "id < 65536 AND id % 1000 = 0", "id >= 65536 AND id % 2 = 0"
    ucp.run("delete", table, "--where", f"({sparse}) OR ({dense}) OR id >= 131072")
    assert last_commit_has_vectors(table)

    kept = [id_ for id_ in range(131_072) if id_ % (1000 if id_ < 65_536 else 2)]
    assert sorted(read(table)["id"].to_pylist()) == kept
