"""Running a command under a cap on its resident memory.

The cap is a watchdog, in `stopwatch.py`. A cgroup would need privileges and would count the page
cache, and `RLIMIT_DATA` would count thread stacks that are reserved and never used.
"""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engines import EngineFailed

CAP_BYTES = 2_000_000_000
DESCRIPTION = f"a watchdog that kills the process past {CAP_BYTES / 1e9:g} GB resident"

_MOST_SECONDS = 300
"""A run whose cost is quadratic could otherwise take hours."""
_STOPWATCH = Path(__file__).with_name("stopwatch.py")


class KilledAtCap(EngineFailed):
    """The watchdog stopped the process for its memory."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


def run_capped(command: Sequence[str | Path]) -> Cost:
    done = subprocess.run(
        [
            sys.executable,
            "-S",
            _STOPWATCH,
            "--limits",
            str(CAP_BYTES),
            str(_MOST_SECONDS),
            *command,
        ],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    failure = EngineFailed(done.stderr.strip()[-1000:] or f"exit status {done.returncode}")
    if not done.stdout:
        raise failure
    run = json.loads(done.stdout)
    cost = Cost(run["seconds"], run["maxrss"] * 1024)
    if run["killed"] and cost.seconds >= _MOST_SECONDS:
        raise EngineFailed(f"killed after {_MOST_SECONDS} s")
    if run["killed"]:
        raise KilledAtCap(f"killed at the memory cap, with {cost.peak_bytes / 1e6:.0f} MB resident")
    # The kernel's own peak catches a spike between two looks of the watchdog.
    if cost.peak_bytes > CAP_BYTES:
        raise EngineFailed(f"peaked at {cost.peak_bytes / 1e6:.0f} MB, over the cap")
    if done.returncode:
        raise failure
    return cost


def self_check() -> str:
    """Show that the cap stops a process that exceeds it, or end the benchmark."""
    if sys.platform != "linux":
        raise SystemExit("the memory cap reads /proc; run --growth on Linux")
    size = CAP_BYTES * 5 // 4
    greedy = f"import time; held = b'x' * {size}; time.sleep(5)"
    try:
        run_capped([sys.executable, "-S", "-c", greedy])
    except KilledAtCap as error:
        return f"a process that asked for {size / 1e6:.0f} MB was {error}"
    except EngineFailed as error:
        raise SystemExit(f"the memory cap failed its self-check: {error}") from error
    raise SystemExit("the memory cap failed its self-check: a process over it ran to its end")
