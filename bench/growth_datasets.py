"""The growth benchmark's own tables and inputs. In each, the scale sets one dimension only.

Rows are made a chunk at a time, so memory stays small. Every input in another form has a twin
named `*_rows`, of plain Parquet, from which the right answer is computed.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, Schema, convert_to_deltalake

import datasets
from datasets import Builder, link_copy

# The sizes at scale 1.
COLUMNS = 300
FILES = 2_000
FOLDERS = 200
FEW_KEYED_ROWS = 10_000
MANY_KEYED_ROWS = 1_000_000
VALUE_BYTES = 10_000
JSON_ROWS = 200_000

_WIDE_ROWS = 50_000
_WIDE_CSV_ROWS = 5_000
_ROWS_PER_FILE = 100
_ROWS_PER_FOLDER = 2_500
_DAYS = 10
_VALUES = 20_000
_CHUNK_ROWS = 100_000
_ID = pl.col("id")
_CLICKS = pa.schema([("id", pa.int64()), ("clicks", pa.map_(pa.string(), pa.int64()))])

Chunks = Callable[[float], Iterable[pl.DataFrame]]
"""The rows of a data set at a scale."""


def dataset(name: str, scale: float) -> Path:
    """One of this file's data sets, or else one of `datasets.py`."""
    if name in _BUILDERS:
        return datasets.cached(f"growth_{name}", scale, _BUILDERS[name])
    return datasets.dataset(name, scale)


def _ids(count: float, chunk_rows: int = _CHUNK_ROWS) -> Iterator[pl.DataFrame]:
    end = round(count)
    for start in range(0, end, chunk_rows):
        yield pl.select(id=pl.int_range(start, min(start + chunk_rows, end)))


def _random(seed: int, below: int) -> pl.Expr:
    return (_ID.hash(seed) % below).cast(pl.Int64)


def _wide(ids: pl.DataFrame, scale: float, seed: int = 0) -> pl.DataFrame:
    numbers = range(1, round(COLUMNS * scale))
    return ids.with_columns(**{f"c{n}": _random(seed + n, 10 ** (1 + n % 4)) for n in numbers})


def _wide_rows(scale: float) -> Iterator[pl.DataFrame]:
    return (_wide(ids, scale) for ids in _ids(_WIDE_ROWS, 10_000))


def _wide_csv_rows(scale: float) -> Iterator[pl.DataFrame]:
    return (_wide(ids, scale) for ids in _ids(_WIDE_CSV_ROWS))


def _wide_changes(scale: float) -> Iterator[pl.DataFrame]:
    """New values for one row in a hundred, and a tenth as many inserts."""
    for ids in _ids(_WIDE_ROWS * 1.1):
        yield _wide(ids.filter(_ID % 100 == 7), scale, seed=1)


def _narrow(ids: pl.DataFrame) -> pl.DataFrame:
    return ids.with_columns(n=_random(1, 1000), text=pl.format("row {}", _ID))


def _file_rows(scale: float) -> Iterator[pl.DataFrame]:
    return map(_narrow, _ids(round(FILES * scale) * _ROWS_PER_FILE))


def _files(folder: Path, scale: float) -> None:
    for rows in _file_rows(scale):
        for part in rows.iter_slices(_ROWS_PER_FILE):
            pq.write_table(part.to_arrow(), folder / f"{part['id'][0]}.parquet")
    convert_to_deltalake(folder)


