"""Managed and external tables on the real Unity Catalog server, on disk and on S3."""

from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from harness.rows import rows
from samples import ALL_TYPES, numbered


def columns(entry):
    return [(column["name"], column["type_text"]) for column in entry["columns"]]


def test_create_write_and_read(schema, catalog, kind):
    table = schema.create("orders", kind, "id bigint, v string", "--partition-by", "v")
    assert schema.ucp.write(table, numbered([1, 2], "a b"))["version"] == 1
    assert rows(schema.ucp.scan(table)) == rows(numbered([1, 2], "a b"))

    entry = catalog.table(table)
    assert entry["table_type"] == kind
    assert entry["storage_location"].startswith(f"{schema.root}/{kind.lower()}/")
    assert columns(entry) == [("id", "bigint"), ("v", "string")]
    assert [column["partition_index"] for column in entry["columns"]] == [None, 0]
    assert "orders" in schema.ucp.run("ls", schema.name)


def test_a_write_creates_a_managed_table_of_every_type(schema, catalog):
    table = f"{schema.name}.types"
    schema.ucp.write(table, ALL_TYPES)
    assert rows(schema.ucp.scan(table)) == rows(ALL_TYPES)

    entry = catalog.table(table)
    assert entry["properties"]["delta.feature.catalogManaged"] == "supported"
    assert [name for name, _ in columns(entry)] == ALL_TYPES.column_names


def test_the_catalog_learns_of_a_new_column(schema, catalog, kind):
    table = schema.create("orders", kind)
    schema.ucp.write(table, pa.table({"id": [1], "w": [[0.5]]}), "--evolve")
    assert columns(catalog.table(table))[2:] == [("w", "array<double>")]


def test_concurrent_appends_outrun_the_commit_backlog(schema, catalog):
    """The server holds ten unpublished commits, and then refuses more."""
    table = schema.create("orders", "MANAGED")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda id_: schema.ucp.write(table, numbered([id_])), range(24)))

    assert catalog.load(table)["latest-table-version"] == 24
    assert rows(schema.ucp.scan(table)) == rows(numbered(range(24)))


def test_a_managed_table_is_not_written_by_path(schema, catalog):
    table = schema.create("orders", "MANAGED")
    location = catalog.table(table)["storage_location"]

    message = schema.by_path.refusal("write", location, "--input", schema.ucp.file(numbered([1])))
    assert "catalog" in message.replace(location, "")
    assert schema.ucp.write(table, numbered([2]))["version"] == 1


def test_drop(schema, catalog, kind):
    table = schema.create("orders", kind)
    schema.ucp.run("drop", table, "--yes")
    assert catalog.send("GET", f"2.1/unity-catalog/tables/{table}").status_code == 404
    assert "orders" in schema.ucp.refusal("scan", table)


def test_dropping_an_external_table_leaves_its_rows(schema):
    table = schema.create("orders", "EXTERNAL")
    schema.ucp.write(table, numbered([1]))
    schema.ucp.run("drop", table, "--yes")
    assert rows(schema.by_path.scan(schema.location("orders"))) == rows(numbered([1]))


def test_grants_decide_what_a_guest_may_do(schema, catalog, kind):
    table = schema.create("orders", kind)
    schema.ucp.write(table, numbered([1]))
    guest = schema.ucp.using(token=catalog.guest_token)
    append = ["write", table, "--input", guest.file(numbered([2]))]
    assert catalog.guest_token not in guest.refusal("scan", table)

    catalog.grant_guest("catalog", schema.catalog_name, "USE CATALOG")
    catalog.grant_guest("schema", schema.name, "USE SCHEMA")
    catalog.grant_guest("table", table, "SELECT")
    assert "MODIFY" in guest.refusal(*append)
    assert rows(guest.scan(table)) == rows(numbered([1]))

    catalog.grant_guest("table", table, "MODIFY")
    guest.run(*append)
    assert rows(schema.ucp.scan(table)) == rows(numbered([1, 2]))
