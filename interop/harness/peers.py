"""Reading tables with deltalake and DuckDB."""

from collections.abc import Mapping
from pathlib import Path

import duckdb
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder
from duckdb_extensions import import_extension

from harness.environment import installed


def deltalake_rows(
    table: str | Path, where: str = "true", options: Mapping[str, str] | None = None
) -> pa.Table:
    # Of deltalake's readers, only the SQL one applies deletion vectors.
    session = QueryBuilder().register("t", DeltaTable(table, storage_options=dict(options or {})))
    return pa.table(session.execute(f"SELECT * FROM t WHERE {where}").read_all())


def duckdb_rows(table: str | Path, where: str = "true") -> pa.Table:
    with connect_duckdb("delta") as connection:
        query = f"SELECT * FROM delta_scan(?) WHERE {where}"
        return connection.execute(query, [str(table)]).to_arrow_table()


def connect_duckdb(*extensions: str) -> duckdb.DuckDBPyConnection:
    """Connect with extensions from their pinned wheels, never from DuckDB's own server."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "extension_directory": str(installed("python") / "duckdb-extensions"),
        }
    )
    for extension in extensions:
        import_extension(extension, con=connection)
        connection.load_extension(extension)
    connection.execute("SET TimeZone = 'UTC'")
    return connection
