"""What the benchmark runs. `bench/src` mirrors these definitions through the library.

The library side is `uc-bench WORKLOAD TABLE [INPUT]`. It prints one line,
`{"seconds": ..., "answer": ...}`, timed from before the table is opened until the result is
collected or the commit is durable. A read's answer is its result as CSV text with a header. A
write's is null: the driver reads the table afterwards and does not take the writer's word.

`UC_BENCH_STORAGE_OPTIONS` holds object_store settings as a JSON object. `UCP_CATALOG` and
`UCP_TOKEN` are set for `sync`, whose TABLE is `catalog.schema`. The workload `NAME_bare` runs
NAME's query with plain Polars on `TABLE/*.parquet`.
"""

from dataclasses import dataclass
from typing import Literal

Operation = Literal[
    "query", "profile", "sync", "write", "delete", "update", "upsert", "compact", "z_order"
]

SCATTERED = "l_partkey % 100 = 7"
"""One row in a hundred, in every page of every file."""
ASSIGNMENT = ("l_quantity", "l_quantity + 1")
KEYS = ("l_orderkey", "l_linenumber")
COMPACT_MB = 128
Z_ORDER_COLUMNS = ("l_partkey", "l_shipdate")
Z_ORDER_MB = 16
"""Small enough that SF1 gives a filter a dozen files to choose from."""
PROFILE_ANSWER = ("column", "min", "max")
"""The part of a profile that is exact, and so comparable."""


@dataclass(frozen=True)
class Workload:
    name: str
    operation: Operation
    table: str
    """A data set of `datasets.py`."""
    input: str | None = None
    """Another, given as a folder of Parquet files on disk."""
    query: str = ""
    """SQL on the table `t`."""
    partition_by: str | None = None
    bare: bool = False
    """Whether to time Polars on the table's Parquet files too."""
    target: float | None = None
    """The fastest peer's time over ours that we aim for, on disk at SF1."""
    headline: bool = True
    """Whether it counts in the geometric mean."""

    @property
    def writes(self) -> bool:
        return self.operation not in ("query", "profile", "sync")

    def ucp_args(self, table: str, input_: str) -> list[str]:
        by = ["--partition-by", self.partition_by] if self.partition_by else []
        z_order = ["--z-order", ",".join(Z_ORDER_COLUMNS), f"--target-size-mb={Z_ORDER_MB}"]
        return {
            "query": ["sql", self.query, "--table", f"t={table}"],
            "profile": ["profile", table],
            "sync": ["sync", table, "--json"],
            "write": ["write", table, "--input", input_, *by],
            "delete": ["delete", table, "--where", SCATTERED],
            "update": ["update", table, "--set", "=".join(ASSIGNMENT), "--where", SCATTERED],
            "upsert": ["merge", table, "--input", input_, "--on", ",".join(KEYS)],
            "compact": ["optimize", table, f"--target-size-mb={COMPACT_MB}"],
            "z_order": ["optimize", table, *z_order],
        }[self.operation]


_GROUP_BY = (
    "SELECT l_returnflag, l_linestatus, count(*) AS n, sum(l_quantity) AS quantity,"
    " sum(l_extendedprice) AS price FROM t GROUP BY l_returnflag, l_linestatus"
)
_RANGE_LOOKUP = "SELECT * FROM t WHERE l_orderkey BETWEEN 30000 AND 30999"

WORKLOADS = {
    workload.name: workload
    for workload in [
        Workload("group_by", "query", "lineitem", query=_GROUP_BY, bare=True, target=0.8),
        Workload("range_lookup", "query", "lineitem", query=_RANGE_LOOKUP, bare=True, target=1),
        Workload(
            "many_files", "query", "many_files", query="SELECT * FROM t WHERE id = 777", target=1
        ),
        Workload("write", "write", "nothing", "parquet", target=1.5),
        Workload(
            "write_partitioned",
            "write",
            "nothing",
            "parquet",
            partition_by="l_shipmode",
            target=1.5,
        ),
        Workload("delete_vectors", "delete", "lineitem_vectors", target=20),
        Workload("update_vectors", "update", "lineitem_vectors", target=5),
        Workload("upsert_vectors", "upsert", "lineitem_vectors", "changes", target=20),
        Workload("delete_rewrite", "delete", "lineitem", target=1.5),
        Workload("update_rewrite", "update", "lineitem", target=4),
        Workload("upsert_rewrite", "upsert", "lineitem", "changes", target=2),
        Workload("compact", "compact", "lineitem_600", target=2),
        Workload("z_order", "z_order", "lineitem", target=2),
        Workload("profile", "profile", "lineitem", target=1, headline=False),
        # Round trips decide these, so they matter most under `--latency`.
        Workload("open", "query", "lineitem", query="SELECT count(*) AS n FROM t", headline=False),
        Workload("append_one", "write", "lineitem", "one_row", headline=False),
        Workload("upsert_one", "upsert", "lineitem_vectors", "one_row", headline=False),
        # The answer is one column, `tables`, with the number of readable ones.
        Workload("sync", "sync", "tiny", headline=False),
    ]
}
