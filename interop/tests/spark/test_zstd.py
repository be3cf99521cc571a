"""Every engine reads the zstd frames that hold Huffman-coded literals alone."""

import random

import pyarrow as pa
from deltalake import write_deltalake

from harness import duck, log, parquet, rs

# The magic number, a size in four bytes and a window of 128 KiB.
OUR_FRAME = bytes.fromhex("28b52ffd8038")
ROWS = 60_000


def test_pages_without_matches(spark, maintainer, tmp_path):
    chance = random.Random(1)
    for first in (0, ROWS):
        columns = {
            "id": range(first, first + ROWS),
            "token": [chance.randbytes(40).hex() for _ in range(ROWS)],
            "noise": [chance.getrandbits(63) for _ in range(ROWS)],
            "label": [f"label {int(200 * chance.random() ** 3)}" for _ in range(ROWS)],
        }
        write_deltalake(tmp_path, pa.table(columns), mode="append")
    rows, before = rs.read(tmp_path), log.live_files(tmp_path)

    maintainer.rewrite(tmp_path, "compact", "--compression", "zstd")

    (after,) = log.live_files(tmp_path)
    assert after.read_bytes().count(OUR_FRAME) >= 10
    assert rs.read(tmp_path).equals(rows)
    assert parquet.read(after).sort_by("id").to_pydict() == rows.to_pydict()
    assert duck.differing_ids(before, [after]) == []
    read = spark.read.format("delta")
    earlier, later = (read.option("versionAsOf", v).load(str(tmp_path)) for v in (1, 2))
    digest = ["count(*)", "bit_xor(xxhash64(*))"]
    assert later.selectExpr(*digest).collect() == earlier.selectExpr(*digest).collect()
