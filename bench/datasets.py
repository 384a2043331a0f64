"""The benchmark's tables and inputs. Each is built once per scale, and by no engine of ours."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, Schema, convert_to_deltalake

from harness.environment import installed
from harness.peers import connect_duckdb
from workloads import ASSIGNMENT, SCATTERED

_CHANGED = "SELECT * REPLACE (({1})::DECIMAL(15, 2) AS {0}) FROM lineitem".format(*ASSIGNMENT)
_NEW = "SELECT * REPLACE (l_linenumber + 10 AS l_linenumber) FROM lineitem"


def dataset(name: str, scale: float) -> Path:
    folder = installed("bench-data") / f"sf{scale:g}" / name
    if not folder.exists():
        print(f"building {folder}", file=sys.stderr)
        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        _BUILDERS[name](partial, scale)
        partial.rename(folder)
    return folder


def link_copy(source: Path, target: Path) -> None:
    """A copy that costs no bytes. It is safe because Delta never changes a file in place."""
    shutil.copytree(source, target, copy_function=os.link, dirs_exist_ok=True)


def _generate(folder: Path, scale: float, files: int) -> None:
    tpchgen = [f"{installed('python')}/bin/tpchgen-cli", "parquet", "--tables=lineitem", "--quiet"]
    # Field ids mean column mapping in a Delta table, and these tables have none.
    options = [f"--scale-factor={scale}", f"--parts={files}", "--field-ids=false"]
    subprocess.run([*tpchgen, *options, f"--output-dir={folder}"], check=True)
    for file in (folder / "lineitem").iterdir():
        file.rename(folder / file.name)
    (folder / "lineitem").rmdir()


def _lineitem(folder: Path, scale: float) -> None:
    link_copy(dataset("parquet", scale), folder)
    convert_to_deltalake(folder)


def _lineitem_vectors(folder: Path, scale: float) -> None:
    link_copy(dataset("lineitem", scale), folder)
    DeltaTable(folder).alter.set_table_properties({"delta.enableDeletionVectors": "true"})


def _lineitem_600(folder: Path, scale: float) -> None:
    _generate(folder, scale, 600)
    convert_to_deltalake(folder)


def _selection(query: str) -> Callable[[Path, float], None]:
    def build(folder: Path, scale: float) -> None:
        with connect_duckdb() as connection:
            connection.read_parquet(f"{dataset('parquet', scale)}/*.parquet").to_view("lineitem")
            connection.sql(query).to_parquet(str(folder / "rows.parquet"))

    return build


def _one_row_files(folder: Path, count: int) -> None:
    """The log is written here, as an engine would take many minutes over so many files."""
    schema = pa.schema([("id", pa.int64()), ("v", pa.string())])
    metadata = {
        "id": str(uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": Schema.from_arrow(schema).to_json(),
        "partitionColumns": [],
        "configuration": {},
    }
    actions = [
        {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}},
        {"metaData": metadata},
        *({"add": _one_row_file(folder, schema, id_)} for id_ in range(count)),
    ]
    (folder / "_delta_log").mkdir()
    (folder / f"_delta_log/{0:020}.json").write_text("\n".join(map(json.dumps, actions)))


def _one_row_file(folder: Path, schema: pa.Schema, id_: int) -> dict[str, Any]:
    row, file = {"id": id_, "v": f"row {id_}"}, folder / f"{id_}.parquet"
    pq.write_table(pa.Table.from_pylist([row], schema), file)
    stats = {"numRecords": 1, "minValues": row, "maxValues": row, "nullCount": {"id": 0, "v": 0}}
    return {
        "path": file.name,
        "partitionValues": {},
        "size": file.stat().st_size,
        "modificationTime": int(file.stat().st_mtime * 1000),
        "dataChange": True,
        "stats": json.dumps(stats),
    }


def _many_files(folder: Path, scale: float) -> None:
    _one_row_files(folder, max(1000, round(100_000 * min(scale, 1))))
    DeltaTable(folder).create_checkpoint()


_BUILDERS: dict[str, Callable[[Path, float], None]] = {
    "nothing": lambda _folder, _scale: None,
    "parquet": lambda folder, scale: _generate(folder, scale, 12),
    "lineitem": _lineitem,
    "lineitem_vectors": _lineitem_vectors,
    "lineitem_600": _lineitem_600,
    "many_files": _many_files,
    "tiny": lambda folder, _scale: _one_row_files(folder, 3),
    # Updates to one row in a hundred, and a tenth as many inserts.
    "changes": _selection(
        f"{_CHANGED} WHERE {SCATTERED} UNION ALL {_NEW} WHERE l_partkey % 1000 = 8"
    ),
    "one_row": _selection(f"{_CHANGED} WHERE l_orderkey = 1 AND l_linenumber = 1"),
}
