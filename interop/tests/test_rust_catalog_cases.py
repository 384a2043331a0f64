"""The Rust catalog cases, which otherwise run against a fake, on the real server."""

import os
import re
import subprocess

from harness.environment import REPOSITORY


def test_rust_catalog_cases(catalog):
    # One package alone would get other features than the workspace, and build Polars again.
    cases = subprocess.run(
        ["cargo", "test", "--workspace", "--test=integration", "--", "::real", "--show-output"],
        cwd=REPOSITORY,
        env=os.environ | catalog.rust_test_variables,
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    assert cases.returncode == 0, cases.stdout
    assert re.search(r"catalog::shared::\w+::real \.\.\. ok", cases.stdout), cases.stdout
    assert "skipped:" not in cases.stdout
