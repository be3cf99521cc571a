"""Spark judges the rows and the change feed after expire, undo and erase."""

import json
import time

import pytest
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from harness import log, spark_read, traces
from harness.spark import configured, delta_log, forget, jvm
from harness.spark_table import SparkTable

TRACKED = {"delta.enableChangeDataFeed": "true", "delta.enableRowTracking": "true"}
VECTORS = {"delta.enableDeletionVectors": "true"}


def ids(rows):
    return sorted(json.loads(row)["id"] for row in rows)


def changes(table, since):
    feed = map(json.loads, spark_read.change_feed(table.spark, table.path, since))
    return sorted((change["id"], change["_change_type"]) for change in feed)


@pytest.mark.parametrize("vectors", [{}, VECTORS], ids=["split", "vectors"])
def test_expire(spark, maintainer, tmp_path, vectors):
    # Row 12 is the first that is less than 90 days old, by half an hour.
    start = int(time.time()) - 90 * 86400 - 12 * 3600 + 1800
    at = f"IF(id = 9, NULL, timestamp_seconds({start} + 3600 * id))"
    table = SparkTable(spark, tmp_path / "t")
    table.create(
        {"event": ("STRUCT<at: TIMESTAMP>", f"named_struct('at', {at})")},
        properties=TRACKED | vectors | {"delta.columnMapping.mode": "name"},
    )
    with configured(spark, {"spark.sql.session.timeZone": "America/Los_Angeles"}):
        table.append(files=4)
    spark.sql(f"DELETE FROM {table.name} WHERE id IN (10, 14)")
    before = spark_read.rows(spark, table.path, row_ids=True)
    version = log.latest(table.path) + 1

    maintainer.run(table.path, "expire", "--column", "event.at", "--after", "90d")
    forget(spark)

    expired = [*range(9), 11]
    kept = [row for row in before if json.loads(row)["id"] not in expired]
    assert spark_read.rows(spark, table.path, row_ids=True) == kept
    assert changes(table, version) == [(id_, "delete") for id_ in expired]
    table.append()
    assert spark_read.checksum_is_valid(spark, table.path)


def test_expire_by_a_partition_that_is_a_number(spark, maintainer, tmp_path):
    day = "CAST(date_format(current_date() - IF(id < 3, 200, 0), 'yyyyMMdd') AS INT)"
    table = SparkTable(spark, tmp_path / "t")
    table.create({"day": ("INT", f"IF(id = 0, NULL, {day})")}, "PARTITIONED BY (day)", TRACKED)
    table.append()

    maintainer.run(table.path, "expire", "--column=day", "--format=yyyyMMdd", "--after=90d")
    forget(spark)

    assert ids(spark_read.rows(spark, table.path)) == [0, *range(3, 8)]
    assert changes(table, 2) == [(1, "delete"), (2, "delete")]


def test_undo(spark, maintainer, tmp_path):
    table = SparkTable(spark, tmp_path / "t")
    table.create(properties=TRACKED | VECTORS)
    table.append(files=3)
    unsorted = set(log.live_files(table.path))
    maintainer.rewrite(table.path, "zorder", "--by", "id")
    forget(spark)
    table.append()
    before = spark_read.rows(spark, table.path, row_ids=True)

    maintainer.rewrite(table.path, "undo")
    forget(spark)

    assert unsorted < set(log.live_files(table.path))
    assert spark_read.rows(spark, table.path, row_ids=True) == before
    assert changes(table, 2) == [(id_, "insert") for id_ in range(24, 32)]
    table.append()
    assert spark_read.checksum_is_valid(spark, table.path)


def test_erase(spark, maintainer, tmp_path):
    secret = "zoe@example.com"
    table = SparkTable(spark, tmp_path / "t")
    table.create(
        {
            "email": ("STRING", f"IF(id = 3, '{secret}', 'other')"),
            "owner": ("STRING", f"IF(id = 5, '{secret}', 'other')"),
            "dropped": ("STRING", f"'{secret}'"),
        },
        "PARTITIONED BY (owner)",
        TRACKED
        | VECTORS
        | {
            "delta.columnMapping.mode": "name",
            "delta.checkpointPolicy": "v2",
            "delta.enableInCommitTimestamps": "true",
        },
    )
    table.append()
    spark.sql(f"UPDATE {table.name} SET note = 'updated' WHERE id = 3")
    table.alter("DROP COLUMN dropped")
    del table.columns["dropped"]
    spark.sql(f"DELETE FROM {table.name} WHERE '{secret}' IN (email, owner)")
    table.checkpoint()
    before = spark_read.rows(spark, table.path, row_ids=True)
    assert len(traces.holding(table.path, secret)) > 8
    slow_writer = delta_log(spark, table.path).startTransaction()

    maintainer.run(table.path, "erase", "--yes")

    assert traces.holding(table.path, secret) == []
    # Its version has been erased, so it must fail. A commit that succeeded would never be read.
    with pytest.raises((Py4JJavaError, PySparkException), match="historyWasErased"):
        commit_nothing(spark, slow_writer)
    assert spark_read.rows(spark, table.path, row_ids=True) == before
    version = log.latest(table.path)
    assert spark.sql(f"DESCRIBE HISTORY {table.name}").first().operation == "ERASE"
    with pytest.raises((Py4JJavaError, PySparkException)):
        spark_read.change_feed(spark, table.path, version - 1)
    table.append()
    assert changes(table, version) == [(id_, "insert") for id_ in range(8, 16)]
    spark.sql(f"VACUUM {table.name}")
    assert spark_read.checksum_is_valid(spark, table.path)


def commit_nothing(spark, transaction):
    java = jvm(spark)
    operations = getattr(java.org.apache.spark.sql.delta, "DeltaOperations$ManualUpdate$")
    transaction.commit(java.PythonUtils.toSeq([]), getattr(operations, "MODULE$"))
