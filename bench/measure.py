"""One engine's result on one workload."""

from dataclasses import dataclass, field
from pathlib import Path

import answers
from engines import EngineFailed, time_once
from places import Place
from workloads import Workload


@dataclass(frozen=True)
class Result:
    seconds: float
    peak_bytes: int
    requests: int | None
    answer: str
    written_bytes: int | None = None
    files: int | None = None
    skipping: dict[str, float] = field(default_factory=dict)


def measure(
    engine: str, workload: Workload, place: Place, source: Path, input_: Path | None
) -> Result:
    with place.lay(source, workload) as table:
        size = sum(place.sizes(table).values()) if workload.writes else 0
        before = place.requests()
        timing = time_once(engine, workload, table, str(input_ or ""))
        requests = None if before is None else (place.requests() or 0) - before
        cost = (timing.seconds, timing.peak_bytes, requests)
        if not workload.writes:
            return Result(*cost, answers.of_read(workload, timing.answer or ""))

        files = answers.live_files(place.direct(table))
        # Rows alone cannot tell a finished compaction from one that never began.
        kept = set(files["path"]) & {file.name for file in source.iterdir()}
        if workload.operation in ("compact", "z_order") and len(kept) > 1:
            raise EngineFailed(f"{len(kept)} files were not rewritten")
        sizes = place.sizes(table)
        if workload.operation == "vacuum":
            left = sum(name.endswith(".parquet") for name in sizes)
            if left != files.height:
                raise EngineFailed(f"{left} data files are left, and {files.height} are live")
            return Result(*cost, answers.of_write(place.direct(table)), files=left)
        return Result(
            *cost,
            answers.of_write(place.direct(table)),
            written_bytes=sum(sizes.values()) - size,
            files=files.height,
            skipping=answers.skipping(files) if workload.operation == "z_order" else {},
        )
