"""What single features promise beyond the same rows."""

import json
import re
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from harness import disk, log, parquet, rs, spark_read
from harness.maintainer import COMPACT, FULL, NO_RETENTION, PURGE, ZORDER
from harness.spark import delta_log, forget, load
from scenarios import spark_logs


@pytest.mark.parametrize(
    ("name", "feed"),
    [("spark-checksums", "false"), ("spark-combined", "false"), ("spark-change-feed", "true")],
)
def test_stream_sees_each_row_once(spark, maintainer, originals, tmp_path, name, feed):
    table, sink = originals(name).copy(tmp_path), tmp_path / "sink"
    existing = [json.loads(row)["id"] for row in originals(name).rows]
    first_new = table.next_id

    def drain():
        source = spark.readStream.format("delta").option("readChangeFeed", feed)
        writer = source.load(str(table.path)).select("id").writeStream.format("json")
        writer = writer.option("checkpointLocation", str(tmp_path / "offsets"))
        query = writer.trigger(availableNow=True).start(str(sink))
        assert query.awaitTermination(120)

    drain()
    # The rewrites mix rows that the stream has seen with rows that it has not.
    table.append()
    maintainer.rewrite(table.path, *COMPACT)
    maintainer.rewrite(table.path, *ZORDER)
    maintainer.checkpoint(table.path)
    forget(spark)
    table.append()
    drain()

    seen = [row.id for row in spark.read.schema("id LONG").json(str(sink)).collect()]
    assert sorted(seen) == sorted([*existing, *range(first_new, table.next_id)])


def test_symlink_manifests_name_the_live_files(spark, maintainer, originals, tmp_path):
    table = originals("spark-symlink-manifests").copy(tmp_path)
    folder = table.path / "_symlink_format_manifest"

    def listed():
        # Through Hadoop, which fails on a manifest that has kept the checksum of an older one.
        lines = spark.read.text(f"{folder}/*/manifest").collect()
        return sorted(Path(re.sub("^file:/+", "/", line.value)) for line in lines)

    # The copy's manifests still name the original's files.
    spark.sql(f"GENERATE symlink_format_manifest FOR TABLE {table.name}")
    assert listed() == sorted(log.live_files(table.path))
    for job in (COMPACT, ZORDER):
        maintainer.rewrite(table.path, *job)
        assert listed() == sorted(log.live_files(table.path))
    maintainer.vacuum(table.path)
    assert listed() == sorted(log.live_files(table.path))


def test_shallow_clone_moves_into_its_own_folder(spark, maintainer, originals, tmp_path):
    original = originals("spark-deletion-vectors")
    source, clone = original.copy(tmp_path), tmp_path / "clone"
    spark.sql(f"CREATE TABLE delta.`{clone}` SHALLOW CLONE {source.name}")
    assert all(path.is_relative_to(source.path) for path in log.live_files(clone))
    # Spark has checkpointed the clone's first version.
    spark.sql(f"ALTER TABLE delta.`{clone}` SET TBLPROPERTIES ('team' = 'data')")
    before = disk.digest(source.path)

    maintainer.checkpoint(clone)
    alone = disk.copy(clone, tmp_path / "alone")
    disk.keep_only_checkpoint(alone)
    assert original.read(alone) == original.rows

    maintainer.rewrite(clone, *COMPACT)
    # The source's files are now the clone's tombstones, and past retention.
    maintainer.run(clone, "vacuum", "--lite", *NO_RETENTION)
    maintainer.run(clone, "vacuum", *NO_RETENTION)

    forget(spark)
    assert disk.digest(source.path) == before
    assert set(log.live_files(clone)) == log.data_files(clone)
    assert original.read(clone) == original.rows


@pytest.mark.parametrize("name", ["spark-column-mapping-name", "spark-column-mapping-id"])
def test_purge_erases_dropped_columns(maintainer, originals, tmp_path, name):
    table = originals(name).copy(tmp_path).path

    def stored():
        return repr([parquet.read(path).to_pylist() for path in log.data_files(table)])

    assert "erase-me" in stored()
    maintainer.rewrite(table, *PURGE)
    maintainer.vacuum(table)
    assert "erase-me" not in stored()


@pytest.mark.parametrize("name", ["spark-iceberg-compat-v1", "spark-iceberg-compat-v2"])
@pytest.mark.parametrize("job", [FULL, ZORDER], ids=" ".join)
def test_files_stay_iceberg_compatible(maintainer, originals, tmp_path, name, job):
    table = originals(name).copy(tmp_path).path

    def stored():
        """Returns the rows in the files themselves, where partition values must be too."""
        rows = [row for path in log.live_files(table) for row in parquet.read(path).to_pylist()]
        return sorted(repr(sorted(row.items())) for row in rows)

    rows, field_ids = stored(), parquet.field_ids(log.live_files(table)[0])

    maintainer.rewrite(table, *job)

    assert stored() == rows
    for add in log.live(table):
        path = log.locate(table, add["path"])
        assert parquet.field_ids(path) == field_ids
        assert "INT96" not in {chunk.physical_type for chunk in parquet.chunks(path)}
        assert json.loads(add["stats"])["numRecords"] > 0


