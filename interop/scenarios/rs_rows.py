"""The rows of the delta-rs tables, as functions of their ids."""

from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from math import inf, nan
from typing import Any

import pyarrow as pa

Rows = Callable[[range], pa.Table]

# A column's name, then its type and the values that it cycles through.
Columns = dict[str, tuple[pa.DataType, list[Any]]]

_INSTANT = pa.timestamp("us", "UTC")
_LOCAL = pa.timestamp("us")
_TIMES = [
    datetime(2024, 2, 29, 23, 59, 59, 999999, UTC),
    datetime(1969, 12, 31, 23, 59, 59, 1, UTC),
    None,
    datetime(2001, 9, 9, 1, 46, 40, 0, UTC),
]
_LOCAL_TIMES = [time and time.replace(tzinfo=None) for time in _TIMES]


def _table(ids: range, columns: Columns) -> pa.Table:
    arrays = {
        name: pa.array([values[i % len(values)] for i in ids], kind)
        for name, (kind, values) in columns.items()
    }
    notes = pa.array([f"row {i}" for i in ids])
    return pa.table({"id": pa.array(ids, pa.int64()), "note": notes} | arrays)


def _integers(bits: int) -> list[int | None]:
    return [0, -(2 ** (bits - 1)), None, 2 ** (bits - 1) - 1, -1]


def _decimals(precision: int, scale: int) -> tuple[pa.DataType, list[Any]]:
    largest = f"{'9' * precision}e-{scale}"
    values = [Decimal(largest), Decimal(f"-{largest}"), None, Decimal(f"1e-{scale}"), Decimal(0)]
    return pa.decimal128(precision, scale), values


_PRIMITIVES: Columns = {
    "bool": (pa.bool_(), [True, False, None]),
    "byte": (pa.int8(), _integers(8)),
    "short": (pa.int16(), _integers(16)),
    "int": (pa.int32(), _integers(32)),
    "long": (pa.int64(), _integers(64)),
    "float": (pa.float32(), [0.1, -0.0, None, 3.4e38, -1.5]),
    "double": (pa.float64(), [0.1, nan, None, inf, -inf, 5e-324, -0.0]),
    "dec9": _decimals(9, 2),
    "dec18": _decimals(18, 6),
    "dec38": _decimals(38, 10),
    "string": (pa.string(), ["", 'a "b"\\\n', None, "é" * 31 + "😀 and more", "日本語" * 14]),
    "binary": (pa.binary(), [b"", b"\x00\xff\xfe", None, b"bytes"]),
    "date": (pa.date32(), [date(1, 1, 1), date(1969, 12, 31), None, date(9999, 12, 31)]),
    "ts": (_INSTANT, _TIMES),
}


def plain(ids: range) -> pa.Table:
    return _table(ids, {"n": (pa.int32(), [3, None, -7, 12, 5])})


def all_types(ids: range) -> pa.Table:
    """Each type at the top and deep inside, and each container in each, null and empty too."""
    every = pa.struct([(name, kind) for name, (kind, _) in _PRIMITIVES.items()])
    records = [{name: v[i % len(v)] for name, (_, v) in _PRIMITIVES.items()} for i in range(7)]
    ints, counts = pa.list_(pa.int32()), pa.map_(pa.string(), pa.int64())
    point = pa.struct([("x", pa.float64()), pa.field("y", pa.int32(), nullable=False)])
    containers: Columns = {
        "struct": (
            pa.struct([("point", point), ("list", ints), ("map", counts)]),
            [{"point": {"x": 1.5, "y": 2}, "list": [1], "map": [("k", 1)]}, None, {}],
        ),
        "list_of_structs": (pa.list_(every), [records[:3], [], None, [None, *records[3:]]]),
        "list_of_lists": (pa.list_(ints), [[[1, None], [], None], [], None, [[2]], [None]]),
        "list_of_maps": (pa.list_(counts), [[[("a", 1), ("b", None)], [], None], None, []]),
        "map_of_structs": (
            pa.map_(pa.int32(), point),
            [[(1, {"x": None, "y": 1}), (2, None)], [], None],
        ),
        "map_of_lists": (pa.map_(pa.date32(), ints), [[(date(2024, 1, 1), [1, None])], None, []]),
        "map_of_maps": (pa.map_(pa.string(), counts), [[("o", [("i", 1)]), ("e", [])], [], None]),
        "all_null": (pa.string(), [None]),
    }
    return _table(ids, _PRIMITIVES | containers)


# Short names, because each one lengthens every path. All cycle together, making four partitions.
PARTITIONS: Columns = {
    "s": (pa.string(), ["a b/c=d", "100%+é#?:", None, "x"]),
    "b": (pa.bool_(), [True, False, None, True]),
    "i8": (pa.int8(), [-128, 127, None, 0]),
    "i16": (pa.int16(), [-300, 300, None, 0]),
    "i32": (pa.int32(), [-70000, 70000, None, None]),
    "i64": (pa.int64(), [-(2**40), 2**40, None, 0]),
    "f": (pa.float32(), [1.5, -0.25, None, 0.1]),
    "d": (pa.float64(), [1e-3, -2.5, None, 0.1]),
    "dec": (pa.decimal128(9, 2), [Decimal("12.30"), Decimal("0.05"), None, Decimal(0)]),
    "day": (pa.date32(), [date(2024, 2, 29), date(1969, 12, 31), None, date(1970, 1, 1)]),
    "ts": (_INSTANT, _TIMES),
    "bin": (pa.binary(), [b"ab", b"c", None, b"z"]),
}


def partitioned(ids: range) -> pa.Table:
    return _table(ids, PARTITIONS)


def evolving(ids: range, generation: int = 2) -> pa.Table:
    fields = [("a", pa.int32()), ("b", pa.string()), ("c", pa.list_(pa.int64()))][: generation + 1]
    record = {"a": 1, "b": "two", "c": [3]}
    columns: Columns = {
        "struct": (pa.struct(fields), [record, None, {}]),
        "list": (pa.list_(pa.struct(fields)), [[record, None, {}], [], None, [record]]),
    }
    if generation >= 1:
        columns["score"] = (pa.float64(), [0.5, None, 2.0])
    if generation >= 2:
        columns["tags"] = (pa.map_(pa.string(), pa.string()), [[("k", "v")], None])
    return _table(ids, columns)


def local_times(ids: range) -> pa.Table:
    columns: Columns = {
        "hour": (_LOCAL, _LOCAL_TIMES[:2]),
        "local": (_LOCAL, _LOCAL_TIMES),
        "instant": (_INSTANT, _TIMES),
        "list": (pa.list_(_LOCAL), [_LOCAL_TIMES, None, []]),
    }
    return _table(ids, columns)
