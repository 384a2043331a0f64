"""The Rust catalog cases, which otherwise run against a fake, on the real server."""

import os
import re
import subprocess
from dataclasses import replace

from harness.environment import REPOSITORY
from harness.one_at_a_time import creating_one_at_a_time

RACE = "concurrent_creators"


def run_cases(catalog, *filters):
    # One package alone would get other features than the workspace, and build Polars again.
    cases = subprocess.run(
        ["cargo", "test", "--workspace", "--test=integration", "--", "--ignored", *filters],
        cwd=REPOSITORY,
        env=os.environ | catalog.rust_test_variables,
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    assert cases.returncode == 0, cases.stdout
    assert re.search(r"catalog::shared::\w+::real \.\.\. ok", cases.stdout), cases.stdout


def test_rust_catalog_cases(catalog):
    run_cases(catalog, "::real", f"--skip={RACE}")


def test_rust_concurrent_creators(catalog):
    with creating_one_at_a_time(catalog.url) as url:
        run_cases(replace(catalog, url=url), RACE)
