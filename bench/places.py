"""Where the tables lie during a run: on disk, or on an S3 server behind a slow link."""

import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from datasets import link_copy
from harness.catalog import run_catalog
from harness.s3 import BUCKET, run_s3
from slow_link import SlowLink, slow_link
from workloads import Workload

_SYNCED_TABLES = 1000


@dataclass(frozen=True)
class Table:
    """What an engine is told."""

    name: str
    options: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)


class Disk:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch

    @contextmanager
    def lay(self, source: Path, workload: Workload) -> Iterator[Table]:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            link_copy(source, Path(folder))
            # An engine that syncs its files must not pay for what the one before left unsynced.
            os.sync()
            yield Table(folder)

    def sizes(self, table: Table) -> dict[str, int]:
        return {str(file): file.stat().st_size for file in _files(Path(table.name))}

    def requests(self) -> int | None:
        return None

    def direct(self, table: Table) -> Table:
        return table


class SlowS3:
    def __init__(self, scratch: Path, stack: ExitStack, seconds: float, scale: float) -> None:
        self._scratch, self._stack, self._seconds, self._scale = scratch, stack, seconds, scale
        self._s3 = stack.enter_context(run_s3(scratch / "s3"))
        self._client = self._s3.client()
        self._links: list[SlowLink] = []
        self._endpoint = {"endpoint": self._behind_link(self._s3.endpoint)}
        self._shared: dict[Path, Table] = {}

    @contextmanager
    def lay(self, source: Path, workload: Workload) -> Iterator[Table]:
        """Uploads are slow, so the workloads that only read share one."""
        if workload.writes:
            table = self._table(source)
            yield table
            self._delete(table)
            return
        if source not in self._shared:
            lay = self._schema if workload.operation == "sync" else self._table
            self._shared[source] = lay(source)
        yield self._shared[source]

    def requests(self) -> int | None:
        return sum(link.requests for link in self._links)

    def direct(self, table: Table) -> Table:
        """For reads from this process, where a reader that holds the GIL would stall the link."""
        return Table(table.name, self._s3.options)

    def _table(self, source: Path) -> Table:
        url = self._s3.url(uuid4().hex)
        self._upload(source, url)
        return Table(url, self._s3.options | self._endpoint)

    def _schema(self, source: Path) -> Table:
        """Many copies of `source` in the real catalog, which is as far away as the storage."""
        catalog = self._stack.enter_context(run_catalog(self._scratch / "catalog", self._s3))
        catalog.call("POST", "catalogs", {"name": "bench"})
        catalog.call("POST", "schemas", {"catalog_name": "bench", "name": "many"})
        for number in range(max(10, round(_SYNCED_TABLES * min(self._scale, 1)))):
            url = f"{catalog.s3_root}/t{number}"
            self._upload(source, url)
            catalog.register(f"bench.many.t{number}", url)
        env = {"UCP_CATALOG": self._behind_link(catalog.url), "UCP_TOKEN": catalog.admin_token}
        return Table("bench.many", self._s3.address_options | self._endpoint, env)

    def _behind_link(self, url: str) -> str:
        self._links.append(self._stack.enter_context(slow_link(url, self._seconds)))
        return self._links[-1].url

    def _upload(self, source: Path, url: str) -> None:
        def put(file: Path) -> None:
            key = f"{_prefix(url)}{file.relative_to(source)}"
            self._client.put_object(Bucket=BUCKET, Key=key, Body=file.read_bytes())

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(put, _files(source)))

    def _delete(self, table: Table) -> None:
        for key in self.sizes(table):
            self._client.delete_object(Bucket=BUCKET, Key=key)

    def sizes(self, table: Table) -> dict[str, int]:
        listing = self._client.get_paginator("list_objects_v2")
        pages = listing.paginate(Bucket=BUCKET, Prefix=_prefix(table.name))
        return {item["Key"]: item["Size"] for page in pages for item in page.get("Contents", [])}


Place = Disk | SlowS3


def _files(folder: Path) -> Iterator[Path]:
    return (path for path in folder.rglob("*") if path.is_file())


def _prefix(url: str) -> str:
    return url.removeprefix(f"s3://{BUCKET}/") + "/"
