"""A reader that skips by our statistics loses no row."""

import json

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from harness import disk, duck, log, rs
from harness.maintainer import COMPACT, ZORDER
from scenarios import rs_rows

ROWS = 70

# Each matches some rows, at the least or greatest value of its column where it has a value.
FILTERS = [
    "id = 0",
    f"id = {ROWS - 1}",
    "bool",
    "NOT bool",
    "byte = -128",
    "short = 32767",
    '"int" = -2147483648',
    "long = 9223372036854775807",
    '"float" > 3e38',
    '"float" < -1',
    '"double" < -1e308',
    "dec9 > 9999999",
    "dec18 < -999999999999",
    "dec38 = CAST('9999999999999999999999999999.9999999999' AS DECIMAL(38, 10))",
    "string = ''",
    f"string = '{'日本語' * 14}'",
    "date = DATE '0001-01-01'",
    "date = DATE '9999-12-31'",
    "ts = '2024-02-29T23:59:59.999999Z'",
    "ts = '1969-12-31T23:59:59.000001Z'",
    "t.struct['point']['x'] = 1.5",
    "t.struct['point']['x'] IS NULL",
    '"binary" IS NULL',
    "list_of_lists IS NOT NULL",
    "all_null IS NULL",
    "long IS NOT NULL",
]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Has no statistics in its log, so that only ours can be to blame for a difference."""
    path = tmp_path_factory.mktemp("original")
    unindexed = {"delta.dataSkippingNumIndexedCols": "0"}
    for start in range(0, ROWS, 10):
        rows = rs_rows.all_types(range(start, start + 10))
        write_deltalake(path, rows, mode="append", configuration=unindexed)
    DeltaTable(path).alter.set_table_properties({"delta.dataSkippingNumIndexedCols": "-1"})
    return path


@pytest.fixture(scope="module", params=["compact", "zorder", "checkpoint"])
def maintained(request, maintainer, original, tmp_path_factory):
    table = disk.copy(original, tmp_path_factory.mktemp(request.param))
    maintainer.rewrite(table, *(ZORDER if request.param == "zorder" else COMPACT))
    files = log.live_files(table)
    if request.param == "checkpoint":
        maintainer.checkpoint(table)
        disk.keep_only_checkpoint(table)
    return table, files


def test_filters_find_the_same_rows(original, maintained):
    table, files = maintained
    for where in FILTERS:
        expected = rs.ids(original, where)
        assert expected, where
        assert rs.ids(table, where) == expected, where
        assert duck.ids(files, where) == expected, where


def test_delta_rs_can_use_the_statistics(maintained):
    table, _ = maintained
    (add,) = pa.table(DeltaTable(table).get_add_actions(flatten=True)).to_pylist()
    assert (add["num_records"], add["min.id"], add["max.id"]) == (ROWS, 0, ROWS - 1)
    assert (add["min.byte"], add["max.byte"], add["null_count.byte"]) == (-128, 127, ROWS // 5)
    assert (add["min.struct.point.y"], add["null_count.all_null"]) == (2, ROWS)


def test_nan_is_not_hidden_behind_a_bound(maintainer, original, tmp_path):
    table = disk.copy(original, tmp_path)
    maintainer.rewrite(table, *COMPACT)
    (stats,) = (json.loads(add["stats"]) for add in log.live(table))
    assert stats["maxValues"].get("double") in (None, "NaN")
