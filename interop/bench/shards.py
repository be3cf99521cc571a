"""Compacts one large, partitioned table with one single-threaded shard, with two, and with 16.

Run it as `python -m bench.shards`. It exits 1 if a limit is missed.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable
from deltalake.transaction import AddAction, RemoveAction

from bench import cluster_tables as tables
from bench.limits import MIB, Bench
from harness import log
from harness.maintainer import Maintainer

FILES_PER_PARTITION = 6
RUNS = 3


def generate(table: Path, partitions: int, rows: int) -> None:
    adds: list[AddAction | RemoveAction] = []
    for n in range(partitions * FILES_PER_PARTITION):
        day = str(n // FILES_PER_PARTITION)
        path = table / f"day={day}" / f"{n}.snappy.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(tables.visits(n * rows, rows), path)
        name, stats = str(path.relative_to(table)), json.dumps({"numRecords": rows})
        adds.append(AddAction(name, path.stat().st_size, {"day": day}, n, True, stats))
    schema = tables.visits(0, 1).schema.append(pa.field("day", pa.int32()))
    created = DeltaTable.create(table, schema, partition_by=["day"])
    created.create_write_transaction(adds, "append", created.schema(), partition_by=["day"])


def compact(bench: Bench, source: Path, shards: int, expected: object) -> float:
    """Returns the seconds until the last shard is done."""
    # The shares depend on the table's location, so each run draws its own.
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
        table = Path(shutil.copytree(source, Path(folder, "t"), copy_function=os.link))
        entry = {"path": table, "shard_by": "partition", "compact": {"compression": "zstd"}}
        args = ["run", "--config", str(bench.policy(tables=[entry])), "--threads", "1"]
        os.sync()
        start = time.perf_counter()
        with ThreadPoolExecutor(shards) as pool:
            usages = list(
                pool.map(lambda i: bench.measure(*args, "--shard", f"{i}/{shards}"), range(shards))
            )
        seconds = time.perf_counter() - start
        jobs = [
            job for usage in usages for job in usage.tables[0]["jobs"] if job["job"] == "compact"
        ]
        live, inputs = set(log.live_files(table)), len(log.live(source))
        largest, races = (
            max(job["files"] for job in jobs) / inputs,
            sum(job.get("conflicts", 0) for job in jobs),
        )
        print(f"{shards:2} shards: {seconds:5.1f} s, {largest:.0%} in the largest, {races} retries")
        bench.require(len(live) == inputs // FILES_PER_PARTITION, f"{len(live)} files are live")
        bench.require(tables.checksum(table) == expected, "the rows changed")
        # A shard deletes what it gives up and writes it again, so only its report can tell.
        thrown = (
            sum(job.get("files_discarded", 0) for job in jobs)
            + len(log.data_files(table))
            - inputs
            - len(live)
        )
        bench.require(thrown == 0, f"{thrown} rewritten files were thrown away")
        return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--partitions", type=int, default=365)
    parser.add_argument("--rows", type=int, default=20_000, help="in each file")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench, source = (
            Bench(Maintainer.find(Path(scratch)), Path(scratch), options),
            Path(scratch, "source"),
        )
        generate(source, options.partitions, options.rows)
        expected, adds = tables.checksum(source), log.live(source)
        print(f"{expected[0]:,} rows in {len(adds):,} files of {tables.size(adds) / MIB:,.0f} MiB")
        runs = [
            [compact(bench, source, shards, expected) for shards in (1, 2)] for _ in range(RUNS)
        ]
        one, two = map(median, zip(*runs, strict=True))
        print(f"Two shards are {one / two:.2f} times as fast as one")
        bench.require(one / two >= 1.7, "that is under 1.7")
        compact(bench, source, 16, expected)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
