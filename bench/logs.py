"""Delta logs written by hand, where a peer would take many minutes or cannot do it at all."""

import base64
import json
import struct
import time
import zlib
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import Schema

Action = dict[str, Any]

_ONE_ROW = pa.schema([("id", pa.int64()), ("v", pa.string())])
_BASE85_TO_Z85 = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
    b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
)
_VECTOR_MAGIC = 1681511377
_ROARING_COOKIE = 12346
_ROARING_ARRAY_LIMIT = 4096


def commit(folder: Path, version: int, operation: str, actions: Iterable[Action]) -> None:
    info = {"commitInfo": {"timestamp": _now(), "operation": operation}}
    (folder / "_delta_log").mkdir(exist_ok=True)
    text = "\n".join(map(json.dumps, [info, *actions]))
    (folder / f"_delta_log/{version:020}.json").write_text(text)


def one_row_table() -> list[Action]:
    """What creates a table for the files of `add_one_row`."""
    metadata = {
        "id": str(uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": Schema.from_arrow(_ONE_ROW).to_json(),
        "partitionColumns": [],
        "configuration": {},
    }
    return [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata}]


def add_one_row(folder: Path, id_: int) -> Action:
    row, file = {"id": id_, "v": f"row {id_}"}, folder / f"{id_}.parquet"
    pq.write_table(pa.Table.from_pylist([row], _ONE_ROW), file)
    stats = {"numRecords": 1, "minValues": row, "maxValues": row, "nullCount": {"id": 0, "v": 0}}
    add = {
        "path": file.name,
        "partitionValues": {},
        "size": file.stat().st_size,
        "modificationTime": _now(),
        "dataChange": True,
        "stats": json.dumps(stats),
    }
    return {"add": add}


def remove(add: Action) -> Action:
    same = {key: add[key] for key in ("path", "partitionValues", "size", "dataChange")}
    return {"remove": same | {"deletionTimestamp": _now(), "extendedFileMetadata": True}}


def delete_rows(folder: Path, add: Action, rows: Sequence[int]) -> list[Action]:
    """Give a file a deletion vector of these positions, which are in order."""
    name, bitmap = uuid4(), struct.pack("<IQI", _VECTOR_MAGIC, 1, 0) + _roaring(rows)
    stored = struct.pack(f">BI{len(bitmap)}sI", 1, len(bitmap), bitmap, zlib.crc32(bitmap))
    (folder / f"deletion_vector_{name}.bin").write_bytes(stored)
    vector = {
        "storageType": "u",
        "pathOrInlineDv": base64.b85encode(name.bytes).translate(_BASE85_TO_Z85).decode(),
        "offset": 1,
        "sizeInBytes": len(bitmap),
        "cardinality": len(rows),
    }
    stats = json.dumps(json.loads(add["stats"]) | {"tightBounds": False})
    return [remove(add), {"add": add | {"deletionVector": vector, "stats": stats}}]


def _roaring(rows: Sequence[int]) -> bytes:
    """The portable format, with array containers only."""
    arrays = {
        high: [row & 0xFFFF for row in group] for high, group in groupby(rows, lambda r: r >> 16)
    }
    if any(len(array) > _ROARING_ARRAY_LIMIT for array in arrays.values()):
        raise ValueError("the deleted rows are too dense for array containers")
    bodies = [struct.pack(f"<{len(array)}H", *array) for array in arrays.values()]
    offsets = list(accumulate(map(len, bodies), initial=8 + 8 * len(arrays)))[:-1]
    return b"".join(
        [
            struct.pack("<II", _ROARING_COOKIE, len(arrays)),
            *(struct.pack("<HH", high, len(array) - 1) for high, array in arrays.items()),
            struct.pack(f"<{len(offsets)}I", *offsets),
            *bodies,
        ]
    )


def _now() -> int:
    return int(time.time() * 1000)