def test_compact_leaves_liquid_files_alone(spark, maintainer, originals, tmp_path):
    original = originals("spark-clustered")
    table = original.copy(tmp_path)
    # A liquid file with deleted rows may be purged, so Spark rewrites that one first.
    spark.sql(f"OPTIMIZE {table.name}")
    assert not any(add.get("deletionVector") for add in log.live(table.path))
    table.append(files=2)

    def liquid():
        adds = log.live(table.path)
        return {add["path"] for add in adds if add.get("clusteringProvider") == "liquid"}

    before = liquid()
    assert before
    maintainer.rewrite(table.path, *COMPACT)
    assert liquid() == before

    maintainer.checkpoint(table.path)
    disk.keep_only_checkpoint(table.path)
    forget(spark)
    assert spark.sql(f"DESCRIBE DETAIL {table.name}").first().clusteringColumns == ["k", "id"]


def test_checkpoint_keeps_transactions_and_domains(spark, maintainer, originals, tmp_path):
    table = originals("spark-commit-timestamps").copy(tmp_path)
    maintainer.rewrite(table.path, *COMPACT)
    maintainer.checkpoint(table.path)
    disk.keep_only_checkpoint(table.path)
    version = log.latest(table.path)

    domains = delta_log(spark, table.path).unsafeVolatileSnapshot().domainMetadata()
    assert domains.size() == 1
    assert domains.head().domain() == spark_logs.DOMAIN
    assert domains.head().configuration() == spark_logs.DOMAIN_VALUE
    spark_logs.append_once(table)
    assert log.latest(table.path) == version


def test_commit_timestamps_rule_over_file_times(spark, maintainer, originals, tmp_path):
    table = originals("spark-combined").copy(tmp_path)
    maintainer.rewrite(table.path, *COMPACT)
    maintainer.checkpoint(table.path)
    versions = log.versions(table.path)
    times = [log.actions(table.path, v, "commitInfo")[0]["inCommitTimestamp"] for v in versions]
    assert times == sorted(set(times))

    disk.age_log(table.path)
    maintainer.run(table.path, "clean-log", "--retain", "24h", "--allow-short-retention")

    assert log.versions(table.path) == versions
    history = spark.sql(f"DESCRIBE HISTORY {table.name}").selectExpr("unix_millis(timestamp)")
    assert sorted(row[0] for row in history.collect()) == times


@pytest.mark.parametrize("name", ["spark-v2-checkpoint-json", "spark-v2-checkpoint-parquet"])
def test_clean_log_removes_old_sidecars(maintainer, originals, tmp_path, name):
    original = originals(name)
    table = original.copy(tmp_path).path
    theirs = list(log.log_dir(table).glob("_sidecars/*.parquet"))
    maintainer.checkpoint(table)
    disk.age_log(table)

    maintainer.run(table, "clean-log", *NO_RETENTION)

    assert not any(path.exists() for path in theirs)
    assert original.read(table) == original.rows


def test_reused_sidecars_are_read_and_kept(spark, maintainer, originals, tmp_path):
    table = originals("spark-v2-checkpoint-json").copy(tmp_path)
    short = [f"'delta.{kind}RetentionDuration' = '1 day'" for kind in ("log", "deletedFile")]
    table.alter(f"SET TBLPROPERTIES ({', '.join(short)})")
    maintainer.checkpoint(table.path)
    first = log.latest(table.path)
    reused = set(log.log_dir(table.path).glob(f"_sidecars/{first:020}.*"))
    table.append()
    rows, ids = spark_read.rows(spark, table.path), rs.ids(table.path)
    maintainer.checkpoint(table.path)
    second = log.latest(table.path)
    named = pq.read_table(log.checkpoints(table.path, second)[0])["sidecar"].drop_null().to_pylist()
    assert set() < {path.name for path in reused} < {sidecar["path"] for sidecar in named}

    # Spark cleans the log after a checkpoint of its own, which it makes from ours.
    disk.age_log(table.path)
    for path in log.log_dir(table.path).glob(f"{second:020}.*"):
        path.touch()
    forget(spark)
    table.alter("SET TBLPROPERTIES ('note' = 'cleaned')")
    table.checkpoint()

    assert not log.checkpoints(table.path, first)
    assert all(path.exists() for path in reused)
    forget(spark)
    assert spark_read.rows(spark, table.path) == rows
    assert spark_read.rows(spark, table.path, versionAsOf=second) == rows
    assert rs.read(table.path, at=second)["id"].to_pylist() == ids


def test_vacuum_keeps_live_deletion_vectors(maintainer, originals, tmp_path):
    original = originals("spark-combined")
    table = original.copy(tmp_path).path
    vectors = len(list(table.rglob("deletion_vector_*.bin")))

    maintainer.vacuum(table)

    assert 0 < len(list(table.rglob("deletion_vector_*.bin"))) < vectors
    assert original.read(table) == original.rows


def test_spark_skips_files_after_zorder(spark, maintainer, tmp_path):
    table = tmp_path / "table"
    points = spark.range(0, 200_000, 1, 4).selectExpr("id", "hash(id) x", "xxhash64(id) y")
    points.write.format("delta").save(str(table))
    filters = ["x > 2000000000", "y < -9000000000000000000"]
    expected = spark_read.matches(spark, table, filters)

    maintainer.rewrite(table, "zorder", "--by", "x,y", "--target-size", "200KiB")

    forget(spark)
    assert spark_read.filtered(spark, table, filters) == expected
    for where in filters:
        assert 0 < len(load(spark, table).where(where).inputFiles()) < len(log.live(table)) * 0.7
