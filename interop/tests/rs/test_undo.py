"""delta-rs reads what a restore and a repair leave, and goes on writing."""

import os

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

from harness import disk, log, rs
from harness.maintainer import FULL, REFUSED


def test_restore(maintainer, table):
    latest = log.latest(table)
    maintainer.rewrite(table, *FULL)
    if DeltaTable(table).metadata().configuration.get("delta.appendOnly") == "true":
        before = disk.digest(table)
        maintainer.run(table, "restore", "--version", "0", code=REFUSED)
        assert disk.digest(table) == before
        return
    for version in (latest // 2, 0, latest):
        rows = rs.rows(table, at=version)
        maintainer.run(table, "restore", "--version", str(version))
        assert rs.rows(table) == rows
        assert DeltaTable(table).history(1)[0]["operation"] == "RESTORE"
    maintainer.run(table, "check", "--deep")


def daily(path):
    """Returns a table with one id in each of four versions, made a day apart in January 2020."""
    for day in range(4):
        write_deltalake(path, pa.table({"id": [day]}), mode="append")
        os.utime(log.commit_path(path, day), (1577880000 + day * 86400,) * 2)
    return path


def test_a_time_names_the_same_version(maintainer, tmp_path):
    table, time = daily(tmp_path), "2020-01-03T00:00:00Z"
    theirs = DeltaTable(table)
    theirs.load_as_version(time)
    maintainer.run(table, "restore", "--timestamp", time)
    assert rs.ids(table) == [*range(theirs.version() + 1)] == [0, 1]


def test_repair(maintainer, tmp_path):
    table = daily(tmp_path)
    log.live_files(table)[1].unlink()
    maintainer.run(table, "check", code=1)
    maintainer.run(table, "check", "--repair", code=2)
    maintainer.run(table, "check", "--repair", "--yes")
    write_deltalake(table, pa.table({"id": [4]}), mode="append")
    assert rs.ids(table) == [0, 2, 3, 4]
