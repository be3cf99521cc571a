"""Writes the tables in testdata/tables, each with what its own engine reads from it."""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from harness import fixture, log, rs, spark, spark_read
from scenarios import rs as rs_scenarios
from scenarios import spark as spark_scenarios

TABLES = Path(__file__).resolve().parents[1] / "testdata" / "tables"


def write_rs(names: list[str], scratch: Path) -> None:
    for name in names:
        table = scratch / name
        rs_scenarios.BY_NAME[name].build(table)
        expected = {"engine": rs.engine(), "version": log.latest(table), "ids": rs.ids(table)}
        fixture.publish(table, TABLES, expected)
        print(name, flush=True)


def write_spark(names: list[str], scratch: Path) -> None:
    with spark.session(scratch) as session:
        for name in names:
            scenario, table = spark_scenarios.BY_NAME[name], scratch / name
            scenario.build(session, table)
            spark.forget(session)
            found = spark_read.rows(session, table, scenario.row_ids)
            rows = sorted(map(json.loads, found), key=lambda row: row["id"])
            expected: dict[str, Any] = {
                "engine": spark.engine(),
                "version": log.latest(table),
                "ids": [row["id"] for row in rows],
            }
            if scenario.row_ids:
                expected["row_ids"] = {
                    r["id"]: [r["row_id"], r["row_commit_version"]] for r in rows
                }
            fixture.publish(table, TABLES, expected)
            print(name, flush=True)


def main() -> None:
    known = [*rs_scenarios.BY_NAME, *spark_scenarios.BY_NAME]
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Tables: {', '.join(known)}")
    parser.add_argument("names", nargs="*", metavar="TABLE", help="the default is all of them")
    names = parser.parse_args().names or known
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no such table: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        write_rs([name for name in names if name in rs_scenarios.BY_NAME], Path(scratch))
        if by_spark := [name for name in names if name in spark_scenarios.BY_NAME]:
            write_spark(by_spark, Path(scratch))


if __name__ == "__main__":
    main()
