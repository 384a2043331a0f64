"""The Rust catalog cases, which otherwise run against a fake, on the real server."""

import os
import re
import subprocess

from harness.environment import REPOSITORY


def test_rust_catalog_cases(catalog):
    # One package alone would get other features than the workspace, and build Polars again.
    cases = subprocess.run(
        ["cargo", "test", "--workspace", "--test", "integration", "catalog::"],
        cwd=REPOSITORY,
        env=os.environ | catalog.rust_test_variables,
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    assert cases.returncode == 0, cases.stdout
    assert re.search(r"test result: ok\. [1-9]", cases.stdout), "no case matched `catalog::`"
