"""Spark changes a table while a job is at work on it.

On disk Spark can overwrite a commit, so one side is always held while the other commits.
"""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pyarrow as pa
import pytest
from deltalake import DeltaTable
from pyspark.sql.functions import udf

from harness import log, rs, spark_read
from harness.gate import held_at_commit
from harness.maintainer import COMPACT
from harness.servers import HOST
from harness.spark import forget, load
from harness.spark_table import SparkTable

PATIENCE = 120


@contextmanager
def held_in_source(spark, statement):
    """Runs the block while a statement, having taken its snapshot, waits in the function hold."""
    with ThreadPoolExecutor() as threads, socket.create_server((HOST, 0)) as gate:
        address = gate.getsockname()

        def hold(value):
            with socket.create_connection(address, PATIENCE) as connection:
                connection.recv(1)
            return value

        # Spark stores a source that is not deterministic, and so calls this only once.
        spark.udf.register("hold", udf(hold, "long", useArrow=False).asNondeterministic())
        running = threads.submit(spark.sql, statement)
        gate.settimeout(PATIENCE)
        with gate.accept()[0]:
            yield
        gate.close()
        running.result()


@pytest.mark.parametrize(
    ("kind", "value", "hot", "logged", "rounds"),
    [
        ("STRING", "concat('p ', id % 3)", "'p 0'", "p 0", 2),
        ("DATE", "date_add('2024-03-01', int(id % 3))", "DATE '2024-03-01'", "2024-03-01", 1),
        ("INT", "int(id % 3)", "0", "0", 1),
    ],
    ids=["string", "date", "integer"],
)
def test_passes_fail_no_merge(spark, maintainer, tmp_path, kind, value, hot, logged, rounds):
    table = SparkTable(spark, tmp_path / "table")
    table.create({"part": (kind, value)}, "PARTITIONED BY (part)")

    def merge(source_id):
        return f"""
            MERGE INTO {table.name} t USING (SELECT {source_id} AS id FROM range(0, 1, 1, 1)) s
            ON t.part = {hot} AND t.id = s.id WHEN MATCHED THEN UPDATE SET note = 'merged'
        """

    def files(in_hot):
        adds = log.live(table.path)
        return {a["path"] for a in adds if (a["partitionValues"]["part"] == logged) == in_hot}

    merged = [0]
    for n in range(rounds):
        table.append(files=5, rows_per_file=6)
        if n == 0:
            spark.sql(merge("0L"))  # a pass learns of a writer from its last commit
        version, busy = log.latest(table.path), files(in_hot=True)
        assert len(busy) >= 5
        merged.append(table.next_id - 3)

        with held_in_source(spark, merge(f"hold(id + {merged[-1]})")):
            maintainer.run(table.path, "run")
            during = files(in_hot=True)

        ours, theirs = (log.actions(table.path, version + i, "commitInfo")[0] for i in (1, 2))
        assert (ours["operation"], theirs["operation"]) == ("OPTIMIZE", "MERGE")
        assert theirs["readVersion"] == version, "our commit must land inside the MERGE"
        assert during == busy
        assert len(files(in_hot=False)) == 2
        # Between two MERGEs there is nothing left that a pass may do.
        maintainer.run(table.path, "run")
        assert log.latest(table.path) == version + 2

    expected = [(i, "merged" if i in merged else f"row {i}", True) for i in range(table.next_id)]
    found = load(spark, table.path).selectExpr("id", "note", f"part = {value}").collect()
    assert sorted(map(tuple, found)) == expected
    assert rs.ids(table.path, "note = 'merged'") == merged


def test_deleted_rows_move_onto_the_output(spark, maintainer, tmp_path):
    table = SparkTable(spark, tmp_path / "table")
    features = ("enableDeletionVectors", "enableRowTracking", "enableChangeDataFeed")
    table.create(properties={f"delta.{name}": "true" for name in features})
    table.append(files=4)
    # Rows that the job drops shift the places of those that it must move.
    spark.sql(f"DELETE FROM {table.name} WHERE id IN (1, 9)")
    inputs = set(log.live_files(table.path))

    def rs_feed(path):
        feed = pa.table(DeltaTable(path).load_cdf(starting_version=0).read_all())
        return sorted(map(repr, feed.drop_columns("_commit_timestamp").to_pylist()))

    with held_at_commit(maintainer, table.path, *COMPACT):
        (output,) = log.data_files(table.path) - inputs
        spark.sql(f"DELETE FROM {table.name} WHERE id IN (0, 3, 16, 31)")
        spark.sql(f"UPDATE {table.name} SET note = 'updated' WHERE id IN (4, 12)")
        version = log.latest(table.path)
        rows = spark_read.rows(spark, table.path, row_ids=True)
        feed, feed_in_rs = spark_read.change_feed(spark, table.path), rs_feed(table.path)

    assert log.latest(table.path) == version + 1
    (add,) = log.actions(table.path, version + 1, "add")
    assert log.locate(table.path, add["path"]) == output
    assert add["deletionVector"]["cardinality"] == 6
    assert not inputs & set(log.live_files(table.path))

    forget(spark)
    notes = {i: f"row {i}" for i in range(32) if i not in (1, 9, 0, 3, 16, 31)}
    notes |= {4: "updated", 12: "updated"}
    assert spark_read.rows(spark, table.path, row_ids=True) == rows
    assert spark_read.change_feed(spark, table.path) == feed
    assert rs.read(table.path).to_pylist() == [{"id": i, "note": notes[i]} for i in sorted(notes)]
    assert rs_feed(table.path) == feed_in_rs

    # Spark adds to our vector, and keeps the row ids that our file holds.
    new = table.merge(update=5, delete=6)
    del notes[6]
    notes |= {5: "merged", new: f"row {new}"}
    after = [json.loads(row) for row in spark_read.rows(spark, table.path, row_ids=True)]
    assert {row["id"]: row["note"] for row in after} == notes
    row_ids = {row["id"]: row["row_id"] for row in map(json.loads, rows)}
    assert all(row["row_id"] == row_ids[row["id"]] for row in after if row["id"] != new)
    assert len({row["row_id"] for row in after}) == len(after)
    assert rs.ids(table.path) == sorted(notes)
