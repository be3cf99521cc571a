"""DuckDB probes the bloom filters that maintainer writes."""

import hashlib

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from harness import duck, log, parquet
from harness.maintainer import COMPACT, ZORDER

ROWS = 40_000
PROBES = 60

# Each column's type, and its value for a number. Rows take even numbers, so that the values of odd
# ones are absent, yet not ruled out by a minimum or maximum.
COLUMNS = {
    "small": (pa.int32(), lambda n: n % 1000 - 500),
    "large": (pa.int64(), lambda n: (n - ROWS) * 2**33),
    "word": (pa.string(), lambda n: f"größe {n % 1000}"),
    # Too many bytes for a dictionary.
    "digest": (pa.string(), lambda n: hashlib.sha512(str(n).encode()).hexdigest()),
}


@pytest.fixture(scope="module", params=[COMPACT, ZORDER], ids=" ".join)
def files(request, maintainer, tmp_path_factory):
    table = tmp_path_factory.mktemp("bloom")
    for ids in (range(ROWS // 2), range(ROWS // 2, ROWS)):
        columns = {
            name: pa.array([None if i % 97 == 5 else value(2 * i) for i in ids], kind)
            for name, (kind, value) in COLUMNS.items()
        }
        write_deltalake(table, pa.table({"id": list(ids), **columns}), mode="append")
    before = log.live_files(table)
    maintainer.rewrite(table, *request.param, "--bloom-filter", ",".join(COLUMNS))
    assert duck.differing_ids(before, log.live_files(table)) == []
    return log.live_files(table)


@pytest.fixture(scope="module")
def db():
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as db:
        yield db


def excluded(db, path, column, value):
    """Returns, for each row group, whether its filter rules the value out."""
    sql = "SELECT row_group_id, bloom_filter_excludes FROM parquet_bloom_probe(?, ?, ?)"
    return dict(db.execute(sql, [str(path), column, value]).fetchall())


def test_only_the_named_columns_have_filters(db, files):
    sql = "SELECT DISTINCT path_in_schema, bloom_filter_offset IS NOT NULL FROM parquet_metadata(?)"
    found = db.execute(sql, [[str(path) for path in files]]).fetchall()
    assert set(found) == {("id", False)} | {(name, True) for name in COLUMNS}


def test_the_digests_outgrow_their_dictionary(files):
    chunks = [c for path in files for c in parquet.chunks(path) if c.path_in_schema == "digest"]
    for chunk in chunks:
        start = parquet.span(chunk).start
        assert chunk.data_page_offset - start < chunk.total_compressed_size * 0.8


@pytest.mark.parametrize("column", COLUMNS)
def test_absent_values_are_excluded(db, files, column):
    absent = [COLUMNS[column][1](n) for n in range(1, 2 * PROBES, 2)]
    verdicts = [
        v for f in files for value in absent for v in excluded(db, f, column, value).values()
    ]
    assert sum(verdicts) >= 0.9 * len(verdicts) > 0


@pytest.mark.parametrize("column", COLUMNS)
def test_present_values_are_not_excluded(db, files, column):
    for path in files:
        file = pq.ParquetFile(path)
        for group in range(file.num_row_groups):
            values = file.read_row_group(group, [column])[column].drop_null().unique().to_pylist()
            # From the first page to the last, so on both sides of a fall back to plain values.
            for value in [*values[:: max(len(values) // PROBES, 1)], values[-1]]:
                assert not excluded(db, path, column, value)[group], value


def test_filters_find_their_rows(files):
    assert duck.ids(files, f"digest = '{COLUMNS['digest'][1](2 * (ROWS - 1))}'") == [ROWS - 1]
    assert duck.ids(files, "large = 0") == [ROWS // 2]
    assert duck.ids(files, "word = 'größe 1'") == []