def _folder_rows(scale: float) -> Iterator[pl.DataFrame]:
    for ids in _ids(round(FOLDERS * scale) * _ROWS_PER_FOLDER):
        yield _narrow(ids).with_columns(part=_ID // _ROWS_PER_FOLDER)


def _folders(file_name: str, write: Callable[[pl.DataFrame, Path], None]) -> Builder:
    def build(folder: Path, scale: float) -> None:
        for rows in _folder_rows(scale):
            for part in rows.iter_slices(_ROWS_PER_FOLDER):
                subfolder = folder / f"part={part['part'][0]}"
                subfolder.mkdir()
                write(part.drop("part"), subfolder / file_name)

    return build


def _days(rows: int, first_day: int) -> Chunks:
    day = _ID % _DAYS + first_day
    return lambda scale: (_narrow(ids).with_columns(day=day) for ids in _ids(rows * scale))


def _value_rows(scale: float) -> Iterator[pl.DataFrame]:
    """Each string repeats a word of its own, so it compresses well and no two are equal."""
    size = round(VALUE_BYTES * scale)
    for ids in _ids(_VALUES, 1_000):
        words = (f"{word:016x}" for word in ids["id"].hash())
        body = pl.Series((word * (size // len(word) + 1))[:size] for word in words)
        yield ids.with_columns(x=_random(1, 1000), y=_random(2, 1000), body=body)


def _json_rows(scale: float) -> Iterator[pl.DataFrame]:
    address = pl.struct(city=pl.format("city {}", _random(2, 300)), zip=_random(3, 99_999))
    tags = pl.concat_list(pl.format("tag {}", _random(seed, 40)) for seed in (4, 5))
    for ids in _ids(JSON_ROWS * scale):
        yield _narrow(ids).with_columns(address=address, tags=tags)


def _clicks_json(folder: Path, scale: float) -> None:
    """Each row has a key that no other has."""
    with (folder / "rows.jsonl").open("w") as file:
        for id_ in range(round(JSON_ROWS * scale)):
            file.write(f'{{"id":{id_},"clicks":{{"item{id_}":{id_ % 7}}}}}\n')


def _clicks_rows(folder: Path, scale: float) -> None:
    with pq.ParquetWriter(folder / "rows.parquet", _CLICKS) as writer:
        for ids in _ids(JSON_ROWS * scale):
            clicks = [[(f"item{id_}", id_ % 7)] for id_ in ids["id"]]
            writer.write_table(pa.table([ids["id"].to_arrow(), clicks], schema=_CLICKS))


def _clicks(folder: Path, _scale: float) -> None:
    DeltaTable.create(folder, Schema.from_arrow(_CLICKS))


def _parquet(chunks: Chunks) -> Builder:
    """One file, with a row group for each chunk."""

    def build(folder: Path, scale: float) -> None:
        tables = (rows.to_arrow() for rows in chunks(scale))
        first = next(tables)
        with pq.ParquetWriter(folder / "rows.parquet", first.schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table)

    return build


def _wide_csv(folder: Path, scale: float) -> None:
    pl.concat(_wide_csv_rows(scale)).write_csv(folder / "rows.csv")


def _json_lines(folder: Path, scale: float) -> None:
    with (folder / "rows.jsonl").open("wb") as file:
        for rows in _json_rows(scale):
            rows.write_ndjson(file)


def _table_of(rows: str) -> Builder:
    def build(folder: Path, scale: float) -> None:
        link_copy(dataset(rows, scale), folder)
        convert_to_deltalake(folder)

    return build


_BUILDERS: dict[str, Builder] = {
    "columns_rows": _parquet(_wide_rows),
    "columns": _table_of("columns_rows"),
    "columns_changes": _parquet(_wide_changes),
    "columns_csv_rows": _parquet(_wide_csv_rows),
    "columns_csv": _wide_csv,
    "files_rows": _parquet(_file_rows),
    "files": _files,
    "folders_rows": _parquet(_folder_rows),
    "folders_parquet": _folders("rows.parquet", pl.DataFrame.write_parquet),
    "folders_csv": _folders("rows.csv", pl.DataFrame.write_csv),
    # Half of a source's days are in its table.
    "keys_rows": _parquet(_days(FEW_KEYED_ROWS, 0)),
    "keys": _table_of("keys_rows"),
    "keys_source": _parquet(_days(FEW_KEYED_ROWS, _DAYS // 2)),
    "keys_large_rows": _parquet(_days(MANY_KEYED_ROWS, 0)),
    "keys_large": _table_of("keys_large_rows"),
    "keys_large_source": _parquet(_days(MANY_KEYED_ROWS, _DAYS // 2)),
    "values_rows": _parquet(_value_rows),
    "values": _table_of("values_rows"),
    "json_rows": _parquet(_json_rows),
    "json": _json_lines,
    "clicks_rows": _clicks_rows,
    "clicks_json": _clicks_json,
    "clicks": _clicks,
}
