"""Reducing what an engine did to a value that must be equal for all of them."""

import csv
import io
from decimal import Decimal, InvalidOperation

import polars as pl
import polars_deltalake
from deltalake import DeltaTable

from places import Table
from workloads import Z_ORDER_COLUMNS, Workload

_PROBES = 50


def of_read(workload: Workload, text: str) -> str:
    """The rows of a CSV answer, whatever their order and their number format."""
    rows = list(csv.DictReader(io.StringIO(text)))
    if not rows:
        raise ValueError("the answer has no rows")
    names = workload.compared or sorted(rows[0])
    return repr(sorted([(name, _canonical(row[name])) for name in names] for row in rows))


def _canonical(cell: str) -> str:
    try:
        return str(Decimal(cell).normalize())
    except InvalidOperation:
        return cell


def of_write(table: Table) -> str:
    """The count and a checksum of the table's rows, as a reader other than ours sees them."""
    return checksum(polars_deltalake.scan_delta(table.name, storage_options=table.options))


def checksum(rows: pl.LazyFrame) -> str:
    """The count and a checksum of the rows, whatever the order of the rows and of the columns."""
    total = (pl.struct(sorted(rows.collect_schema())).hash() % 2**32).sum()
    return repr(rows.select(pl.len(), total.alias("checksum")).collect(engine="streaming").row(0))


def live_files(table: Table) -> pl.DataFrame:
    log = DeltaTable(table.name, storage_options=table.options)
    return pl.DataFrame(log.get_add_actions(flatten=True))


def skipping(files: pl.DataFrame) -> dict[str, float]:
    """For each Z-order column, the mean share of rows that a filter on one value need not read."""
    return {column: _skipped(files, column) for column in Z_ORDER_COLUMNS}


def _skipped(files: pl.DataFrame, column: str) -> float:
    low, high = (files[f"{bound}.{column}"].to_physical() for bound in ("min", "max"))
    first, last = min(low), max(high)
    values = (first + (last - first) * (probe + 0.5) / _PROBES for probe in range(_PROBES))
    rows = files["num_records"]
    skipped = sum(sum(rows.filter((low > value) | (high < value))) for value in values)
    return float(skipped / _PROBES / sum(rows))
