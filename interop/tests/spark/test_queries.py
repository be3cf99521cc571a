"""Spark's queries leave an event log, maintainer clusters by it, and Spark then reads less."""

import json
import random
from datetime import date, timedelta

import pytest
from pyspark.sql.functions import col, expr

from harness import scans
from harness.spark import forget, load
from harness.spark_table import SparkTable

ROWS, ACCOUNTS, DAYS = 40_000, 20_000, 1_000
FIRST_DAY = date(2024, 1, 1)

COLUMNS = {
    "account": ("STRING", f"concat('person-', pmod(hash(id), {ACCOUNTS}))"),
    "day": ("DATE", f"date_add(DATE '{FIRST_DAY}', int(pmod(hash(id, 1), {DAYS})))"),
    "amount": ("DECIMAL(9, 2)", "pmod(hash(id, 2), 100000) / 100"),
}


def workload(spark, table):
    """Most queries ask for an account, a few for a week, and all for nearly any amount."""
    draw = random.Random(1)
    for _ in range(9):
        account = f"person-{draw.randrange(ACCOUNTS)}"
        condition = f"t.account = '{account}' AND amount > 50"
        yield spark.sql(f"SELECT sum(id) FROM {table.name} t WHERE {condition}")
    for _ in range(3):
        start = FIRST_DAY + timedelta(draw.randrange(DAYS - 7))
        week = col("day").between(start, start + timedelta(6))
        yield load(spark, table.path).where(week & (col("amount") > 50)).select(expr("sum(id)"))


def run(spark, table):
    """Returns the answers, and the mean of the bytes that Spark says each query read."""
    forget(spark)
    queries = list(workload(spark, table))
    answers = [query.collect() for query in queries]
    read = sum(scans.bytes_read(query) for query in queries)
    return answers, read / len(queries)


def test_scans_fall_as_predicted_from_a_live_event_log(spark, maintainer, tmp_path):
    table, logs = SparkTable(spark, tmp_path / "table"), tmp_path / "events"
    table.create(COLUMNS)
    table.append(files=2, rows_per_file=ROWS // 2)
    with scans.event_log(spark, logs):
        answers, before = run(spark, table)
    assert list(logs.glob("eventlog_v2_*/events_1_*.zstd"))

    flags = ("--auto", "--queries", str(logs), "--target-size", "40KiB", "--output", "json")
    output = maintainer.run(table.path, "zorder", *flags)

    assert "person-" not in output
    found = json.loads(output)["tables"][0]["jobs"][0]["queries"]
    assert (found["scans"], found["partly_understood"]) == (12, 0)
    assert found["read"]["not_understood"] == 0
    assert found["chosen"]["by"] == ["account", "day"]
    answers_after, after = run(spark, table)
    assert answers_after == answers
    assert after < before / 3
    assert found["now"]["read_bytes"] == pytest.approx(before, rel=0.05)
    assert found["chosen"]["read_bytes"] == pytest.approx(after, rel=0.25)
    print(f"predicted {found['chosen']}, and Spark read {before:.0f} and then {after:.0f}")
