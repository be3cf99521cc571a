"""A restore leaves what Spark's own would, and Spark goes on from there."""

import json
from dataclasses import replace

from harness import disk, log, spark_read
from harness.spark import forget
from harness.spark_table import SparkTable


def restore(maintainer, table, version):
    maintainer.run(table.path, "restore", "--version", str(version))
    forget(table.spark)


def test_no_id_is_given_twice(spark, maintainer, tmp_path):
    table = SparkTable(spark, tmp_path / "t")
    table.create(
        {"serial": ("BIGINT GENERATED ALWAYS AS IDENTITY", None)},
        properties={"delta.columnMapping.mode": "name", "delta.enableRowTracking": "true"},
    )
    table.append()
    table.alter("ADD COLUMN dropped STRING")
    table.append()
    before = [json.loads(row) for row in spark_read.rows(spark, table.path, row_ids=True)]

    restore(maintainer, table, 1)
    table.alter("ADD COLUMN added STRING")
    table.append()

    after = [json.loads(row) for row in spark_read.rows(spark, table.path, row_ids=True)]
    assert sorted(row["id"] for row in after) == [*range(8), *range(16, 24)]
    for name in ("serial", "row_id"):
        assert min(row[name] for row in after if row["id"] >= 16) > max(row[name] for row in before)
    metadata = log.actions(table.path, log.latest(table.path) - 1, "metaData")[0]
    assert metadata["configuration"]["delta.columnMapping.maxColumnId"] == "5"


def test_to_before_the_features(spark, maintainer, tmp_path):
    ours = SparkTable(spark, tmp_path / "t")
    ours.create(properties={"delta.enableChangeDataFeed": "true"})
    ours.append(files=2)
    ours.alter("""SET TBLPROPERTIES ('delta.enableDeletionVectors' = 'true',
        'delta.enableRowTracking' = 'true', 'delta.enableInCommitTimestamps' = 'true')""")
    ours.alter("CLUSTER BY (id)")
    ours.change()
    theirs = replace(ours, path=disk.copy(ours.path, tmp_path / "theirs"))
    version = log.latest(ours.path) + 1

    restore(maintainer, ours, 1)
    spark.sql(f"RESTORE TABLE {theirs.name} TO VERSION AS OF 1")

    def outcome(table):
        detail = spark.sql(f"DESCRIBE DETAIL {table.name}").first()
        commit = spark.sql(f"DESCRIBE HISTORY {table.name} LIMIT 1").first()
        changes = map(json.loads, spark_read.change_feed(spark, table.path, since=version))
        return (
            spark_read.rows(spark, table.path),
            (sorted(detail.tableFeatures), detail.clusteringColumns),
            (commit.operation, commit.operationParameters["version"], commit.operationMetrics),
            sorted((change["id"], change["_change_type"]) for change in changes),
        )

    assert outcome(ours) == outcome(theirs)
    ours.append()
    assert spark_read.checksum_is_valid(spark, ours.path)


def test_a_dropped_feature_comes_back(spark, maintainer, tmp_path):
    table = SparkTable(spark, tmp_path / "t")
    table.create(properties={"delta.enableDeletionVectors": "true"})
    table.append()
    spark.sql(f"DELETE FROM {table.name} WHERE id = 3")
    rows = spark_read.rows(spark, table.path)
    table.alter("DROP FEATURE deletionVectors")
    table.append()

    restore(maintainer, table, 2)

    assert {"deletionVectors", "checkpointProtection"} <= log.features(table.path)
    assert spark_read.rows(spark, table.path) == rows
