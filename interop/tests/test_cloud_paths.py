"""Tables named by URL on S3 and Azure, with the user's own keys."""

import os
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from harness.peers import deltalake_rows
from harness.rows import rows
from samples import ODD_PARTITIONS, numbered, together


@pytest.fixture(params=["s3", "azure"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def table(store):
    return store.url(f"paths/{uuid4().hex}")


@pytest.fixture
def ucp(ucp, store):
    return ucp.using(storage_options=store.options)


def test_both_directions_with_deltalake(ucp, store, table):
    odd = ODD_PARTITIONS["string"]
    ucp.write(table, odd, "--partition-by", "p")
    assert rows(deltalake_rows(table, options=store.options)) == rows(odd)

    write_deltalake(table, odd, mode="append", storage_options=store.options)
    assert rows(ucp.scan(table)) == rows(together(odd, odd))
    assert rows(ucp.scan(table, "--version", 0)) == rows(odd)


def test_a_file_large_enough_to_upload_in_parts(ucp, store, table):
    noise = pa.table({"id": range(40_000), "v": [os.urandom(1000) for _ in range(40_000)]})
    ucp.write(table, noise)
    theirs = deltalake_rows(table, options=store.options)
    for read in (ucp.scan(table), theirs):
        assert read.cast(noise.schema).sort_by("id").equals(noise)


def test_concurrent_appends_all_land(ucp, store, table):
    ucp.write(table, numbered([0]))
    with ThreadPoolExecutor(8) as pool:
        reports = list(pool.map(lambda id_: ucp.write(table, numbered([id_])), range(1, 17)))

    assert sorted(report["version"] for report in reports) == list(range(1, 17))
    assert rows(deltalake_rows(table, options=store.options)) == rows(numbered(range(17)))


def test_a_wrong_key_is_refused_and_not_shown(ucp, store, table):
    ucp.write(table, numbered([1]))
    wrong = "d3Jvbmcta2V5LXdyb25nLWtleQ=="
    secret = {name: wrong for name in ("secret_access_key", "account_key") if name in store.options}
    assert wrong not in ucp.using(storage_options=store.options | secret).refusal("scan", table)
