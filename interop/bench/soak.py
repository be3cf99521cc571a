"""Runs `serve` for a quarter of an hour on 50 tables that delta-rs appends to and deletes from.

Run it as `python -m bench.soak`. It exits 1 if a row is lost, or if what the process holds grows.
"""

import argparse
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from threading import Event

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import CommitFailedError

from bench.limits import MIB, Bench
from harness import rs
from harness.maintainer import Maintainer
from harness.serve import serving

ROWS = 200
WRITERS = 2
PAUSE_SECONDS = 0.1

# Each with its unit, and the growth that is noise.
GAUGES = {
    "process_resident_memory_bytes": (MIB, 5),
    "go_goroutines": (1, 2),
    "process_open_fds": (1, 2),
}


def append(table: Path, first: int) -> range:
    ids = range(first, first + ROWS)
    rows = pa.table(
        {"id": ids, "key": [i * 7919 % 1009 for i in ids], "part": [i % 2 for i in ids]}
    )
    # Short retentions keep vacuum and log clean-up at work, and the tables' size steady.
    properties = {"delta.logRetentionDuration": "interval 2 minutes"} if first == 0 else None
    write_deltalake(table, rows, mode="append", partition_by=["part"], configuration=properties)
    return ids


def write(expected: dict[Path, set[int]], seed: int, done: Event) -> tuple[int, int]:
    """Returns how many commits were made, and how many deletes a rewrite failed."""
    chance, commits, failed = random.Random(seed), 0, 0
    while not done.wait(PAUSE_SECONDS):
        table, commits = chance.choice(list(expected)), commits + 1
        if chance.random() < 0.9:
            expected[table] |= set(append(table, commits * ROWS))
            continue
        gone = chance.sample(sorted(expected[table]), 3)
        try:
            DeltaTable(table).delete(f"id IN {tuple(gone)}")
            expected[table] -= set(gone)
        except CommitFailedError:
            failed += 1
    return commits - failed, failed


def soak(bench: Bench, count: int, minutes: float) -> None:
    lake = bench.scratch / "lake"
    paths = [lake / ("sorted" if i % 5 == 0 else "plain") / f"t{i}" for i in range(count)]
    shares = [{p: set(append(p, 0)) for p in paths[i::WRITERS]} for i in range(WRITERS)]
    policy = bench.policy(
        limits={"memory": "256MiB"},
        audit={"path": bench.scratch / "audit"},
        defaults={
            "schedule": "@every 5s",
            "writer_quiet": "3s",
            "vacuum": {
                "every": "30s",
                "full_every": "2m",
                "retain": "1m",
                "allow_short_retention": True,
            },
        },
        tables=[
            {"path": lake / "**"},
            {"path": lake / "sorted/*", "zorder": {"by": ["key", "id"]}},
        ],
    )
    done, samples, end = Event(), [], time.monotonic() + 60 * minutes
    with serving(bench.maintainer, policy) as service, ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, share, i, done) for i, share in enumerate(shares)]
        try:
            while time.monotonic() < end and not any(w.done() for w in writers):
                samples.append(service.metrics())
                time.sleep(1.1)  # out of step with the schedule
        finally:
            done.set()
        commits, failed = map(sum, zip(*(writer.result() for writer in writers), strict=True))
        bench.limit("Seconds from SIGTERM to exit 0", service.stop(), 10)
        errors = [line for line in service.logged() if line["level"] == "ERROR"]
    bench.require(not errors, f"serve logged {len(errors)} errors, first {errors[:1]}")
    last = samples[-1]
    print(f"The writers made {commits:,} commits, and lost {failed} deletes to a rewrite")
    print(
        f"serve replaced or deleted {last['maintainer_job_removed_files_total']:,.0f} files", end=""
    )
    print(f", through {last['maintainer_job_conflicts_total']:.0f} conflicts")
    third = len(samples) // 3
    for name, (unit, noise) in GAUGES.items():
        levels = [median(s[name] / unit for s in samples[i * third :][:third]) for i in range(3)]
        peak = max(s[name] for s in samples) / unit
        print(f"{name}, median by thirds: {', '.join(f'{v:.0f}' for v in levels)}; peak {peak:.0f}")
        bench.limit("Growth from the second third to the last", levels[2] - levels[1], noise)
    wrong = [t.name for share in shares for t, ids in share.items() if rs.ids(t) != sorted(ids)]
    rows = sum(len(ids) for share in shares for ids in share.values())
    bench.limit(
        f"Tables whose rows are not the writers' own, of {rows:,} rows in all", len(wrong), 0
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=50)
    parser.add_argument("--minutes", type=float, default=15)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Maintainer.find(Path(scratch)), Path(scratch), options)
        soak(bench, options.tables, options.minutes)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
