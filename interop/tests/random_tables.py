"""Tables of random columns, whose files Spark and pyarrow write with each of their options in turn.

The log is written here, so the files are just as their writer left them. Delta Spark's own writer
would make every level optional.
"""

import json
import shutil
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from io import BytesIO
from itertools import compress
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql.pandas.types import from_arrow_schema

from random_columns import FILES, ROWS_PER_FILE, ROWS_PER_GROUP, Column, Times, random_columns

_SPARK_CODECS = ("none", "snappy", "gzip", "zstd", "lz4", "lz4_raw")
_ARROW_CODECS = ("none", "snappy", "gzip", "zstd", "lz4", "brotli")
_ROWS_PER_PAGE = (25, 60, 140)
_DICTIONARY_BYTES = 256

ARROW_ENCODINGS = {
    "BOOLEAN": ("PLAIN", "RLE"),
    "INT32": ("PLAIN", "RLE_DICTIONARY", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"),
    "INT64": ("PLAIN", "RLE_DICTIONARY", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"),
    "INT96": ("PLAIN", "RLE_DICTIONARY"),
    "FLOAT": ("PLAIN", "RLE_DICTIONARY", "BYTE_STREAM_SPLIT"),
    "DOUBLE": ("PLAIN", "RLE_DICTIONARY", "BYTE_STREAM_SPLIT"),
    "BYTE_ARRAY": ("PLAIN", "RLE_DICTIONARY", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"),
    "FIXED": ("PLAIN", "RLE_DICTIONARY", "DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"),
}


def _in_turn(options, turn):
    return options[turn % len(options)]


@dataclass(frozen=True)
class SparkWriter:
    legacy_layout: bool
    page_version: int
    dictionary: bool
    codec: str
    timestamps: tuple[str, ...]
    """The forms that the files take in turn."""
    legacy_calendar: bool
    earliest_instant: datetime
    rows_per_page: int

    spark_can_read = True

    @classmethod
    def for_turn(cls, turn):
        legacy_calendar = _in_turn((False, True), turn // 3)
        return cls(
            legacy_layout=_in_turn((True, False), turn),
            page_version=_in_turn((2, 1), turn // 2),
            dictionary=_in_turn((True, False), turn // 4),
            codec=_in_turn(_SPARK_CODECS, turn + turn // 6),
            timestamps=(_in_turn(("INT96", "TIMESTAMP_MICROS", "TIMESTAMP_MILLIS"), turn),),
            legacy_calendar=legacy_calendar,
            earliest_instant=datetime(1900, 1, 1) if legacy_calendar else datetime.min,
            rows_per_page=_in_turn(_ROWS_PER_PAGE, turn + turn // 3),
        )

    @classmethod
    def for_old_instants(cls):
        """Before 1900, the legacy calendar also depends on the writer's time zone, here UTC."""
        return cls(
            legacy_layout=False,
            page_version=1,
            dictionary=False,
            codec="snappy",
            timestamps=("INT96", "TIMESTAMP_MICROS"),
            legacy_calendar=True,
            earliest_instant=datetime.min,
            rows_per_page=60,
        )

    def __str__(self):
        words = [
            "spark",
            "legacy" if self.legacy_layout else "standard",
            f"v{self.page_version}",
            "dictionary" if self.dictionary else "no_dictionary",
            self.codec,
            *(form.removeprefix("TIMESTAMP_").lower() for form in self.timestamps),
        ]
        if self.legacy_calendar:
            words.append(f"rebased_from_year_{self.earliest_instant.year}")
        return "-".join(words)

    def times(self):
        step = timedelta(microseconds=1000 if "TIMESTAMP_MILLIS" in self.timestamps else 1)
        return Times(earliest=self.earliest_instant, step=step), Times()

    def write(self, rows, path, file_number, spark):
        rebase = "LEGACY" if self.legacy_calendar else "CORRECTED"
        settings = {
            "spark.sql.parquet.writeLegacyFormat": str(self.legacy_layout).lower(),
            "spark.sql.parquet.outputTimestampType": _in_turn(self.timestamps, file_number),
            "spark.sql.parquet.datetimeRebaseModeInWrite": rebase,
            "spark.sql.parquet.int96RebaseModeInWrite": rebase,
        }
        options = {
            "compression": self.codec,
            "parquet.writer.version": f"v{self.page_version}",
            "parquet.enable.dictionary": self.dictionary,
            "parquet.dictionary.page.size": _DICTIONARY_BYTES,
            "parquet.block.row.count.limit": ROWS_PER_GROUP,
            "parquet.page.row.count.limit": self.rows_per_page,
            "parquet.page.size.row.check.min": 5,
        }
        schema = from_arrow_schema(rows.schema, prefer_timestamp_ntz=True)
        output = path.with_suffix(".spark")
        with spark.set_to(settings):
            frame = spark.session.createDataFrame(rows, schema).coalesce(1)
            frame.write.options(**options).parquet(str(output))
        [written] = output.glob("*.parquet")
        written.rename(path)
        shutil.rmtree(output)


@dataclass(frozen=True)
class ArrowWriter:
    compliant_lists: bool
    page_version: int
    codec: str
    timestamps: str
    integer_decimals: bool
    indexes_and_checksums: bool
    arrow_schema: bool
    first_encoding: int
    rows_per_page: int

    @classmethod
    def for_turn(cls, turn):
        return cls(
            compliant_lists=_in_turn((True, False), turn // 2),
            page_version=_in_turn((1, 2), turn + turn // 4),
            codec=_in_turn(_ARROW_CODECS, turn),
            # Never INT96 with Brotli: only pyarrow could read that back, and with no time zone.
            timestamps=_in_turn(("int96", "ms", "us", "ns", "int96", "us"), turn),
            integer_decimals=_in_turn((False, True), turn // 3),
            indexes_and_checksums=_in_turn((False, True, True), turn),
            arrow_schema=_in_turn((True, True, False), turn + turn // 3),
            first_encoding=turn,
            rows_per_page=_in_turn(_ROWS_PER_PAGE, turn + turn // 3),
        )

    def __str__(self):
        lists = "standard" if self.compliant_lists else "item_lists"
        return f"pyarrow-{lists}-v{self.page_version}-{self.codec}-{self.timestamps}"

    @property
    def spark_can_read(self):
        return self.codec != "brotli" and self.timestamps != "ns"

    def times(self):
        if self.timestamps == "int96":
            # INT96 has no way to say that a time is local.
            return Times(), None
        times = {
            "ms": Times(unit="ms", step=timedelta(milliseconds=1)),
            "us": Times(),
            "ns": Times(datetime(1677, 9, 22), datetime(2262, 4, 11), unit="ns"),
        }[self.timestamps]
        return times, times

    def write(self, rows, path, file_number, spark):
        layout = {
            "use_compliant_nested_type": self.compliant_lists,
            "use_deprecated_int96_timestamps": self.timestamps == "int96",
            "store_decimal_as_integer": self.integer_decimals,
        }
        encodings = {
            leaf: _in_turn(ARROW_ENCODINGS[type_], self.first_encoding + file_number + position)
            for position, (leaf, type_) in enumerate(_physical_types(rows, layout).items())
        }
        direct = {leaf: name for leaf, name in encodings.items() if name != "RLE_DICTIONARY"}
        pq.write_table(
            rows,
            path,
            **layout,
            compression=self.codec,
            data_page_version=f"{self.page_version}.0",
            column_encoding=direct,
            use_dictionary=[leaf for leaf in encodings if leaf not in direct],
            dictionary_pagesize_limit=_DICTIONARY_BYTES,
            row_group_size=ROWS_PER_GROUP,
            max_rows_per_page=self.rows_per_page,
            write_batch_size=self.rows_per_page,
            write_page_index=self.indexes_and_checksums,
            write_page_checksum=self.indexes_and_checksums,
            store_schema=self.arrow_schema,
        )


def _physical_types(rows, layout):
    empty = BytesIO()
    pq.write_table(rows.schema.empty_table(), empty, **layout)
    return {
        leaf.path: leaf.physical_type.removesuffix("_LEN_BYTE_ARRAY")
        for leaf in pq.ParquetFile(empty).schema
    }


@dataclass(frozen=True)
class Case:
    number: int
    writer: SparkWriter | ArrowWriter

    def __str__(self):
        return f"{self.number}-{self.writer}"


def cases(count):
    """The case of old instants, and then Spark and pyarrow by turns."""
    writers = [SparkWriter.for_old_instants()]
    writers += [_in_turn((SparkWriter, ArrowWriter), n).for_turn(n // 2) for n in range(count - 1)]
    return [Case(number, writer) for number, writer in enumerate(writers)]


@dataclass(frozen=True)
class Sample:
    """A case's files, and the values that went into them."""

    case: Case
    columns: dict[str, Column]
    files: list[Path]

    @classmethod
    def write(cls, case, random, folder, spark):
        columns = random_columns(random, *case.writer.times())
        files = [folder / f"part-{number}.parquet" for number in range(FILES)]
        schema = pa.schema(column.field for column in columns)
        for number, file in enumerate(files):
            rows = slice(number * ROWS_PER_FILE, (number + 1) * ROWS_PER_FILE)
            values = {column.field.name: column.values[rows] for column in columns}
            case.writer.write(pa.table(values, schema), file, number, spark)
        return cls(case, {column.field.name: column for column in columns}, files)

    def where(self, name, holds):
        """The sample with only the rows in which `holds` is true of the column `name`."""
        kept = [value is not None and holds(value) for value in self.columns[name].values]
        columns = {
            name: replace(column, values=list(compress(column.values, kept)))
            for name, column in self.columns.items()
        }
        return replace(self, columns=columns)

    def select(self, names):
        return replace(self, columns={name: self.columns[name] for name in names})

    def with_values(self, name, values):
        column = replace(self.columns[name], values=values)
        return replace(self, columns={**self.columns, name: column})

    def copy_to_table(self, table, deletion_vectors=False):
        (table / "_delta_log").mkdir(parents=True)
        features = ["timestampNtz", *["deletionVectors"] * deletion_vectors]
        protocol = {
            "minReaderVersion": 3,
            "minWriterVersion": 7,
            "readerFeatures": features,
            "writerFeatures": ["invariants", *features],
        }
        metadata = {
            "id": str(uuid4()),
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps(self._delta_schema()),
            "partitionColumns": [],
            "configuration": {"delta.enableDeletionVectors": str(deletion_vectors).lower()},
            "createdTime": 0,
        }
        actions = [{"protocol": protocol}, {"metaData": metadata}]
        for file in self.files:
            shutil.copy(file, table)
            add = {
                "path": file.name,
                "partitionValues": {},
                "size": file.stat().st_size,
                "modificationTime": 0,
                "dataChange": True,
                "stats": json.dumps({"numRecords": ROWS_PER_FILE}),
            }
            actions.append({"add": add})
        commit = table / "_delta_log" / f"{0:020}.json"
        commit.write_text("".join(f"{json.dumps(action)}\n" for action in actions))

    def _delta_schema(self):
        """A file may require what its table does not, so only some tables declare NOT NULL."""
        declares = self.case.number % 3 == 0
        fields = [
            _delta_field(column.field, nullable=column.field.nullable or not declares)
            for column in self.columns.values()
        ]
        return {"type": "struct", "fields": fields}


def _delta_field(field, nullable=True):
    return {
        "name": field.name,
        "type": delta_type(field.type),
        "nullable": nullable,
        "metadata": {},
    }


def delta_type(type_):
    """The type as Delta's log spells it, with null allowed at every level."""
    if pa.types.is_struct(type_):
        return {"type": "struct", "fields": [_delta_field(field) for field in type_]}
    if pa.types.is_map(type_):
        key, value = delta_type(type_.key_type), delta_type(type_.item_type)
        return {"type": "map", "keyType": key, "valueType": value, "valueContainsNull": True}
    if pa.types.is_nested(type_):
        return {"type": "array", "elementType": delta_type(type_.value_type), "containsNull": True}
    if pa.types.is_decimal(type_):
        return f"decimal({type_.precision},{type_.scale})"
    if pa.types.is_timestamp(type_):
        return "timestamp" if type_.tz else "timestamp_ntz"
    name = str(type_).removeprefix("large_").removesuffix("_view")
    return {
        "bool": "boolean",
        "int8": "byte",
        "int16": "short",
        "int32": "integer",
        "int64": "long",
        "date32[day]": "date",
    }.get(name, name)
