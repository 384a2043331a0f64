"""Comparing rows from engines that represent the same values differently."""

from datetime import UTC, datetime
from typing import Any

import pyarrow as pa


def rows(table: pa.Table, *, without: str | None = None) -> list[str]:
    """The table as a multiset of named values, in a form that `==` compares and pytest can diff.

    Going through text makes NaN equal to itself, and tells -0.0 from 0.0 and 1 from 1.0.
    """
    kept = table.drop_columns([without] if without else [])
    return sorted(repr(_plain(row)) for row in kept.to_pylist())


def _plain(value: Any) -> Any:
    match value:
        case dict():
            return {name: _plain(field) for name, field in value.items()}
        case list():
            return [_plain(item) for item in value]
        case tuple((key, item)):
            # A map entry. Polars has no maps, and gives lists of these structs instead.
            return {"key": _plain(key), "value": _plain(item)}
        case datetime() if value.tzinfo:
            return value.astimezone(UTC)
        case _:
            return value
