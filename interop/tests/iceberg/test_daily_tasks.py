"""Spark judges the rows and the changes after expire, undo and erase."""

import time

import pytest
from pyiceberg.avro.file import AvroFile
from pyiceberg.io.pyarrow import PyArrowFileIO

from harness import traces
from harness.iceberg.table import LINEAGE
from scenarios.iceberg import MERGE_ON_READ


def changes(table, after):
    options = f"options => map('start-snapshot-id', '{after}')"
    table.call("create_changelog_view", "changelog_view => 'changes'", options)
    return sorted(map(tuple, table.sql("SELECT id, _change_type FROM changes")))


def fill(table, version, partitions, more):
    """Row 60 is the first that is less than 90 days old, by half an hour."""
    start = int(time.time()) - 90 * 86400 - 60 * 3600 + 1800
    table.create("id bigint, at timestamp", version, partitions, more)
    at = f"IF(id = 9, NULL, timestamp_seconds({start} + 3600 * id))"
    table.insert(f"id, {at}", range(130), commits=2)


def test_expire_by_splitting_files(table):
    # Without metrics, only the partitions tell the files that go whole.
    fill(table, 2, "days(at)", "'write.metadata.metrics.default' = 'none'")
    before = table.snapshot_id()

    table.run("expire", "--column", "at", "--after", "90d")

    assert sorted(table.column("SELECT id FROM $t")) == [9, *range(60, 130)]
    assert changes(table, before) == [(id_, "DELETE") for id_ in range(60) if id_ != 9]
    table.check_totals()


@pytest.mark.parametrize("version", [2, 3])
def test_expire_beside_earlier_deletes(table, pyiceberg, version):
    fill(table, version, "bucket(2, id)", MERGE_ON_READ)
    table.sql("DELETE FROM $t WHERE id IN (5, 70)")
    lineage = LINEAGE if version == 3 else ()
    columns = ", ".join(["*", *lineage])
    kept = table.column(f"SELECT CAST(struct({columns}) AS STRING) FROM $t WHERE id = 9 OR id > 59")
    files = table.data_files()

    table.run("expire", "--column", "at", "--after", "90d")

    assert table.rows(*lineage) == sorted(kept)
    assert (table.data_files() <= files) == (version == 3)
    assert pyiceberg.load_table(table.name).scan().to_arrow().num_rows == len(kept)
    table.check_totals()
    table.sql("DELETE FROM $t WHERE id = 71")
    assert len(table.rows()) == len(kept) - 1


def test_undo_outlasts_an_expiry_by_the_java_library(table):
    table.create("id bigint, note string", 3)
    table.insert("id, 'old'", range(30), commits=3)
    table.commit("zorder", "--by", "id")
    sorted_at = table.snapshot_id()
    table.insert("id, 'new'", range(30, 32))
    before = table.rows(*LINEAGE)

    table.commit("undo")

    assert table.rows(*LINEAGE) == before
    assert changes(table, sorted_at) == [(30, "INSERT"), (31, "INSERT")]
    table.check_totals()
    table.insert("id, 'last'", range(32, 33))
    assert len(set(table.column("SELECT _row_id FROM $t"))) == 33
    # This deletes every file that the sort removed, even if a later snapshot has it.
    table.java().expireSnapshots().expireOlderThan(int(time.time() * 1000)).commit()
    assert set(before) < set(table.rows(*LINEAGE))


def read_avro(path):
    with AvroFile(PyArrowFileIO().new_input(str(path))) as records:
        return str(list(records))


def test_erase(table):
    secret = "zoe"
    more = MERGE_ON_READ + ", 'write.summary.partition-limit' = '10'"
    table.create("id bigint, name string, owner string, dropped string", 2, "owner", more)
    values = f"id, IF(id = 3, '{secret}', 'other'), IF(id = 5, '{secret}', 'other'), '{secret}'"
    table.insert(values, range(10), commits=2)
    table.call("compute_partition_stats")
    table.sql("ALTER TABLE $t DROP COLUMN dropped")
    table.sql(f"DELETE FROM $t WHERE '{secret}' IN (name, owner)")
    before = table.rows()
    assert len(traces.holding(table.folder(), secret, read_avro)) > 8

    table.run("erase", "--yes")

    assert traces.holding(table.folder(), secret, read_avro) == []
    assert table.rows() == before
    table.insert("id, 'new', 'other'", range(10, 11))
    table.call("expire_snapshots")
    table.call("remove_orphan_files")
    table.run("check", "--deep")
