"""Looking at the log of a table on disk, without any engine's help."""

import json
from pathlib import Path
from typing import Any


def commits(table: Path) -> list[Path]:
    return sorted((table / "_delta_log").glob("[0-9]" * 20 + ".json"))


def latest_version(table: Path) -> int:
    return int(commits(table)[-1].stem)


def actions(commit: Path, kind: str) -> list[Any]:
    lines = (json.loads(line) for line in commit.read_text().splitlines())
    return [line[kind] for line in lines if kind in line]


def last_commit_has_vectors(table: Path) -> bool:
    return any(add.get("deletionVector") for add in actions(commits(table)[-1], "add"))


def drop_commits_before_checkpoint(table: Path) -> int:
    """Make readers depend on the newest checkpoint, and return its version."""
    newest = max((table / "_delta_log").glob("*.checkpoint.*")).name
    version = int(newest.partition(".")[0])
    for commit in commits(table):
        if int(commit.stem) < version:
            commit.unlink()
    return version
