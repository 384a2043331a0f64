"""Keep the servers up for work by hand, and print shell lines that point at them."""

import os
import shlex
import signal
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from harness.azure import run_azure
from harness.catalog import run_catalog
from harness.environment import isolate
from harness.process import unwind_on_terminate
from harness.s3 import run_s3
from harness.ucp import storage_flags


def main() -> None:
    isolate()
    unwind_on_terminate()
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="uc-polars-")))
        s3 = stack.enter_context(run_s3(folder / "s3"))
        azure = stack.enter_context(run_azure(folder / "azure"))
        catalog = stack.enter_context(run_catalog(folder / "catalog", s3))
        variables = {
            "UCP_CATALOG": catalog.url,
            "UCP_TOKEN": catalog.admin_token,
            **catalog.rust_test_variables,
            "GUEST_TOKEN": catalog.guest_token,
            "CATALOG_S3_ROOT": catalog.s3_root,
            "CATALOG_S3_FLAGS": " ".join(storage_flags(s3.address_options)),
            "S3_ROOT": s3.url("paths"),
            "S3_FLAGS": " ".join(storage_flags(s3.options)),
            "AZURE_ROOT": azure.url("paths"),
            "AZURE_FLAGS": " ".join(storage_flags(azure.options)),
        }
        for name, value in variables.items():
            print(f"export {name}={shlex.quote(value)}")
        print(f"# Logs are in {folder}. Stop with Ctrl-C or `kill {os.getpid()}`.", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
