"""Every readable table of the conformance corpus survives an append, optimize and checkpoint."""

import importlib
import json
import shutil
import sys

import pytest

from harness.environment import REPOSITORY
from harness.peers import duckdb_rows
from samples import together

CORPUS = REPOSITORY.parent / "shared/conformance"
if not CORPUS.is_dir():
    pytest.skip(f"the conformance corpus is not at {CORPUS}", allow_module_level=True)

# The corpus's own scorer knows which representations of a type are equal.
sys.path.append(str(CORPUS))
score = importlib.import_module("score")

CASES = json.loads((CORPUS / "cases.json").read_text())
READABLE = sorted(
    {case["table"] for case in CASES if case["kind"] != "error" and "version" not in case}
)

REFUSED = {
    "checkpoint-v2-table": "identity",
    "checkpoint-v2-table-cleaned": "identity",
    "collations-table": "collation",
    "table-with-icebegCompatV2Enabled": "iceberg",
    "table_with_liquid_clustering": "liquid",
}
"""The tables that we must not write, and a word of the reason."""


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    shutil.unpack_archive(CORPUS / "tables.tar.gz", folder, filter="data")
    return folder


@pytest.mark.parametrize("name", [name for name in READABLE if name not in REFUSED])
def test_another_engine_sees_every_row_twice(request, ucp, corpus, table, name):
    original = corpus / "tables" / name
    shutil.copytree(original, table)
    once = ucp.scan(original)
    read = a_reader_of(original, once, request)

    ucp.run("write", table, "--input", original)
    ucp.run("optimize", table)
    ucp.run("checkpoint", table)
    assert score.compare(read(table), together(once, once)) == ("pass", "")


@pytest.mark.parametrize("name", REFUSED)
def test_a_refused_table_is_untouched(ucp, corpus, table, name):
    original = corpus / "tables" / name
    shutil.copytree(original, table)
    before = sorted(table.rglob("*"))

    message = ucp.refusal("write", table, "--input", ucp.file(ucp.scan(original)))
    assert REFUSED[name] in message.lower()
    assert sorted(table.rglob("*")) == before


def a_reader_of(table, rows, request):
    """The first engine that reads the untouched table as we do. None reads the whole corpus."""
    readers = [
        lambda path: score.read_with_peer("polars-deltalake", str(path), {}),
        lambda path: score.read_with_peer("deltalake", str(path), {}),
        duckdb_rows,
        lambda path: request.getfixturevalue("spark").read(path),
    ]
    failures = []
    for read in readers:
        try:
            outcome, detail = score.compare(read(table), rows)
        except Exception as error:
            outcome, detail = "error", str(error)
        if outcome == "pass":
            return read
        failures.append(detail)
    pytest.fail(f"no other engine reads the untouched table as we do: {failures}")
