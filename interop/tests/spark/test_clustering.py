"""Spark and maintainer cluster the same tables in turn, and Spark reads our bloom filters."""

import duckdb

from harness import log, spark_read
from harness.spark import configured, forget
from harness.spark_table import SparkTable

KEYS = {"k": ("INT", "int(id * 7 % 10)")}


def providers(table):
    return {add["path"]: add.get("clusteringProvider") for add in log.live(table)}


def test_liquid_table_is_clustered_in_turn(spark, maintainer, tmp_path):
    t = SparkTable(spark, tmp_path / "table")
    t.create(KEYS, "CLUSTER BY (k, id)")
    t.append(files=3)
    rows = spark_read.rows(spark, t.path)

    maintainer.rewrite(t.path, "zorder")

    ours = providers(t.path)
    assert set(ours.values()) == {"maintainer"}
    forget(spark)
    assert spark_read.rows(spark, t.path) == rows

    t.append(files=2)
    spark.sql(f"OPTIMIZE {t.name}")
    both = providers(t.path)
    assert set(both.values()) == {"maintainer", "liquid"}
    assert ours.items() < both.items()
    liquid = both.keys() - ours.keys()

    t.append(files=2)
    rows = spark_read.rows(spark, t.path)
    assert len(rows) == t.next_id
    maintainer.rewrite(t.path, "zorder")
    assert {path for path, by in providers(t.path).items() if by != "maintainer"} == liquid

    maintainer.rewrite(t.path, "zorder", "--full")
    assert set(providers(t.path).values()) == {"maintainer"}
    forget(spark)
    assert spark_read.rows(spark, t.path) == rows
    assert spark_read.checksum_is_valid(spark, t.path)


def test_sparks_zorder_is_not_sorted_again(spark, maintainer, tmp_path):
    t = SparkTable(spark, tmp_path / "table")
    t.create(KEYS)
    t.append(files=2, rows_per_file=5000)
    # Several files, since a lone tiny one is merged with new rows whoever sorted it.
    with configured(spark, {"spark.databricks.delta.optimize.maxFileSize": "20000"}):
        spark.sql(f"OPTIMIZE {t.name} ZORDER BY (k, id)")
    version, theirs = log.latest(t.path), set(log.live_files(t.path))
    assert len(theirs) > 1

    maintainer.run(t.path, "zorder", "--by", "k,id")
    assert log.latest(t.path) == version

    t.append(files=2)
    new = set(log.live_files(t.path)) - theirs
    rows = spark_read.rows(spark, t.path)
    maintainer.rewrite(t.path, "zorder", "--by", "k,id")
    assert theirs < set(log.live_files(t.path))
    assert not new & set(log.live_files(t.path))
    forget(spark)
    assert spark_read.rows(spark, t.path) == rows

    maintainer.rewrite(t.path, "zorder", "--by", "id,note")
    assert not theirs & set(log.live_files(t.path))


def test_filters_on_bloom_filtered_columns(spark, maintainer, tmp_path):
    # The digests outgrow a dictionary, which Spark would ask instead of the bloom filter.
    t = SparkTable(spark, tmp_path / "table")
    t.create({"even": ("INT", "int(id * 2)"), "digest": ("STRING", "sha2(string(id), 512)")})
    t.append(files=2, rows_per_file=10_000)
    expected = {
        "id = 19999": [19999],
        "even = 2468": [1234],
        "even = 2469": [],
        "even IN (0, 1, 39998)": [0, 19999],
        "digest = sha2('0', 512)": [0],
        "digest = sha2('19999', 512)": [19999],
        "digest = sha2('absent', 512)": [],
    }

    maintainer.rewrite(t.path, "compact", "--bloom-filter", "id,even,digest")

    sql = "SELECT path_in_schema FROM parquet_metadata(?) WHERE bloom_filter_offset IS NOT NULL"
    with duckdb.connect() as db:
        found = db.execute(sql, [[str(path) for path in log.live_files(t.path)]]).fetchall()
    assert {row[0] for row in found} == {"id", "even", "digest"}
    forget(spark)
    assert spark_read.filtered(spark, t.path, list(expected)) == expected
