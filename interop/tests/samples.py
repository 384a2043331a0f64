"""Rows that several topics write."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa


def numbered(ids, v="a"):
    ids = list(ids)
    return pa.table({"id": pa.array(ids, pa.int64()), "v": pa.array([v] * len(ids), pa.string())})


def together(*tables):
    return pa.concat_tables(tables)


_EARLY = datetime(1969, 12, 31, 23, 59, 59, 999999)
_LATE = datetime(2024, 2, 29, 12, 0, 0, 456789)
_POINT = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])

ALL_TYPES = pa.table(
    {
        "id": pa.array([1, 2, 3], pa.int64()),
        "flag": pa.array([False, True, None]),
        "i8": pa.array([-(2**7), 2**7 - 1, None], pa.int8()),
        "i16": pa.array([-(2**15), 2**15 - 1, None], pa.int16()),
        "i32": pa.array([-(2**31), 2**31 - 1, None], pa.int32()),
        "i64": pa.array([-(2**63), 2**63 - 1, None], pa.int64()),
        "f32": pa.array([float("-inf"), 1.5, None], pa.float32()),
        "f64": pa.array([-2.5, float("nan"), None], pa.float64()),
        "dec5": pa.array([Decimal("-0.05"), Decimal("999.99"), None], pa.decimal128(5, 2)),
        "dec15": pa.array([Decimal("-1.00"), Decimal("1234567890.12"), None], pa.decimal128(15, 2)),
        "dec38": pa.array([Decimal("-" + "9" * 38), Decimal(1), None], pa.decimal128(38, 0)),
        "txt": pa.array(["", "é" * 100 + "🦀", None]),
        "bin": pa.array([b"", b"\x00\xff", None]),
        "dt": pa.array([date(1969, 12, 31), date(9999, 12, 31), None]),
        "ts": pa.array([_EARLY, _LATE, None], pa.timestamp("us", "UTC")),
        "ntz": pa.array([_EARLY, _LATE, None], pa.timestamp("us")),
        "nums": pa.array([[], [1, None], None], pa.list_(pa.int64())),
        "point": pa.array([{"x": None, "tags": []}, {"x": 1, "tags": ["a", None]}, None], _POINT),
        "points": pa.array([[None], [{"x": 1, "tags": None}], None], pa.list_(_POINT)),
    }
)

BOUND_FILTERS = {
    "i64 = 9223372036854775807": 2,
    "dec5 < 0": 1,
    "dec15 > 1234567890.11": 2,
    f"txt = '{'é' * 100}🦀'": 2,
    "dt < DATE '1970-01-01'": 1,
    "ts > '2024-02-29 12:00:00.4565+00:00'": 2,
    "ntz > '2024-02-29 12:00:00.4565'": 2,
    "i32 IS NULL": 3,
}
"""Filters on the extremes of `ALL_TYPES`, and the id that each keeps unless a statistic lies."""

_PARTITION_VALUES = {
    "string": pa.array(["a b", "a/b", "100%", "a%20b", "é=1", "a+b", "a:b#?", "007", None]),
    "integer": pa.array([-1, 0, None], pa.int32()),
    "boolean": pa.array([True, False, None]),
    "decimal": pa.array([Decimal("-0.05"), Decimal("10.00"), None], pa.decimal128(5, 2)),
    "date": pa.array([date(1969, 12, 31), date(2024, 2, 29), None]),
    "timestamp": pa.array([_LATE.replace(tzinfo=UTC), None], pa.timestamp("us", "UTC")),
    "timestamp_ntz": pa.array([_LATE, None], pa.timestamp("us")),
}

ODD_PARTITIONS = {
    name: pa.table({"id": range(len(values)), "p": values})
    for name, values in _PARTITION_VALUES.items()
}
"""For each type, rows to partition by `p`."""
