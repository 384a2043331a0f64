"""The open-source Unity Catalog server, with authorization on."""

import secrets
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests

from harness.environment import REPOSITORY, installed
from harness.process import LOOPBACK, free_port, server
from harness.s3 import REGION, S3

ADMIN = "admin"
GUEST = "guest@example.com"
"""A principal who starts with no grants."""


@dataclass(frozen=True)
class Catalog:
    url: str
    admin_token: str
    guest_token: str
    disk_root: str
    """A `file://` folder under which tables and storage roots may lie."""
    s3_root: str
    """The same on S3, where the server vends temporary keys scoped to one table."""

    @property
    def rust_test_variables(self) -> dict[str, str]:
        """What makes the Rust catalog cases use this server."""
        return {
            "UCP_TEST_CATALOG_URL": self.url,
            "UCP_TEST_CATALOG_TOKEN": self.admin_token,
            "UCP_TEST_STORAGE_ROOT": self.disk_root,
        }

    def send(self, method: str, path: str, body: Any = None) -> requests.Response:
        """Send the administrator's request to a path under `/api/`."""
        headers = {"Authorization": f"Bearer {self.admin_token}"}
        url = f"{self.url}/api/{path}"
        return requests.request(method, url, json=body, headers=headers, timeout=60)

    def call(self, method: str, route: str, body: Any = None) -> Any:
        """Call a catalog route, which must succeed."""
        return _json(self.send(method, f"2.1/unity-catalog/{route}", body))

    def table(self, name: str) -> Any:
        return self.call("GET", f"tables/{name}")

    def load(self, name: str) -> Any:
        """A table as the Delta API gives it, with the commits that are not yet published."""
        route = "delta/v1/catalogs/{}/schemas/{}/tables/{}".format(*name.split("."))
        return self.call("GET", route)

    def register(self, name: str, location: str | None, **fields: object) -> None:
        """Add an entry as another client would: by default an external Delta table."""
        catalog, schema, table = name.split(".")
        entry: dict[str, object] = {
            "catalog_name": catalog,
            "schema_name": schema,
            "name": table,
            "table_type": "EXTERNAL",
            "data_source_format": "DELTA",
            "storage_location": location,
            "columns": [],
        }
        self.call("POST", "tables", entry | fields)

    def grant_guest(self, kind: str, name: str, *privileges: str) -> None:
        change = {"principal": GUEST, "add": privileges, "remove": []}
        self.call("PATCH", f"permissions/{kind}/{name}", {"changes": [change]})


@contextmanager
def run_catalog(folder: Path, s3: S3) -> Iterator[Catalog]:
    port = free_port()
    url = f"http://{LOOPBACK}:{port}"
    disk = folder.resolve() / "storage"
    _configure(folder, disk)
    with server(
        [
            "java",
            "-Xmx1g",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "-cp",
            installed("catalog") / "*",
            REPOSITORY / "interop/jvm/CatalogServer.java",
            str(port),
            ADMIN,
            GUEST,
        ],
        folder=folder,
        ready_url=url,
        env={
            # Whatever bucket a test names, the server's AWS clients stay on loopback.
            "AWS_ENDPOINT_URL": s3.endpoint,
            "AWS_REGION": REGION,
            "UC_SERVER_CREDENTIAL_ENCRYPTION_KEY": b64encode(secrets.token_bytes(32)).decode(),
        },
    ):
        catalog = Catalog(
            url,
            admin_token=(folder / f"{ADMIN}.token").read_text(),
            guest_token=(folder / f"{GUEST}.token").read_text(),
            disk_root=(disk / "tables").as_uri(),
            s3_root=s3.url("catalog"),
        )
        _add_guest(catalog)
        _add_locations(catalog, s3)
        yield catalog


def _configure(folder: Path, disk: Path) -> None:
    (disk / "tables").mkdir(parents=True)
    (folder / "etc/conf").mkdir(parents=True)
    settings = {
        "server.authorization": "enable",
        "server.managed-table.enabled": "true",
        "storage-root.tables": (disk / "default").as_uri(),
    }
    lines = (f"{key}={value}\n" for key, value in settings.items())
    (folder / "etc/conf/server.properties").write_text("".join(lines))


def _add_guest(catalog: Catalog) -> None:
    user = {"displayName": "Guest", "emails": [{"value": GUEST, "primary": True}]}
    _json(catalog.send("POST", "1.0/unity-control/scim2/Users", user))


def _add_locations(catalog: Catalog, s3: S3) -> None:
    """Storage roots and path credentials are refused outside an external location."""
    key = {
        "access_key_id": s3.access_key,
        "secret_access_key": s3.secret_key,
        # Naming a role makes the server ask MinIO's token service, which ignores the name.
        "role_arn": "arn:aws:iam::000000000000:role/interop",
    }
    credential = {"name": "minio", "purpose": "STORAGE", "s3_compatible_access_key": key}
    catalog.call("POST", "credentials", credential)
    location = {
        "name": "lake",
        "url": catalog.s3_root,
        "credential_name": "minio",
        "endpoint": s3.endpoint,
        "path_style_access": True,
    }
    catalog.call("POST", "external-locations", location)
    # The server wants a credential named even for a folder, though it never vends it there.
    role = {"aws_iam_role": {"role_arn": key["role_arn"]}}
    catalog.call("POST", "credentials", {"name": "unused", "purpose": "STORAGE"} | role)
    disk = {"name": "disk", "url": catalog.disk_root, "credential_name": "unused"}
    catalog.call("POST", "external-locations", disk)


def _json(reply: requests.Response) -> Any:
    if not reply.ok:
        raise RuntimeError(f"{reply.request.method} {reply.url}: {reply.status_code} {reply.text}")
    return reply.json()
