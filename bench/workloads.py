"""What the benchmark runs. `bench/src` does each operation through the library.

The library side is `uc-bench WORKLOAD TABLE [INPUT]`, where WORKLOAD is a `Workload` as JSON. It
prints one line, `{"seconds": ..., "answer": ...}`, timed from before the table is opened until the
result is collected or the commit is durable. A read's answer is its result as CSV text with a
header. A write's is null: the driver reads the table afterwards, not taking the writer's word.

`UC_BENCH_STORAGE_OPTIONS` holds object_store settings as a JSON object. `UCP_CATALOG` and
`UCP_TOKEN` are set for `sync`, whose TABLE is `catalog.schema`. The operation `bare` runs a
query with plain Polars on `TABLE/*.parquet`.
"""

from dataclasses import dataclass, replace
from typing import Literal, get_args

Read = Literal["query", "profile", "sync", "changes", "history"]
Operation = Read | Literal["write", "delete", "update", "upsert", "compact", "z_order", "vacuum"]

SCATTERED = "l_partkey % 100 = 7"
"""One row in a hundred, in every page of every file."""
ASSIGNMENT = ("l_quantity", "l_quantity + 1")
COMPACT_MB = 128
Z_ORDER_COLUMNS = ("l_partkey", "l_shipdate")
Z_ORDER_MB = 16
"""Small enough that SF1 gives a filter a dozen files to choose from."""
WIDE_COLUMNS = [f"c{number}" for number in range(1000)]


@dataclass(frozen=True)
class Workload:
    name: str
    operation: Operation
    table: str
    """A data set of `datasets.py`."""
    input: str | None = None
    """Another, given as a folder of Parquet files on disk."""
    select: str = ""
    """SQL on the table `t`."""
    where: str | None = None
    """Its filter, kept apart because the library takes it as an argument of the scan."""
    compared: tuple[str, ...] = ()
    """The columns of a read that all engines give alike, if not all of them."""
    keys: tuple[str, ...] = ("l_orderkey", "l_linenumber")
    partition_by: str | None = None
    bare: bool = False
    """Whether to time Polars on the table's Parquet files too."""
    target: float | None = None
    """The fastest peer's time over ours that we aim for, on disk at SF1."""

    @property
    def query(self) -> str:
        return f"{self.select} WHERE {self.where}" if self.where else self.select

    @property
    def writes(self) -> bool:
        return self.operation not in get_args(Read)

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
            "upsert": ["merge", table, "--input", input_, "--on", ",".join(self.keys)],
            "compact": ["optimize", table, f"--target-size-mb={COMPACT_MB}"],
            "z_order": ["optimize", table, *z_order],
            "changes": ["changes", table, "--from-version=1"],
            "history": ["history", table],
            "vacuum": ["vacuum", table, "--retain-hours=0", "--no-retention-check"],
        }[self.operation]


_GROUP_BY = (
    "SELECT l_returnflag, l_linestatus, count(*) AS n, sum(l_quantity) AS quantity,"
    " sum(l_extendedprice) AS price FROM t GROUP BY l_returnflag, l_linestatus"
)
_ALL = "SELECT * FROM t"
_COUNT = "SELECT count(*) AS n FROM t"
_RANGE = "l_orderkey BETWEEN 30000 AND 30999"
_WIDE = f"SELECT {', '.join(f'sum({name}) AS {name}' for name in WIDE_COLUMNS)} FROM t"
_NESTED = (
    "SELECT sum(customer.address.zip) AS zips, max(customer.name) AS last_name,"
    " sum(array_length(items)) AS item_count, sum(array_length(tags)) AS tag_count FROM t"
)
_STRINGS = "SELECT max(id) AS last_id, min(url) AS first_url, sum(length(body)) AS letters FROM t"
_CHANGE_COLUMNS = ("l_orderkey", "l_linenumber", "l_quantity", "_change_type", "_commit_version")

HEADLINE = [
    Workload("group_by", "query", "lineitem", select=_GROUP_BY, bare=True, target=0.8),
    Workload("range_lookup", "query", "lineitem", select=_ALL, where=_RANGE, bare=True, target=1),
    Workload("many_files", "query", "many_files", select=_ALL, where="id = 777", target=1),
    Workload("write", "write", "nothing", "parquet", target=1.5),
    Workload(
        "write_partitioned", "write", "nothing", "parquet", partition_by="l_shipmode", target=1.5
    ),
    Workload("delete_vectors", "delete", "lineitem_vectors", target=20),
    Workload("update_vectors", "update", "lineitem_vectors", target=5),
    Workload("upsert_vectors", "upsert", "lineitem_vectors", "changes", target=20),
    Workload("delete_rewrite", "delete", "lineitem", target=1.5),
    Workload("update_rewrite", "update", "lineitem", target=4),
    Workload("upsert_rewrite", "upsert", "lineitem", "changes", target=2),
    Workload("compact", "compact", "lineitem_600", target=2),
    Workload("z_order", "z_order", "lineitem", target=2),
]
"""These count in the geometric mean."""

_EXTRA = [
    Workload("wide_read", "query", "wide", select=_WIDE),
    Workload("wide_write", "write", "nothing", "wide_rows"),
    Workload("nested_read", "query", "nested", select=_NESTED),
    Workload("nested_write", "write", "nothing", "nested_rows"),
    Workload("strings_read", "query", "strings", select=_STRINGS),
    Workload("strings_write", "write", "nothing", "strings_rows"),
    Workload("partitions_read", "query", "partitions", select=_ALL, where="part = 77"),
    Workload("partitions_write", "write", "nothing", "partitions_rows", partition_by="part"),
    Workload("many_commits", "query", "many_commits", select=_COUNT),
    Workload("hundred_rows", "query", "hundred_rows", select=_ALL),
    Workload("vectors_aggregate", "query", "lineitem_deleted", select=_GROUP_BY),
    Workload("vectors_lookup", "query", "lineitem_deleted", select=_ALL, where=_RANGE),
    Workload("change_feed", "changes", "change_feed", compared=_CHANGE_COLUMNS),
    Workload("history", "history", "many_commits", compared=("version", "operation")),
    Workload("vacuum", "vacuum", "half_removed"),
    Workload("merge_strings", "upsert", "strings", "strings_changes", keys=("id",)),
    Workload("merge_large", "upsert", "sixth", "sixth_changes"),
]
"""Tables of other shapes, so that nothing is tuned to `lineitem` alone."""

_OTHERS = [
    Workload("profile", "profile", "lineitem", compared=("column", "min", "max"), target=1),
    # Round trips decide these, so they matter most under `--latency`.
    Workload("open", "query", "lineitem", select=_COUNT),
    Workload("append_one", "write", "lineitem", "one_row"),
    Workload("upsert_one", "upsert", "lineitem_vectors", "one_row"),
    # The answer is one column, `tables`, with the number of readable ones.
    Workload("sync", "sync", "tiny"),
]

SETS = {"headline": HEADLINE, "extra": [replace(workload, target=1) for workload in _EXTRA]}
WORKLOADS = {workload.name: workload for workload in [*HEADLINE, *SETS["extra"], *_OTHERS]}
