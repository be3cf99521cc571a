"""delta-rs and DuckDB find the same rows after each job, and delta-rs goes on writing."""

import json
import string

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from harness import disk, duck, log, rs
from harness.maintainer import COMPACT, FULL, NO_RETENTION, PURGE, ZORDER
from scenarios import rs as scenarios


@pytest.fixture
def policy(tmp_path):
    """Makes a compaction and a checkpoint due on a small table that was changed a moment ago."""
    defaults = {"writer_quiet": "0s", "compact": {"min_files": 2}, "checkpoint": {"every": 1}}
    path = tmp_path / "policy.json"
    path.write_text(json.dumps({"version": 1, "defaults": defaults}))
    return str(path)


@pytest.mark.parametrize("job", [COMPACT, FULL, ZORDER], ids=" ".join)
def test_rewrite_keeps_rows(maintainer, table, job):
    version, rows, files = log.latest(table), rs.rows(table), log.live_files(table)
    partitions = {json.dumps(add["partitionValues"], sort_keys=True) for add in log.live(table)}

    maintainer.rewrite(table, *job)

    assert len(log.live_files(table)) == len(partitions)
    assert rs.rows(table) == rows
    assert rs.rows(table, at=version) == rows
    assert duck.differing_ids(files, log.live_files(table)) == []
    assert DeltaTable(table).history(1)[0]["operation"] == "OPTIMIZE"


def test_idle_jobs_commit_nothing(maintainer, table):
    maintainer.rewrite(table, *ZORDER)
    before = disk.digest(table)
    for job in (ZORDER, COMPACT, PURGE):
        maintainer.run(table, *job)
    assert disk.digest(table) == before


def test_plan_and_dry_run_write_nothing(maintainer, table, policy):
    before = disk.digest(table)
    maintainer.run(table, "plan", "--config", policy)
    for job in (("run", "--config", policy), FULL, ZORDER, ("checkpoint",)):
        maintainer.run(table, *job, "--dry-run")
    for job in ("vacuum", "clean-log"):
        maintainer.run(table, job, *NO_RETENTION, "--dry-run")
    assert disk.digest(table) == before


def test_run_compacts_and_checkpoints(maintainer, table, policy):
    rows = rs.rows(table)
    maintainer.rewrite(table, "run", "--config", policy)
    assert log.checkpoints(table, log.latest(table))
    assert rs.rows(table) == rows


@pytest.mark.parametrize("compacted", [False, True], ids=["their files", "our files"])
def test_checkpoint_is_enough(maintainer, table, compacted):
    rows, before = rs.rows(table), DeltaTable(table)
    if compacted:
        maintainer.rewrite(table, *COMPACT)

    maintainer.checkpoint(table)
    disk.keep_only_checkpoint(table)

    after = DeltaTable(table)
    assert rs.rows(table) == rows
    assert after.protocol() == before.protocol()
    assert after.metadata().id == before.metadata().id
    assert after.metadata().configuration == before.metadata().configuration


def test_checkpoint_keeps_transactions_and_tombstones(maintainer, tmp_path):
    scenarios.checkpoint(tmp_path)
    maintainer.rewrite(tmp_path, *COMPACT)
    dead = log.data_files(tmp_path) - set(log.live_files(tmp_path))

    maintainer.checkpoint(tmp_path)
    disk.keep_only_checkpoint(tmp_path)

    after = DeltaTable(tmp_path)
    assert after.transaction_version(scenarios.APP_ID) == scenarios.APP_VERSION
    # Unless it is full, this vacuum knows only the files that tombstones name.
    tombstones = after.vacuum(0, dry_run=True, enforce_retention_duration=False)
    assert {tmp_path / name for name in tombstones} == dead


def test_change_feed_shows_no_rewrite(maintainer, tmp_path):
    def feed():
        changes = pa.table(DeltaTable(tmp_path).load_cdf(starting_version=0).read_all())
        return sorted(map(repr, changes.to_pylist()))

    scenarios.change_feed(tmp_path)
    before = feed()
    assert any("update_postimage" in change for change in before)
    maintainer.rewrite(tmp_path, *COMPACT)
    maintainer.rewrite(tmp_path, *ZORDER)
    assert feed() == before


def test_delta_rs_goes_on_after_everything(maintainer, scenario, table):
    rows, ids = rs.rows(table), rs.ids(table)
    for job in (COMPACT, FULL, ZORDER):
        maintainer.rewrite(table, *job)
    maintainer.checkpoint(table)
    maintainer.vacuum(table)
    disk.age_log(table)
    version = log.latest(table)
    maintainer.run(table, "clean-log", *NO_RETENTION)
    assert log.versions(table) == [version]
    assert rs.rows(table) == rows

    write_deltalake(table, scenario.rows(range(100, 104)), mode="append")
    assert rs.rows(table)[:-4] == rows
    DeltaTable(table).alter.set_table_properties({"delta.appendOnly": "false"})
    DeltaTable(table).delete("id = 0")
    DeltaTable(table).optimize.compact()
    DeltaTable(table).create_checkpoint()

    assert rs.ids(table) == [*ids[1:], *range(100, 104)]
    # delta-rs's own rewrites escape a binary partition value a second time.
    if "bin" not in DeltaTable(table).metadata().partition_columns:
        assert rs.rows(table)[:-4] == rows[1:]


def test_delta_rs_can_remove_our_files_whatever_their_folder(maintainer, tmp_path):
    parts = [f"a{c}z" for c in string.punctuation + " é日"]
    for first in (0, 100):
        ids = range(first, first + len(parts))
        rows = pa.table({"id": ids, "part": parts})
        write_deltalake(tmp_path, rows, partition_by="part", mode="append")
    maintainer.rewrite(tmp_path, *COMPACT)

    DeltaTable(tmp_path).delete("id < 100")
    assert rs.ids(tmp_path) == list(ids)
