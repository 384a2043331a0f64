"""Row changes and maintenance of managed tables, on the real catalog."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from harness.process import LOOPBACK
from harness.rows import rows
from samples import numbered, together

VACUUM_NOW = ["--retain-hours", 0, "--no-retention-check"]


@pytest.mark.parametrize("creator", ["ucp", "spark"])
def test_spark_follows_our_changes_and_maintenance(schema, spark, catalog, creator):
    ucp, table = schema.ucp, f"{schema.name}.orders"
    if creator == "spark":
        spark.run(f"CREATE TABLE {table} (id BIGINT, v STRING) USING delta")
    ucp.write(table, numbered(range(1, 6)))
    ucp.run("delete", table, "--where", "id = 1")
    ucp.run("update", table, "--set", "v='b'", "--where", "id = 2")
    ucp.run("merge", table, "--on", "id", "--input", ucp.file(numbered([3, 6], "b")))
    expected = together(numbered([4, 5]), numbered([2, 3, 6], "b"))
    assert rows(spark.read(table)) == rows(expected)

    assert "DATA_REORGANIZATION" in catalog.load(table)["allowed-maintenance-operations"]
    assert ucp.report("optimize", table)["files_removed"] > 1
    ucp.run("checkpoint", table)
    ucp.run("vacuum", table, *VACUUM_NOW)
    spark.run(f"INSERT INTO {table} VALUES (7, 'a')")
    expected = together(expected, numbered([7]))
    assert rows(spark.read(table)) == rows(ucp.scan(table)) == rows(expected)


def test_the_catalog_follows_an_alter(schema, catalog, kind):
    table = schema.create("orders", kind)
    schema.ucp.run("alter", table, "--set", "delta.columnMapping.mode=name", "--set", "team=sales")
    schema.ucp.run("alter", table, "--rename-column", "v=note")

    entry = catalog.table(table)
    assert [column["name"] for column in entry["columns"]] == ["id", "note"]
    assert entry["properties"]["team"] == "sales"


@pytest.fixture
def catalog_granting_nothing(catalog):
    """The URL of the real server less its maintenance grants, which it has no way to withhold."""

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path = self.path.removeprefix("/api/")
            reply = catalog.send(self.command, path, json.loads(body) if body else None)
            answer = reply.json()
            answer.pop("allowed-maintenance-operations", None)
            self.send_response(reply.status_code)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        do_GET = do_POST = relay

    with ThreadingHTTPServer((LOOPBACK, 0), Relay) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{LOOPBACK}:{server.server_port}"
        server.shutdown()


def test_maintenance_is_refused_without_the_grant(schema, catalog, catalog_granting_nothing):
    table = schema.create("orders", "MANAGED")
    ucp = schema.ucp.using(catalog=catalog_granting_nothing)
    for id_ in (1, 2):
        ucp.write(table, numbered([id_]))
    ucp.write(table, numbered([3]), "--replace-where", "id >= 2")

    assert "catalog" in ucp.refusal("optimize", table)
    assert "catalog" in ucp.refusal("vacuum", table, *VACUUM_NOW)
    assert catalog.load(table)["latest-table-version"] == 3
    assert rows(ucp.scan(table, "--version", 2)) == rows(numbered([1, 2]))
