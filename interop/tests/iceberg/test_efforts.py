"""PyIceberg and Iceberg's own reader for Spark read what each effort writes."""

from itertools import groupby

import pyarrow as pa
import pytest

from harness import parquet
from harness.iceberg.table import LINEAGE, on_disk
from harness.maintainer import COMPACT
from scenarios import efforts


@pytest.mark.parametrize("effort", efforts.EFFORTS)
def test_effort(table, pyiceberg, effort):
    parts = [efforts.part(number) for number in range(2)]
    written = pyiceberg.create_table(table.name, parts[0].schema)
    for part in parts:
        written.append(part)
    flat = ", ".join(field.name for field in parts[0].schema if not pa.types.is_nested(field.type))
    of_flat = f"bit_xor(xxhash64({flat}))"
    of_all = f"SELECT {of_flat}, bit_xor(xxhash64(*)), count(*) FROM $t"
    before = table.sql(of_all)

    table.commit(*COMPACT, "--effort", effort)

    files = [on_disk(path) for path in table.data_files()]
    assert bool(parquet.encodings(files) & efforts.DELTA_ENCODINGS) == (effort == "smallest")
    assert table.sql(of_all) == before
    # Iceberg reads in vectors only where a query has no nested column.
    assert table.column(f"SELECT {of_flat} FROM $t") == [before[0][0]]
    read = pyiceberg.load_table(table.name).scan().to_arrow().sort_by("id")
    assert read.cast(parts[0].schema).equals(pa.concat_tables(parts))


def test_reordered_rows_keep_their_lineage(table):
    shops = ", ".join(f"of_shop_{n} STRING" for n in range(12))
    table.create(f"id BIGINT, {shops}", 3)
    values = ", ".join(f"concat({n}, ' ', pmod(hash(id), 50))" for n in range(12))
    table.insert(f"id, {values}", range(2000), commits=2)
    rows = table.rows(*LINEAGE)

    table.commit(*COMPACT, "--effort", "smallest")

    (path,) = table.data_files()
    stored = parquet.read(on_disk(path))["of_shop_0"].to_pylist()
    # Each commit's rows may stay together, since their sequence number is a column too.
    assert len(list(groupby(stored))) <= 2 * 50
    assert table.rows(*LINEAGE) == rows
