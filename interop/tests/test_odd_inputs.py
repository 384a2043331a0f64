"""Parquet and Arrow inputs with types that Delta does not have, or that Polars does not know."""

import datetime
import uuid

import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

NOON = datetime.datetime(2024, 1, 1, 12, tzinfo=datetime.UTC)
ID = uuid.UUID(int=7).bytes


def save(values, file):
    rows = pa.table({"v": values})
    if file.suffix == ".parquet":
        pq.write_table(rows, file)
    else:
        pyarrow.feather.write_feather(rows, file)
    return file


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
@pytest.mark.parametrize(
    ("values", "stored"),
    [
        (pa.array([2**64 - 1], pa.uint64()), 2**64 - 1),
        (pa.array([1.5], pa.float16()), 1.5),
        (pa.array([ID], pa.uuid()), ID),
        (pa.array(["{}"], pa.json_()), "{}"),
        (pa.array(["a"]).dictionary_encode(), "a"),
        (pa.array([NOON], pa.timestamp("ms", "+05:30")), NOON),
    ],
    ids=lambda value: str(value.type) if isinstance(value, pa.Array) else "",
)
def test_a_value_is_kept(ucp, tmp_path, suffix, values, stored):
    ucp.run("write", tmp_path / "t", "--input", save(values, tmp_path / f"a\tb.{suffix}"))
    assert DeltaTable(tmp_path / "t").to_pyarrow_table()["v"].to_pylist() == [stored]


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
@pytest.mark.parametrize(
    ("values", "words"),
    [
        (pa.array([[]], pa.list_(pa.null())), "no type"),
        (pa.array([[("k", None)]], pa.map_(pa.string(), pa.null())), "no type"),
        (pa.array([1], pa.duration("ms")), "no type"),
        (pa.array([1], pa.time64("us")), "no type"),
        (pa.array([1], pa.timestamp("ns")), "does not fit"),
        (pa.array([2**62], pa.timestamp("ms")), "does not fit"),
        (pa.StructArray.from_arrays([pa.array([1])] * 2, ["a", "A"]), "letter case"),
    ],
    ids=lambda value: str(value.type) if isinstance(value, pa.Array) else "",
)
def test_a_value_that_would_be_lost_is_refused(ucp, tmp_path, suffix, values, words):
    file = save(values, tmp_path / f"a.{suffix}")
    assert words in ucp.refusal("write", tmp_path / "t", "--input", file)
    assert not list((tmp_path / "t").rglob("*.*"))


def test_polars_own_types_are_kept(ucp, tmp_path):
    rows = pl.DataFrame(
        {"half": [1.5], "wide": [-(10**30)]}, {"half": pl.Float16, "wide": pl.Int128}
    )
    rows.write_parquet(tmp_path / "a.parquet")
    ucp.run("write", tmp_path / "t", "--input", tmp_path / "a.parquet")
    assert DeltaTable(tmp_path / "t").to_pyarrow_table().to_pylist() == rows.to_dicts()


def test_a_list_view_is_loaded_from_parquet_and_refused_from_arrow(ucp, tmp_path):
    values = pa.array([[1, 2]], pa.list_view(pa.int32()))
    ucp.run("write", tmp_path / "t", "--input", save(values, tmp_path / "a.parquet"))
    assert DeltaTable(tmp_path / "t").to_pyarrow_table()["v"].to_pylist() == [[1, 2]]
    assert "Parquet" in ucp.refusal(
        "write", tmp_path / "t", "--input", save(values, tmp_path / "a.arrow")
    )


def test_the_largest_date_and_time_are_printed_as_spark_prints_them(ucp, tmp_path):
    rows = {
        "day": pa.array([2**31 - 1], pa.date32()),
        "at": pa.array([2**63 - 1], pa.timestamp("us")),
    }
    pq.write_table(pa.table(rows), tmp_path / "a.parquet")
    ucp.run("write", tmp_path / "t", "--input", tmp_path / "a.parquet")
    assert "+5881580-07-11,+294247-01-10T04:00:54.775807" in ucp.run("scan", tmp_path / "t")
    assert "+5881580-07-11" in ucp.run("profile", tmp_path / "t")
