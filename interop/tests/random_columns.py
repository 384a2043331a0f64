"""Random nested schemas over every Delta primitive, and Python values to fill them."""

import struct
import sys
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import cycle, product
from math import inf, nan

import pyarrow as pa

FILES = 2
ROWS_PER_FILE = 450
ROWS_PER_GROUP = 200
ROWS = FILES * ROWS_PER_FILE

_EPOCH = datetime(1970, 1, 1)
_FLOAT_LIMITS = {32: ((2 - 2**-23) * 2**127, 2.0**-149), 64: (sys.float_info.max, 2.0**-1074)}
_SHAPES = ("distinct", "few", "late", "runs", "sparse")
_NESTINGS = ("array", "struct", "map")


@dataclass(frozen=True)
class Times:
    """Which timestamps a writer can store without changing them."""

    earliest: datetime = datetime.min
    latest: datetime = datetime.max
    unit: str = "us"
    """The unit of the Arrow type."""
    step: timedelta = timedelta.resolution


@dataclass(frozen=True)
class Column:
    field: pa.Field
    values: list
    """One for each row. A struct is a dict, and a map is a list of pairs."""


def random_columns(random, instants, local_times):
    """An `id`, a column of each primitive, nested columns, and two that are all null.

    `instants` bounds `timestamp`, and `local_times` bounds `timestamp_ntz` or is None to omit it.
    """
    primitives = _primitives(random, instants, local_times)
    types, values = _Types(random, primitives.values()), _Values(random, instants, local_times)
    fields = [pa.field(name, type_, random.random() < 0.7) for name, type_ in primitives.items()]
    for nesting, optional, depth in product(_NESTINGS, (True, False), (1, 4)):
        name = f"{nesting}_of_{'optional' if optional else 'required'}_{depth}"
        fields.append(pa.field(name, types.nested(nesting, optional, depth), random.random() < 0.8))
    for name in ("boolean", random.choice(list(primitives)[1:])):
        fields.append(pa.field(f"array_of_{name}", pa.list_(primitives[name])))

    shapes = cycle(random.sample(_SHAPES, len(_SHAPES)))
    return [
        Column(pa.field("id", pa.int64(), random.random() < 0.5), list(range(ROWS))),
        *(Column(field, values.column(field, next(shapes))) for field in fields),
        Column(pa.field("null_flat", types.primitive()), [None] * ROWS),
        Column(pa.field("null_nested", types.any(2, nested=True)), [None] * ROWS),
    ]


def _primitives(random, instants, local_times):
    def decimal(least_digits, most_digits):
        precision = random.randint(least_digits, most_digits)
        return pa.decimal128(precision, random.randint(0, precision))

    return {
        "boolean": pa.bool_(),
        "byte": pa.int8(),
        "short": pa.int16(),
        "integer": pa.int32(),
        "long": pa.int64(),
        "float": pa.float32(),
        "double": pa.float64(),
        # Up to 9 digits fit an INT32, and up to 18 an INT64. As bytes, they take from 1 to 16.
        "decimal_tiny": decimal(1, 4),
        "decimal_int": decimal(5, 9),
        "decimal_long": decimal(10, 18),
        "decimal_wide": decimal(19, 35),
        "decimal_widest": decimal(36, 38),
        "string": pa.string(),
        "binary": pa.binary(),
        "day": pa.date32(),
        "instant": pa.timestamp(instants.unit, "UTC"),
        **({"local_time": pa.timestamp(local_times.unit)} if local_times else {}),
    }


class _Types:
    """Random types whose leaves take each primitive in turn."""

    def __init__(self, random, primitives):
        self.random = random
        self.primitives = cycle(random.sample(list(primitives), len(primitives)))

    def primitive(self):
        return next(self.primitives)

    def any(self, depth, nested=False):
        if depth == 0 or not (nested or self.random.random() < 0.7):
            return self.primitive()
        return self.nested(self.random.choice(_NESTINGS), self.random.random() < 0.6, depth)

    def nested(self, nesting, optional, depth):
        """`optional` is for the element, the map's value, or the struct's first field."""
        child = self.any(depth - 1, nested=depth > 2)
        if nesting == "array":
            return pa.list_(pa.field("item", child, optional))
        if nesting == "map":
            # Spark normalises NaN and -0.0 in keys.
            key = next(type_ for type_ in self.primitives if not pa.types.is_floating(type_))
            return pa.map_(key, pa.field("value", child, optional))
        others = [
            pa.field(name, self.any(min(depth - 1, 1)), self.random.random() < 0.6)
            for name in "bc"[: self.random.randrange(3)]
        ]
        return pa.struct([pa.field("a", child, optional), *others])


