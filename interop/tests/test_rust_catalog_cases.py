"""The Rust catalog cases, which otherwise run against a fake, on the real server."""

import os
import re
import subprocess

from harness.environment import REPOSITORY

# Unity Catalog 0.8.0 can accept two simultaneous creations of one name. It then stores both, and
# answers 500 for that name, so the race is run on the fake and the local catalog only.
CASES = ["::real", "--skip=concurrent_creators", "--show-output"]


def test_rust_catalog_cases(catalog):
    # One package alone would get other features than the workspace, and build Polars again.
    cases = subprocess.run(
        ["cargo", "test", "--workspace", "--test=integration", "--", *CASES],
        cwd=REPOSITORY,
        env=os.environ | catalog.rust_test_variables,
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    assert cases.returncode == 0, cases.stdout
    assert re.search(r"catalog::shared::\w+::real \.\.\. ok", cases.stdout), cases.stdout
    assert "\nskipped: " not in cases.stdout
