"""Writes a table in testdata/released with all that this build stores in one.

Run it once for each new format, and never remake an old one: later builds must open those.
"""

import argparse
import json
import tempfile
from pathlib import Path

from harness import fixture, log, spark
from harness.maintainer import Maintainer
from harness.spark_table import SparkTable

RELEASED = Path(__file__).resolve().parents[1] / "testdata" / "released"

POLICY = {
    "shard_by": "partition",
    "writer_quiet": "0s",
    "zorder": {"by": ["id", "note"]},
    "purge": {"erase_within": "30d"},
}


def write(table: SparkTable, maintainer: Maintainer, scratch: Path) -> None:
    table.create({"part": ("INT", "int(id % 4)")}, layout="PARTITIONED BY (part)")
    table.append(files=2)
    table.spark.sql(f"OPTIMIZE {table.name} WHERE part = 0 ZORDER BY (id, note)")
    policy = scratch / "policy.json"
    policy.write_text(json.dumps({"version": 1, "defaults": POLICY}))
    for shard in ("0/2", "1/2"):
        maintainer.run(table.path, "run", "--config", str(policy), "--shard", shard)
    maintainer.run(table.path, "pause", "--for", "1h", "--reason", "a backfill")
    # The pause names this user and host.
    pause = table.path / "_maintainer" / "pause.json"
    pause.write_text(json.dumps(json.loads(pause.read_text()) | {"by": "user@host"}) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="such as format-2")
    name = parser.parse_args().name
    if (RELEASED / name).exists():
        parser.error(f"{name} is there already")
    with tempfile.TemporaryDirectory() as folder, spark.session(Path(folder)) as session:
        table = SparkTable(session, Path(folder) / name)
        write(table, Maintainer.find(Path(folder)), Path(folder))
        expected = {"version": log.latest(table.path), "ids": list(range(table.next_id))}
        fixture.publish(table.path, RELEASED, expected)


if __name__ == "__main__":
    main()
