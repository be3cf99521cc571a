"""Every engine reads what each effort writes."""

import pytest
from deltalake import write_deltalake

from harness import disk, duck, log, parquet, rs
from scenarios import efforts

# The magic number, a size in four bytes and a window of 128 KiB.
OUR_FRAME = bytes.fromhex("28b52ffd8038")
VECTORIZED = "spark.sql.parquet.enableVectorizedReader"


def digest(spark, table, version):
    rows = spark.read.format("delta").option("versionAsOf", version).load(str(table))
    return rows.selectExpr("count(*)", "bit_xor(xxhash64(*))").collect()


def rewrite_and_compare(spark, maintainer, table, *flags):
    rows, before = rs.read(table), log.live_files(table)
    maintainer.rewrite(table, "compact", *flags)
    (after,) = log.live_files(table)
    assert rs.read(table).equals(rows)
    assert parquet.read(after).sort_by("id").cast(rows.schema).equals(rows)
    assert duck.differing_ids(before, [after]) == []
    assert digest(spark, table, 2) == digest(spark, table, 1)
    return after


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("efforts")
    for number in range(2):
        write_deltalake(path, efforts.part(number), mode="append")
    return path


@pytest.mark.parametrize("effort", efforts.EFFORTS)
def test_zstd(spark, maintainer, original, tmp_path, effort):
    table = disk.copy(original, tmp_path)
    flags = ["--compression", "zstd", "--effort", effort]
    after = rewrite_and_compare(spark, maintainer, table, *flags)

    assert after.read_bytes().count(OUR_FRAME) >= 5
    newer = parquet.encodings([after]) - {"PLAIN", "RLE", "RLE_DICTIONARY"}
    assert newer == (efforts.DELTA_ENCODINGS if effort == "smallest" else set())
    # Without vectors, Spark reads through parquet-java's own decoders.
    want = digest(spark, table, 2)
    spark.conf.set(VECTORIZED, "false")
    try:
        assert digest(spark, table, 2) == want
    finally:
        spark.conf.unset(VECTORIZED)


def test_snappy(spark, maintainer, original, tmp_path):
    table = disk.copy(original, tmp_path)
    after = rewrite_and_compare(spark, maintainer, table, "--effort", "smallest")
    assert duck.codecs([after]) == {"SNAPPY"}


def test_reordered_rows(spark, maintainer, tmp_path):
    for number in range(2):
        write_deltalake(tmp_path, efforts.repetitive(number), mode="append")
    after = rewrite_and_compare(spark, maintainer, tmp_path, "--effort", "smallest")

    shops = parquet.read(after)["of_shop_0"].to_pylist()
    assert shops == sorted(shops)
