"""The results as Markdown."""

from collections.abc import Iterable, Iterator, Mapping
from statistics import geometric_mean

from engines import OURS, PEERS
from measure import Result
from workloads import HEADLINE, WORKLOADS

Results = Mapping[str, Mapping[str, Result]]
"""By workload, then by engine."""


def markdown(results: Results, *, targets: bool) -> str:
    details = ["workload", "engine", "seconds", "peak MB", "written MB", "files", "requests"]
    summary = ["workload", "fastest peer", *OURS, "target", "memory", "bytes written"]
    sections = [
        table(details, _details(results)),
        "The fastest peer's time over ours; then the memory and bytes of `ucp` over that peer's.",
        table(summary, _summary(results, targets)),
        *_means(results),
        *_against_bare_files(results),
        *_skipping(results),
    ]
    return "\n\n".join(sections)


def _details(results: Results) -> Iterator[list[object]]:
    for workload, engines in results.items():
        for engine, result in engines.items():
            sizes = [_megabytes(result.peak_bytes), _megabytes(result.written_bytes)]
            yield [workload, engine, f"{result.seconds:.3f}", *sizes, result.files, result.requests]


def _summary(results: Results, targets: bool) -> Iterator[list[object]]:
    for workload, engines in results.items():
        if not (name := _fastest_peer(engines)):
            continue
        peer, ucp = engines[name], engines.get("ucp")
        yield [
            workload,
            name,
            *(_speedup(engines, ours) for ours in OURS),
            WORKLOADS[workload].target if targets else None,
            _ratio(ucp.peak_bytes, peer.peak_bytes) if ucp else None,
            _ratio(ucp.written_bytes, peer.written_bytes) if ucp else None,
        ]


def _means(results: Results) -> Iterator[str]:
    headline = [workload.name for workload in HEADLINE]
    for ours in OURS:
        speedups = [_speedup(results.get(name, {}), ours) for name in headline]
        if known := [speedup for speedup in speedups if speedup]:
            over = f"{len(known)} of the {len(headline)} headline workloads"
            yield f"Geometric mean for {ours}, over {over}: **{geometric_mean(known):.2f}**"


def _against_bare_files(results: Results) -> Iterator[str]:
    for workload, engines in results.items():
        if "library" in engines and "our-polars-bare" in engines:
            ratio = engines["library"].seconds / engines["our-polars-bare"].seconds
            yield f"{workload} takes {ratio:.2f} times as long as our Polars on the bare files."


def _skipping(results: Results) -> Iterator[str]:
    for engine, result in results.get("z_order", {}).items():
        shares = " and ".join(f"{share:.0%} by {name}" for name, share in result.skipping.items())
        yield f"Rows that a narrow filter skips after the Z-order of {engine}: {shares}."


def _fastest_peer(engines: Mapping[str, Result]) -> str | None:
    peers = (name for name in engines if name in PEERS)
    return min(peers, key=lambda name: engines[name].seconds, default=None)


def _speedup(engines: Mapping[str, Result], ours: str) -> float | None:
    peer = _fastest_peer(engines)
    return engines[peer].seconds / engines[ours].seconds if peer and ours in engines else None


def _ratio(ours: int | None, theirs: int | None) -> float | None:
    return ours / theirs if ours is not None and theirs else None


def _megabytes(size: int | None) -> str | None:
    return None if size is None else f"{size / 1e6:.1f}"


def table(header: list[str], rows: Iterable[list[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_cell(value) for value in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return "" if value is None else str(value)
