"""Whether time and memory stay in bounds when the data grows tenfold."""

from collections.abc import Iterator, Mapping

from measure import Result
from report import table

FACTOR = 10
_MOST_TIME_RATIO = 12
_MOST_BYTES = 2e9


def markdown(results: Mapping[str, tuple[Result, Result]]) -> str:
    """`results` has each workload's run on the small data, then on the large."""
    header = ["workload", "seconds", f"at {FACTOR} times the data", "ratio", "peak MB"]
    limits = [f"within {_MOST_TIME_RATIO}-fold", f"within {_MOST_BYTES / 1e9:g} GB"]
    return table([*header, *limits], _rows(results))


def _rows(results: Mapping[str, tuple[Result, Result]]) -> Iterator[list[object]]:
    for name, (small, large) in results.items():
        ratio, peak = large.seconds / small.seconds, max(small.peak_bytes, large.peak_bytes)
        kept = (ratio <= _MOST_TIME_RATIO, peak <= _MOST_BYTES)
        verdicts = ("yes" if within else "**no**" for within in kept)
        yield [name, small.seconds, large.seconds, ratio, round(peak / 1e6), *verdicts]
