"""What a Parquet file is made of, by its footer and page headers. pyarrow shows only part of it.

The numbers are the field ids and enum values of `parquet.thrift`, in apache/parquet-format.
"""

from dataclasses import dataclass
from io import SEEK_CUR, SEEK_END

_TYPES = ("BOOLEAN", "INT32", "INT64", "INT96", "FLOAT", "DOUBLE", "BYTE_ARRAY", "FIXED")
_CODECS = ("UNCOMPRESSED", "SNAPPY", "GZIP", "LZO", "BROTLI", "LZ4", "ZSTD", "LZ4_RAW")
_REPETITIONS = ("required", "optional", "repeated")
_ENCODINGS = {
    0: "PLAIN",
    2: "PLAIN_DICTIONARY",
    3: "RLE",
    5: "DELTA_BINARY_PACKED",
    6: "DELTA_LENGTH_BYTE_ARRAY",
    7: "DELTA_BYTE_ARRAY",
    8: "RLE_DICTIONARY",
    9: "BYTE_STREAM_SPLIT",
}
_UNITS = {1: "MILLIS", 2: "MICROS", 3: "NANOS"}


@dataclass(frozen=True)
class Page:
    version: int
    encoding: str
    has_checksum: bool


@dataclass(frozen=True)
class Chunk:
    row_group: int
    column: str
    """The top-level column that this leaf belongs to."""
    levels: tuple[str, ...]
    """From the column down to the leaf, such as `("optional a", "repeated array")`."""
    type: str
    """The physical type, with `FIXED` for FIXED_LEN_BYTE_ARRAY."""
    annotation: str
    """`decimal`, a form of timestamp such as `MILLIS instant` or `MICROS local`, or nothing."""
    codec: str
    pages: tuple[Page, ...]
    """The data pages."""
    has_page_index: bool

    @property
    def encodings(self):
        return list(dict.fromkeys(page.encoding for page in self.pages))


def chunks(path):
    with path.open("rb") as file:
        leaves, footer = _footer(file)
        return [
            _chunk(file, row_group, chunk, *leaf)
            for row_group, group in enumerate(footer[4])
            for chunk, leaf in zip(group[1], leaves, strict=True)
        ]


def footer_keys(path):
    """pyarrow cannot list them for every file: it refuses some of Spark's legacy nested lists."""
    with path.open("rb") as file:
        _, footer = _footer(file)
    return {pair[1].decode() for pair in footer.get(5, [])}


def _footer(file):
    file.seek(-8, SEEK_END)
    file.seek(-8 - int.from_bytes(file.read(4), "little"), SEEK_END)
    footer = _struct(file)
    elements = iter(footer[2])
    return list(_leaves(elements, next(elements), ())), footer


def _leaves(elements, parent, levels):
    for _ in range(parent[5]):
        element = next(elements)
        path = (*levels, f"{_REPETITIONS[element[3]]} {element[4].decode()}")
        if element.get(5):
            yield from _leaves(elements, element, path)
        else:
            yield path, _annotation(element.get(10, {}))


def _annotation(logical_type):
    if timestamp := logical_type.get(8):
        [unit] = timestamp[2]
        return f"{_UNITS[unit]} {'instant' if timestamp[1] else 'local'}"
    return "decimal" if 5 in logical_type else ""


def _chunk(file, row_group, chunk, levels, annotation):
    meta, pages = chunk[3], []
    end = file.seek(meta.get(11) or meta[9]) + meta[7]
    while file.tell() < end:
        header = _struct(file)
        file.seek(header[3], SEEK_CUR)
        if 5 in header:
            pages.append(Page(1, _ENCODINGS[header[5][2]], 4 in header))
        elif 8 in header:
            pages.append(Page(2, _ENCODINGS[header[8][4]], 4 in header))
    return Chunk(
        row_group=row_group,
        column=meta[3][0].decode(),
        levels=levels,
        type=_TYPES[meta[1]],
        annotation=annotation,
        codec=_CODECS[meta[4]],
        pages=tuple(pages),
        has_page_index=4 in chunk,
    )


def _struct(file):
    """A struct in Thrift's compact protocol, as a dict by field id."""
    fields, field_id = {}, 0
    while header := file.read(1)[0]:
        step, kind = divmod(header, 16)
        field_id = field_id + step if step else _signed(file)
        # A boolean field has its value in its header.
        fields[field_id] = kind == 1 if kind in (1, 2) else _value(file, kind)
    return fields


def _value(file, kind):
    match kind:
        case 1 | 2 | 3:
            return file.read(1)[0]
        case 4 | 5 | 6:
            return _signed(file)
        case 8:
            return file.read(_unsigned(file))
        case 9:
            count, item = divmod(file.read(1)[0], 16)
            return [_value(file, item) for _ in range(_unsigned(file) if count == 15 else count)]
        case 12:
            return _struct(file)
    raise ValueError(f"{file.name} has a Thrift value of the unexpected type {kind}")


def _unsigned(file):
    byte = file.read(1)[0]
    return byte if byte < 128 else byte - 128 + (_unsigned(file) << 7)


def _signed(file):
    zigzag = _unsigned(file)
    return (zigzag >> 1) ^ -(zigzag & 1)
