"""`ucp sync` against the real catalog."""

import json

from samples import numbered

VIEW = {
    "table_type": "VIEW",
    "data_source_format": None,
    "view_definition": "SELECT 1 AS id",
    "view_dependencies": {"dependencies": []},
    "columns": [
        {
            "name": "id",
            "position": 0,
            "nullable": True,
            "type_name": "LONG",
            "type_text": "bigint",
            "type_json": json.dumps(
                {"name": "id", "type": "long", "nullable": True, "metadata": {}}
            ),
        }
    ],
}


def sort_out(ucp, schema):
    report = ucp.report("sync", schema.name)
    return {
        group: sorted(entry["name"].rpartition(".")[2] for entry in report[group])
        for group in ("tables", "skipped", "unloadable")
    }


def test_every_entry_is_sorted(schema, catalog):
    for kind in ("MANAGED", "EXTERNAL"):
        schema.ucp.write(schema.create(kind.lower(), kind), numbered([1, 2]))
    catalog.register(f"{schema.name}.view", None, **VIEW)
    catalog.register(f"{schema.name}.csv", schema.location("csv"), data_source_format="CSV")
    catalog.register(f"{schema.name}.no_log", schema.location("no_log"))

    assert sort_out(schema.ucp, schema) == {
        "tables": ["external", "managed"],
        "skipped": ["csv", "view"],
        "unloadable": ["no_log"],
    }


def test_a_listing_longer_than_one_page(schema, catalog):
    names = [f"t{number:03}" for number in range(120)]
    for name in names:
        catalog.register(f"{schema.name}.{name}", schema.location(name), data_source_format="CSV")
    schema.create("z_last", "MANAGED")

    assert sort_out(schema.ucp, schema) == {
        "tables": ["z_last"],
        "skipped": names,
        "unloadable": [],
    }


def test_a_failed_sign_in_leaves_the_state_alone(schema, tmp_path):
    schema.create("orders", "MANAGED")
    state = tmp_path / "state.json"
    schema.ucp.run("sync", schema.name, "--state", state)
    saved = state.read_text()
    assert "orders" in saved

    schema.ucp.using(token="expired").refusal("sync", schema.name, "--state", state)
    assert state.read_text() == saved
