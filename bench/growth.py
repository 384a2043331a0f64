"""Whether time and memory stay in bounds when one dimension of the data grows tenfold."""

import os
import platform
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import polars as pl

import answers
import memory_cap
from datasets import link_copy
from engines import EngineFailed
from growth_datasets import dataset
from growth_workloads import INPUT, OUTPUT, TABLE, GrowthWorkload
from harness.environment import binary
from memory_cap import Cost
from places import Table
from report import table

_FACTOR = 10
_MOST_TIME_RATIO = 12
_HEADER = ["workload", "1x", "1x, s", f"{_FACTOR}x, s", "ratio", "peak MB", "verdict"]


def build_data(workloads: Sequence[GrowthWorkload], scale: float) -> None:
    for workload in workloads:
        for name in workload.datasets:
            dataset(name, scale)
            dataset(name, scale * _FACTOR)


def run(
    workloads: Sequence[GrowthWorkload], scale: float, runs: int, scratch: Path, faults: list[str]
) -> str:
    """The report in Markdown. Each broken limit and each wrong result is added to `faults`."""
    proof = memory_cap.self_check()
    build_data(workloads, scale)
    rows: list[list[object]] = []
    for workload in workloads:
        costs, fault = _measure_both(workload, scale, runs, scratch)
        figures: list[object] = [f"{cost.seconds:.3f}" for cost in costs]
        if not fault:
            ratio = costs[1].seconds / costs[0].seconds
            figures += [ratio, round(max(cost.peak_bytes for cost in costs) / 1e6)]
            if ratio > _MOST_TIME_RATIO:
                fault = f"{ratio:.2f} times as long, and the limit is {_MOST_TIME_RATIO}"
        if fault:
            faults.append(f"FAILED {workload.name}: {fault}")
        figures += [None] * (4 - len(figures))
        rows.append([workload.name, workload.size.at(scale), *figures, "**no**" if fault else "ok"])
    conditions = (
        f"`ucp` on disk; median time and highest peak of {runs};"
        f" {os.cpu_count()} {platform.machine()} cores."
        f" The memory cap is {memory_cap.DESCRIPTION}. In its self-check, {proof}."
    )
    return f"{conditions}\n\n{table(_HEADER, rows)}"


def _measure_both(
    workload: GrowthWorkload, scale: float, runs: int, scratch: Path
) -> tuple[list[Cost], str | None]:
    """The cost at the small size and at the large, as far as they got, and what stopped them."""
    costs: list[Cost] = []
    for each in (scale, scale * _FACTOR):
        size = workload.size.at(each)
        print(f"{workload.name}: {size}", file=sys.stderr)
        expected = _expected_checksum(workload, each)
        try:
            results = [_run_once(workload, each, expected, scratch) for _ in range(runs)]
        except EngineFailed as error:
            return costs, f"at {size}, {error}"
        seconds = median(result.seconds for result in results)
        costs.append(Cost(seconds, max(result.peak_bytes for result in results)))
    return costs, None


def _expected_checksum(workload: GrowthWorkload, scale: float) -> str:
    folders = (dataset(name, scale) for name in workload.expected.datasets)
    frames = (pl.scan_parquet(folder / "*.parquet") for folder in folders)
    return answers.checksum(workload.expected.compute(*frames))


def _run_once(workload: GrowthWorkload, scale: float, expected: str, scratch: Path) -> Cost:
    source = dataset(workload.table, scale)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        paths = {TABLE: Path(folder, "table"), OUTPUT: Path(folder, "rows.arrow")}
        if workload.input:
            paths[INPUT] = dataset(workload.input, scale)
        link_copy(source, paths[TABLE])
        # A run that syncs its files must not pay for what the one before left unsynced.
        os.sync()
        cost = memory_cap.run_capped([binary("UCP"), *(paths.get(a, a) for a in workload.args)])

        written = Table(str(paths[TABLE]))
        try:
            is_scan = OUTPUT in workload.args
            found = (
                answers.checksum(pl.scan_ipc(paths[OUTPUT]))
                if is_scan
                else answers.of_write(written)
            )
        except (OSError, RuntimeError, pl.exceptions.PolarsError) as error:
            raise EngineFailed(f"the result cannot be read: {error}") from error
        if found != expected:
            raise EngineFailed(f"the row count and checksum are {found}, and should be {expected}")
        if workload.args[0] == "optimize":
            _check_rewritten(source, written)
        return cost


def _check_rewritten(source: Path, optimized: Table) -> None:
    """Rows alone cannot tell a finished `optimize` from one that never began."""
    before = {file.name for file in source.glob("*.parquet")}
    kept = before & set(answers.live_files(optimized)["path"])
    # A compaction may leave one file that fits in no bin.
    if len(kept) > 1 or kept == before:
        raise EngineFailed(f"{len(kept)} of {len(before)} files were not rewritten")
