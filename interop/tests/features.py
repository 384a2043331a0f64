"""How Spark makes a table that uses each feature, and what must stay true of its rows."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Feature:
    """Additions to a table `(id, v)` whose first file holds the ids 1 to 6, in order."""

    listed_as: tuple[str, ...]
    properties: dict[str, str] = field(default_factory=dict)
    columns: tuple[str, ...] = ()
    filled: tuple[str, ...] = ()
    """The columns that a writer leaves out, for the table to fill."""
    values: tuple[str, ...] = ()
    """What every row holds in each of the other columns."""
    clause: str = ""
    alterations: tuple[str, ...] = ()
    holds: tuple[str, ...] = ()
    """Aggregates in Spark's SQL."""

    def __add__(self, other):
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Feature(*(a | b if isinstance(a, dict) else a + b for a, b in pairs))


def supported(name):
    return Feature((name,), {f"delta.feature.{name}": "supported"})


def mapped(mode):
    return Feature(
        ("columnMapping",),
        {"delta.columnMapping.mode": mode},
        columns=("old INT",),
        values=("1",),
        alterations=("RENAME COLUMN old TO `new name`",),
        holds=("every(`new name` <=> 1)",),
    )


WIDENED = Feature(
    (),
    {"delta.enableTypeWidening": "true"},
    columns=("n INT",),
    values=("7",),
    alterations=("ALTER COLUMN n TYPE BIGINT",),
    holds=("every(n <=> 7)",),
)
VARIANT = Feature(
    (),
    columns=("doc VARIANT",),
    values=("""parse_json('{"a":[1,"b"]}')""",),
    holds=("""every(to_json(doc) <=> '{"a":[1,"b"]}')""",),
)

COMPATIBLE = {
    "column-mapping-name": mapped("name"),
    "deletion-vectors": Feature(("deletionVectors",), {"delta.enableDeletionVectors": "true"}),
    "change-data-feed": Feature(("changeDataFeed",), {"delta.enableChangeDataFeed": "true"}),
    "row-tracking": Feature(
        ("rowTracking",),
        {"delta.enableRowTracking": "true"},
        holds=(
            "every(id > 6 OR _metadata.row_id <=> id - 1)",
            "count(DISTINCT _metadata.row_id) = count(*)",
        ),
    ),
    "domain-metadata": supported("domainMetadata"),
    "clustering": Feature(("clustering",), clause="CLUSTER BY (id)"),
    "in-commit-timestamps": Feature(
        ("inCommitTimestamp",), {"delta.enableInCommitTimestamps": "true"}
    ),
    "v2-checkpoints": Feature(("v2Checkpoint",), {"delta.checkpointPolicy": "v2"}),
    "type-widening": Feature(("typeWidening",)) + WIDENED,
    "timestamp-without-zone": Feature(
        ("timestampNtz",),
        columns=("seen TIMESTAMP_NTZ",),
        values=("TIMESTAMP_NTZ '2024-02-29 12:00:00.456789'",),
        holds=("every(seen <=> TIMESTAMP_NTZ '2024-02-29 12:00:00.456789')",),
    ),
    "identity": Feature(
        ("identityColumns",),
        columns=("serial BIGINT GENERATED ALWAYS AS IDENTITY (START WITH 100 INCREMENT BY 10)",),
        filled=("serial",),
        holds=("every(serial >= 100 AND serial % 10 = 0)", "count(DISTINCT serial) = count(*)"),
    ),
    "generated-columns": Feature(
        ("generatedColumns",),
        columns=("loud STRING GENERATED ALWAYS AS (upper(v))",),
        filled=("loud",),
        holds=("every(loud <=> upper(v))",),
    ),
    "column-defaults": supported("allowColumnDefaults")
    + Feature((), columns=("d INT DEFAULT 42",), filled=("d",), holds=("every(d <=> 42)",)),
    "vacuum-protocol-check": supported("vacuumProtocolCheck"),
    "variant": Feature(("variantType",)) + VARIANT,
}

FEATURES = COMPATIBLE | {
    "column-mapping-id": mapped("id"),
    "preview-names": supported("typeWidening-preview")
    + WIDENED
    + supported("variantType-preview")
    + VARIANT,
    "all-together": sum(COMPATIBLE.values(), Feature(())),
}
