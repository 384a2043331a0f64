"""Other engines decode the files that we write, patch and compact, and the statistics are true."""

import json
from datetime import date, datetime, timedelta
from decimal import Decimal
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from harness.delta_log import actions, commits
from harness.rows import rows
from harness.spark import sql_name
from harness.ucp import Ucp
from samples import together
from shapes import every_decimal, every_shape


@pytest.fixture(scope="module", params=[every_shape, every_decimal])
def history(request, tmp_path_factory):
    """A table whose three files were compacted, patched and written, and its rows."""
    folder = tmp_path_factory.mktemp("encodings")
    ucp, table = Ucp(folder, catalog=str(folder / "catalog")), folder / "table"
    sample = request.param()
    count = sample.num_rows

    def numbered_from(first):
        return sample.set_column(0, "id", pa.array(range(first, first + count)))

    every_column = "--property=delta.dataSkippingNumIndexedCols=-1"
    ucp.write(table, sample[:7], every_column, "--property=delta.enableDeletionVectors=false")
    ucp.write(table, sample[7:])
    assert ucp.report("optimize", table)["files_removed"] == 2
    ucp.write(table, numbered_from(-count))
    ucp.run("update", table, "--set", f"id=id + {2 * count}", "--where", "id < 0")
    ucp.write(table, numbered_from(2 * count))
    return table, together(sample, numbered_from(count), numbered_from(2 * count))


def test_other_engines_read_every_value(history, read):
    table, expected = history
    assert differing_columns(read(table), expected) == []


def test_we_read_every_value(history, ucp):
    table, expected = history
    assert differing_columns(ucp.scan(table), expected) == []


def differing_columns(found, expected):
    found = found.cast(expected.schema).sort_by("id")
    return [name for name in expected.column_names if not found[name].equals(expected[name])]


def test_logged_statistics_bound_the_rows(history):
    table, _ = history
    for add in (add for commit in commits(table) for add in actions(commit, "add")):
        stats, file = json.loads(add["stats"], parse_float=Decimal), table / unquote(add["path"])
        stored = pq.read_table(file)
        assert (stats["numRecords"], add["size"]) == (stored.num_rows, file.stat().st_size)

        for name, column in leaves(stored).items():
            nulls, low, high = (
                logged(stats[kind], name) for kind in ("nullCount", "minValues", "maxValues")
            )
            if pa.types.is_nested(column.type) or column.type in (pa.bool_(), pa.binary()):
                assert nulls in (None, column.null_count), name
                continue
            assert nulls == column.null_count, name
            if nulls < len(column):
                assert_bounds(name, column, low, high)


def assert_bounds(name, column, low, high):
    least, most = pc.min_max(column).as_py().values()
    if pa.types.is_string(column.type):
        assert low <= least, name
        # Text that is cut short may have no upper bound.
        assert high is None or most <= high, name
    elif pa.types.is_timestamp(column.type):
        # The protocol cuts timestamps to milliseconds, and readers allow for it.
        for bound, value in ((low, least), (high, most)):
            assert abs(datetime.fromisoformat(bound) - value) < timedelta(milliseconds=1), name
        assert datetime.fromisoformat(low) <= least, name
    elif pa.types.is_date(column.type):
        assert (date.fromisoformat(low), date.fromisoformat(high)) == (least, most), name
    elif pa.types.is_floating(column.type):
        assert pa.array([float(low), float(high)], column.type).to_pylist() == [least, most], name
    else:
        assert (low, high) == (least, most), name


def test_row_group_statistics_bound_the_rows(history):
    table, _ = history
    checked = 0
    for file in map(pq.ParquetFile, table.glob("*.parquet")):
        for index in range(file.num_row_groups):
            group, columns = file.metadata.row_group(index), leaves(file.read_row_group(index))
            for chunk in map(group.column, range(group.num_columns)):
                name, stats = chunk.path_in_schema, chunk.statistics
                if name in columns and stats and stats.has_min_max:
                    least, most = pc.min_max(columns[name]).as_py().values()
                    assert stats.min <= least <= most <= stats.max, name
                    assert stats.null_count == columns[name].null_count, name
                    checked += 1
    assert checked > 100


def leaves(table):
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return dict(zip(table.column_names, table.columns, strict=True))


def logged(values, path):
    for name in path.split("."):
        values = (values or {}).get(name)
    return values


def test_maps(ucp, table, read):
    type_ = pa.map_(pa.string(), pa.map_(pa.int32(), pa.list_(pa.string())))
    maps = [None, [], [("a", None), ("b", [])], [("é", [(1, None), (2, []), (3, ["x", None])])]]
    written = pa.table({"id": range(400), "m": pa.array(maps * 100, type_)})
    ucp.run("create", table, "--schema", "id bigint, m map<string, map<int, array<string>>>")
    for half in (written[:200], written[200:]):
        ucp.write(table, half)
    assert rows(read(table)) == rows(written)

    ucp.run("update", table, "--set", "id=id", "--where", "id < 200")
    ucp.run("delete", table, "--where", "id = 399")
    assert ucp.report("optimize", table)["files_removed"] > 1
    assert rows(read(table)) == rows(written[:399])


def test_variants(ucp, spark, table, tmp_path):
    documents = """array('{"a":[1,"b"]}', 'null', '1.5', concat('"', repeat('é', 99), '"'), null)"""
    source = tmp_path / "source"
    spark.run(
        f"CREATE TABLE {sql_name(source)} USING delta AS SELECT id, doc, array(doc) AS docs"
        f" FROM (SELECT id, parse_json({documents}[id % 5]) AS doc FROM range(100))"
    )
    for _ in range(2):
        ucp.run("write", table, "--input", source)
    ucp.run("update", table, "--set", "id=id", "--where", "id < 50")
    assert ucp.report("optimize", table)["files_removed"] > 1

    as_text = "SELECT id, typeof(doc) AS type, to_json(doc) AS doc, to_json(docs) AS docs FROM {}"
    once = spark.query(as_text.format(sql_name(source)))
    assert rows(spark.query(as_text.format(sql_name(table)))) == rows(together(once, once))
