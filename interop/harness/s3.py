"""MinIO: an S3 server with conditional puts and a token service."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3

from harness.environment import installed
from harness.process import LOOPBACK, free_port, server

BUCKET = "lake"
REGION = "us-east-1"


@dataclass(frozen=True)
class S3:
    endpoint: str
    access_key: str
    secret_key: str

    @property
    def address_options(self) -> dict[str, str]:
        """object_store settings that find the server but hold no key, for catalog tables."""
        return {"endpoint": self.endpoint, "region": REGION, "allow_http": "true"}

    @property
    def options(self) -> dict[str, str]:
        keys = {"access_key_id": self.access_key, "secret_access_key": self.secret_key}
        return self.address_options | keys

    def url(self, key: str) -> str:
        return f"s3://{BUCKET}/{key}"

    def client(self) -> Any:
        return boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            region_name=REGION,
            aws_access_key_id=self.access_key,
            aws_secret_access_key=self.secret_key,
        )


@contextmanager
def run_s3(folder: Path) -> Iterator[S3]:
    address = f"{LOOPBACK}:{free_port()}"
    s3 = S3(f"http://{address}", "interop", secrets.token_hex(16))
    with server(
        [installed("minio") / "bin/minio", "server", "data", "--address", address, "-S", "certs"],
        folder=folder,
        ready_url=f"{s3.endpoint}/minio/health/cluster",
        env={
            "MINIO_ROOT_USER": s3.access_key,
            "MINIO_ROOT_PASSWORD": s3.secret_key,
            "MINIO_SITE_REGION": REGION,
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_UPDATE": "off",
        },
    ):
        s3.client().create_bucket(Bucket=BUCKET)
        yield s3
