"""What the growth benchmark runs, and the rows that each run must leave."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

import growth_datasets as sizes
from workloads import WORKLOADS as COMPARED

TABLE, INPUT, OUTPUT = "{table}", "{input}", "{output}"
"""These stand for paths in a workload's arguments."""

_SCATTERED = "id % 100 = 7"


@dataclass(frozen=True)
class Size:
    """The dimension that grows, at scale 1."""

    count: float
    unit: str

    def at(self, scale: float) -> str:
        return f"{self.count * scale:,.10g} {self.unit}"


@dataclass(frozen=True)
class Expected:
    """The right rows, which Polars computes from data sets of plain Parquet."""

    datasets: tuple[str, ...]
    compute: Callable[..., pl.LazyFrame]


@dataclass(frozen=True)
class GrowthWorkload:
    name: str
    """Its first word is its dimension."""
    size: Size
    args: Sequence[str]
    table: str
    """A data set of `growth_datasets.py`."""
    input: str | None
    expected: Expected
    """The rows of the output, if there is one, or else of the table."""

    @property
    def dimension(self) -> str:
        return self.name.partition("_")[0]

    @property
    def datasets(self) -> list[str]:
        return [self.table, *([self.input] if self.input else []), *self.expected.datasets]


def _same(rows: str) -> Expected:
    return Expected((rows,), lambda frame: frame)


def _upserted(rows: str, changes: str, keys: Sequence[str]) -> Expected:
    return Expected(
        (rows, changes), lambda old, new: pl.concat([old.join(new, on=keys, how="anti"), new])
    )


def _write(name: str, size: Size, input_: str, rows: str, table: str = "nothing") -> GrowthWorkload:
    args = ["write", TABLE, "--input", INPUT]
    return GrowthWorkload(name, size, args, table, input_, _same(rows))


def _scan(table: str, size: Size) -> GrowthWorkload:
    args = ["scan", TABLE, "--output", OUTPUT]
    return GrowthWorkload(f"{table}_scan", size, args, table, None, _same(f"{table}_rows"))


def _delete(table: str, size: Size) -> GrowthWorkload:
    args = ["delete", TABLE, "--where", _SCATTERED]
    kept = Expected((f"{table}_rows",), lambda rows: rows.filter(~pl.sql_expr(_SCATTERED)))
    return GrowthWorkload(f"{table}_delete", size, args, table, None, kept)


def _optimize(name: str, size: Size, table: str, *flags: str) -> GrowthWorkload:
    args = ["optimize", TABLE, *flags]
    return GrowthWorkload(name, size, args, table, None, _same(f"{table}_rows"))


def _rows() -> list[GrowthWorkload]:
    """Workloads of the comparison with peers, on TPC-H's `lineitem`."""
    upserted = _upserted("parquet", "changes", COMPARED["upsert_rewrite"].keys)
    results = {
        "write": _same("parquet"),
        "upsert_vectors": upserted,
        "upsert_rewrite": upserted,
        "compact": _same("lineitem_600"),
        "z_order": _same("parquet"),
    }
    size = Size(6, "million rows")
    return [
        GrowthWorkload(
            f"rows_{name}",
            size,
            COMPARED[name].ucp_args(TABLE, INPUT),
            COMPARED[name].table,
            COMPARED[name].input,
            expected,
        )
        for name, expected in results.items()
    ]


def _columns() -> list[GrowthWorkload]:
    size = Size(sizes.COLUMNS, "columns")
    upsert = ["merge", TABLE, "--input", INPUT, "--on", "id"]
    upserted = _upserted("columns_rows", "columns_changes", ["id"])
    update = ["update", TABLE, "--set", "c1=c1 + 1", "--where", _SCATTERED]
    new_value = pl.col("c1") + pl.sql_expr(_SCATTERED).cast(pl.Int64)
    updated = Expected(("columns_rows",), lambda rows: rows.with_columns(new_value))
    return [
        _write("columns_write_parquet", size, "columns_rows", "columns_rows"),
        _write("columns_write_csv", size, "columns_csv", "columns_csv_rows"),
        _scan("columns", size),
        GrowthWorkload("columns_upsert", size, upsert, "columns", "columns_changes", upserted),
        GrowthWorkload("columns_update", size, update, "columns", None, updated),
    ]


def _files() -> list[GrowthWorkload]:
    size = Size(sizes.FILES, "files")
    return [_scan("files", size), _delete("files", size), _optimize("files_compact", size, "files")]


def _folders() -> list[GrowthWorkload]:
    size = Size(sizes.FOLDERS, "folders")
    return [_write(name, size, name, "folders_rows") for name in ("folders_parquet", "folders_csv")]


def _repeated_keys(table: str, rows: int) -> list[GrowthWorkload]:
    size, source = Size(rows, "rows a side"), f"{table}_source"

    def unmatched(left: pl.LazyFrame, right: pl.LazyFrame) -> pl.LazyFrame:
        return left.join(right.select("day").unique(), on="day", how="anti")

    def merge(verb: str, clause: str, compute: Callable[..., pl.LazyFrame]) -> GrowthWorkload:
        args = ["merge", TABLE, "--input", INPUT, "--on", "day", "--when", clause]
        expected = Expected((f"{table}_rows", source), compute)
        return GrowthWorkload(f"{table}_{verb}", size, args, table, source, expected)

    return [
        merge("delete", "matched then delete", unmatched),
        merge("insert", "not matched then insert *", lambda t, s: pl.concat([t, unmatched(s, t)])),
    ]


def _values() -> list[GrowthWorkload]:
    size = Size(sizes.VALUE_BYTES / 1000, "kB a value")
    return [
        _write("values_write", size, "values_rows", "values_rows"),
        _delete("values", size),
        _optimize("values_z_order", size, "values", "--z-order", "x,y"),
    ]


def _json() -> list[GrowthWorkload]:
    size = Size(sizes.JSON_ROWS, "lines")
    return [
        _write("json_write", size, "json", "json_rows"),
        _write("json_write_map", size, "clicks_json", "clicks_rows", table="clicks"),
    ]


GROWTH_WORKLOADS = [
    *_rows(),
    *_columns(),
    *_files(),
    *_folders(),
    *_repeated_keys("keys", sizes.FEW_KEYED_ROWS),
    # At the size above, a linear merge takes little longer than starting the process.
    *_repeated_keys("keys_large", sizes.MANY_KEYED_ROWS),
    *_values(),
    *_json(),
]
DIMENSIONS = list(dict.fromkeys(workload.dimension for workload in GROWTH_WORKLOADS))


def matching(word: str) -> list[GrowthWorkload]:
    """The workload or the dimension called `word`, or else the workloads whose names contain it."""
    exact = [each for each in GROWTH_WORKLOADS if word in (each.name, each.dimension)]
    return exact or [each for each in GROWTH_WORKLOADS if word in each.name]
