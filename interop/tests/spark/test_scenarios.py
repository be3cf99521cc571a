"""Every scenario through every job, with Spark as the judge.

Each test works on a copy at a new path, of which Spark has no cached snapshot.
"""

import json
from dataclasses import replace

import pytest

from harness import disk, log, spark_read
from harness.maintainer import COMPACT, FULL, NO_RETENTION, PURGE, ZORDER
from harness.spark import forget
from scenarios.spark import SCENARIOS


@pytest.fixture(scope="module", params=SCENARIOS, ids=lambda scenario: scenario.name)
def scenario(request, spark):
    yield request.param
    forget(spark)


@pytest.fixture(scope="module")
def original(scenario, originals):
    return originals(scenario.name)


@pytest.fixture
def table(original, tmp_path):
    return original.copy(tmp_path).path


@pytest.fixture(scope="module")
def maintained(maintainer, scenario, original, tmp_path_factory):
    """A copy after each job that deletes nothing, one on top of the other."""
    copy = original.copy(tmp_path_factory.mktemp("maintained"))
    maintainer.rewrite(copy.path, *COMPACT)
    before = set(log.live_files(copy.path))
    maintainer.rewrite(copy.path, *FULL)
    assert not before & set(log.live_files(copy.path))
    if not scenario.clustered:
        maintainer.rewrite(copy.path, *ZORDER)
    maintainer.run(copy.path, *PURGE)
    maintainer.checkpoint(copy.path)
    return copy


def assert_unchanged(spark, original, table):
    assert original.read(table) == original.rows
    assert spark_read.checksum_is_valid(spark, table)


def test_compact(spark, maintainer, original, table):
    before = len(log.live(table))
    maintainer.rewrite(table, *COMPACT)
    assert len(log.live(table)) < before
    assert_unchanged(spark, original, table)
    assert spark_read.filtered(spark, table, original.filters) == original.matches


def test_zorder(spark, maintainer, scenario, original, table):
    if scenario.clustered:
        before = disk.digest(table)
        # Columns other than the table's own keys are a usage error.
        maintainer.run(table, *ZORDER, code=2)
        assert disk.digest(table) == before
        maintainer.rewrite(table, "zorder")
    else:
        maintainer.rewrite(table, *ZORDER)
    assert_unchanged(spark, original, table)


def test_purge(spark, maintainer, scenario, original, table):
    if scenario.purgeable:
        maintainer.rewrite(table, *PURGE)
        assert not any(add.get("deletionVector") for add in log.live(table))
        assert_unchanged(spark, original, table)
    else:
        before = disk.digest(table)
        maintainer.run(table, *PURGE)
        assert disk.digest(table) == before


def test_checkpoint_of_their_files_is_enough(maintainer, original, table):
    maintainer.checkpoint(table)
    disk.keep_only_checkpoint(table)
    assert original.read(table) == original.rows


def test_checkpoint_of_our_files_is_enough(spark, original, maintained, tmp_path):
    table = disk.copy(maintained.path, tmp_path)
    disk.keep_only_checkpoint(table)
    assert original.read(table) == original.rows
    assert spark_read.filtered(spark, table, original.filters) == original.matches


def test_history(spark, scenario, original, maintained):
    history = spark.sql(f"DESCRIBE HISTORY {maintained.name}").collect()
    ours = [commit for commit in history if commit.version > original.version]
    assert len(ours) == log.latest(maintained.path) - original.version
    for commit in ours:
        assert commit.operation == "OPTIMIZE"
        for metric, kind in (("numAddedFiles", "add"), ("numRemovedFiles", "remove")):
            logged = log.actions(maintained.path, commit.version, kind)
            assert int(commit.operationMetrics[metric]) == len(logged)

    assert original.read(maintained.path, versionAsOf=original.version) == original.rows
    if scenario.change_feed:
        feed = spark_read.change_feed(spark, original.table.path)
        assert any("update_postimage" in change for change in feed)
        assert spark_read.change_feed(spark, maintained.path) == feed


def test_restore(spark, maintainer, original, maintained, tmp_path):
    table, version = disk.copy(maintained.path, tmp_path), original.version * 2 // 3
    maintainer.run(table, "check", "--deep")
    maintainer.run(table, "restore", "--version", str(version), "--allow-short-retention")
    assert original.read(table) == original.read(original.table.path, versionAsOf=version)
    assert spark_read.checksum_is_valid(spark, table)


def test_spark_goes_on_after_vacuum(spark, maintainer, scenario, original, maintained, tmp_path):
    copy = replace(maintained, path=disk.copy(maintained.path, tmp_path))
    table, version = copy.path, log.latest(copy.path)
    maintainer.vacuum(table)
    assert not list(table.rglob("deletion_vector_*.bin"))
    disk.age_log(table)
    maintainer.run(table, "clean-log", *NO_RETENTION)
    # In-commit timestamps cannot be backdated, so those commits may rightly count as today's.
    if "inCommitTimestamp" not in scenario.features:
        assert log.versions(table) == [version]

    new = copy.merge(update=3, delete=5)

    def by_id(rows):
        return {json.loads(row)["id"]: row for row in rows}

    rows = original.read(table)
    before, after = by_id(original.rows), by_id(rows)
    assert len(rows) == len(after)
    assert set(after) == set(before) - {5} | {new}
    assert [i for i in after if after[i] != before.get(i) and i != new] == [3]
    assert json.loads(after[3])["note"] == "merged"
    if scenario.row_ids:
        assert len({json.loads(row)["row_id"] for row in rows}) == len(rows)
        assert json.loads(after[3])["row_id"] == json.loads(before[3])["row_id"]
    # Spark derives this checksum from ours, so a wrong count of ours would live on in it.
    assert spark_read.checksum_is_valid(spark, table)