class _Values:
    def __init__(self, random, instants, local_times):
        self.random, self.instants, self.local_times = random, instants, local_times

    def column(self, field, shape):
        few = [self.present(field.type) for _ in range(5)] + [None] * field.nullable

        def value(row):
            match shape:
                case "few":
                    return self.random.choice(few)
                case "runs":
                    return few[row // 70 % len(few)]
                case "late" if row % ROWS_PER_FILE % ROWS_PER_GROUP < ROWS_PER_GROUP // 3:
                    # Each chunk starts with a dictionary, which its later rows overflow.
                    return few[row % 2]
                case "sparse" if field.nullable and self.random.random() < 0.9:
                    return None
            return self.maybe_null(field)

        edges = self._edges(field.type)
        return [value(row) for row in range(ROWS - len(edges))] + edges

    def maybe_null(self, field):
        return None if field.nullable and self.random.random() < 0.15 else self.present(field.type)

    def present(self, type_):
        if pa.types.is_struct(type_):
            return {field.name: self.maybe_null(field) for field in type_}
        if pa.types.is_map(type_):
            keys = dict.fromkeys(self.present(type_.key_type) for _ in self._entries(type_))
            return [(key, self.maybe_null(type_.item_field)) for key in keys]
        if pa.types.is_list(type_):
            return [self.maybe_null(type_.value_field) for _ in self._entries(type_)]
        return self._primitive(type_)

    def _entries(self, type_):
        child = type_.item_type if pa.types.is_map(type_) else type_.value_type
        is_long = not pa.types.is_nested(child) and self.random.random() < 0.01
        return range(70 if is_long else self.random.choice((0, 1, 1, 2, 3)))

    def _edges(self, type_):
        if pa.types.is_struct(type_):
            return [{it.name: None if it.nullable else self.present(it.type) for it in type_}]
        if pa.types.is_nested(type_):
            return [[]]
        if pa.types.is_boolean(type_):
            return [False, True]
        if pa.types.is_floating(type_):
            most, least = _FLOAT_LIMITS[type_.bit_width]
            return [nan, 0.0, -0.0, inf, -inf, most, -most, least]
        if pa.types.is_string(type_):
            return ["", "\U0010ffff"]
        if pa.types.is_binary(type_):
            return [b"", b"\0", b"\xff"]
        least, most, value = self._scale(type_)
        return [value(count) for count in (least, -1, 0, most)]

    def _primitive(self, type_):
        if pa.types.is_boolean(type_) or self.random.random() < 0.1:
            return self.random.choice(self._edges(type_))
        if pa.types.is_floating(type_):
            code = {32: "f", 64: "d"}[type_.bit_width]
            return struct.unpack(code, self.random.randbytes(type_.byte_width))[0]
        if pa.types.is_string(type_) or pa.types.is_binary(type_):
            # DELTA_BYTE_ARRAY stores a shared prefix once, and Polars inlines up to 12 bytes.
            prefix = self.random.choice(("", "", "a shared prefix "))
            length = self.random.choice((1, 3, 12, 13, 40))
            if pa.types.is_binary(type_):
                return prefix.encode() + self.random.randbytes(length)
            return prefix + "".join(self.random.choices("abz \x7fé語\uffff🦀", k=length))
        least, most, value = self._scale(type_)
        return value(self.random.randint(least, most) >> self.random.choice((0, 0, 4, 20)))

    def _scale(self, type_):
        """For a type that is stored as an integer: the least, the most, and the value of one."""
        if pa.types.is_integer(type_):
            limit = 2 ** (type_.bit_width - 1)
            return -limit, limit - 1, int
        if pa.types.is_decimal(type_):
            most = 10**type_.precision - 1
            return -most, most, lambda count: Decimal(f"{count}E-{type_.scale}")

        if pa.types.is_date(type_):
            times, convert = Times(step=timedelta(days=1)), datetime.date
        elif type_.tz:
            times, convert = self.instants, lambda time: time.replace(tzinfo=UTC)
        else:
            times, convert = self.local_times, lambda time: time
        least, most = ((time - _EPOCH) // times.step for time in (times.earliest, times.latest))
        return least, most, lambda count: convert(_in_both_calendars(_EPOCH + count * times.step))


def _in_both_calendars(time):
    """The legacy calendar lacks ten days, for which Spark would store another."""
    is_missing = date(1582, 10, 5) <= time.date() <= date(1582, 10, 14)
    return time + timedelta(days=10) if is_missing else time
