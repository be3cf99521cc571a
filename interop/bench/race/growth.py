"""Measures how maintainer grows with the files, with the threads, and with a very large log.

Run it as `python -m bench.race.growth [files|threads|log]`. It exits 1 if a limit is missed.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from bench.limits import Bench
from bench.race import cache, logs, options, verify, workloads
from bench.race.cache import Source
from bench.race.engines import Ours
from bench.race.job import Cost, Job
from harness.maintainer import Maintainer

REWRITE_MIB = 256
LOG_MIB = 1024
LEAST_SPEED_UP = 1.7
THREADED = [workloads.ALL[name] for name in ("batches", "wide", "zorder")]

HUGE = logs.History(live=5_000_000, dead=500_000, days=2000)

Sources = dict[str, list[Source]]


def by_turns(bench: Bench, job: Job, *sides: tuple[Source, Sequence[str]]) -> list[Cost]:
    """Returns each side's median times, and its highest peak."""
    runs: list[list[Cost]] = [[] for _ in sides]
    for _ in range(bench.options.runs):
        for costs, (source, flags) in zip(runs, sides, strict=True):
            ours = Ours(bench.maintainer.binary, flags=tuple(flags))
            costs.append(workloads.attempt(ours, source, job)[0])
    return [
        Cost(
            median(cost.seconds for cost in costs),
            median(cost.cpu_seconds for cost in costs),
            max(cost.peak_mib for cost in costs),
        )
        for costs in runs
    ]


def files_tables(scale: float) -> Sources:
    return {w.name: [w.source(scale / 10), w.source(scale)] for w in workloads.SEEDED}


def files(bench: Bench, name: str, few: Source, many: Source) -> None:
    job = workloads.ALL[name].job
    flags = ("--memory", f"{REWRITE_MIB}MiB") if job.rewrites else ()
    small, large = by_turns(bench, job, (few, flags), (many, flags))
    counts = [source.expected["files"] for source in (few, many)]
    what = f"{counts[0]:,} files in {small.seconds:.2f} s, {counts[1]:,} in {large.seconds:.2f} s"
    # At a small scale a table cannot shrink to a tenth.
    bench.limit(
        f"{name}: {what}; ratio", large.seconds / small.seconds, 1.2 * counts[1] / counts[0]
    )
    if job.rewrites:
        bench.limit(f"{name}: peak RSS in MiB", max(small.peak_mib, large.peak_mib), REWRITE_MIB)


def threads_tables(scale: float) -> Sources:
    return {workload.name: [workload.source(scale)] for workload in THREADED}


def threads(bench: Bench, name: str, source: Source) -> None:
    sides = [(source, ("--threads", count)) for count in ("1", "2")]
    one, two = by_turns(bench, workloads.ALL[name].job, *sides)
    times = (f"{cost.seconds:.2f} s ({cost.cpu_seconds:.2f} s of CPU)" for cost in (one, two))
    speed_up = one.seconds / two.seconds
    print(f"{name}: {' on one thread, '.join(times)} on two, {speed_up:.2f} times as fast")
    bench.require(speed_up >= LEAST_SPEED_UP, f"that is under {LEAST_SPEED_UP}")


def _huge_commits(table: Path, scale: float) -> dict[str, Any]:
    history = HUGE.scaled(scale)
    return history.commits(table) | history.touch(table, linked=True)


def _huge_checkpointed(commits: Source, table: Path, scale: float) -> dict[str, Any]:
    cache.link(commits.table, table)
    HUGE.scaled(scale).checkpoint(table)
    return commits.expected


def log_tables(scale: float) -> Sources:
    commits = cache.cached("huge-json", scale, _huge_commits)
    checkpointed = cache.cached("huge", scale, partial(_huge_checkpointed, commits))
    return {"a checkpoint and commits": [checkpointed], "commits alone": [commits]}


def large_log(bench: Bench, name: str, source: Source) -> None:
    live = source.expected["files"]
    with cache.fresh(source) as table:
        # Checking a checkpoint deletes the commits, so it goes last.
        for command in ("plan", "vacuum", "checkpoint"):
            usage = bench.measure(command, table, "--memory", f"{LOG_MIB}MiB")
            what = f"{command}, {live:,} files as {name}, in {usage.seconds:.1f} s; peak RSS in MiB"
            bench.limit(what, usage.peak_mib, LOG_MIB)
            if command == "plan":
                planned = usage.tables[0]
                verify.require(planned["health"]["files"] == live, "the plan missed files")
                bins = any(job.get("bins") for job in planned["jobs"])
                verify.require(bins, "the plan has nothing to compact")
            elif command == "vacuum":
                verify.vacuumed(source, table)
            else:
                verify.checkpointed(source, table)


PARTS: dict[str, tuple[Callable[[float], Sources], Callable[..., None]]] = {
    "files": (files_tables, files),
    "threads": (threads_tables, threads),
    "log": (log_tables, large_log),
}


def main() -> int:
    parser = options.parser(__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="by default all three")
    args = parser.parse_args()
    chosen = [PARTS[args.part]] if args.part else PARTS.values()
    cases = [(run, *case) for build, run in chosen for case in build(args.scale).items()]
    if args.prepare:
        print(*(source.table for _, _, sources in cases for source in sources), sep="\n")
        return 0
    with cache.scratch() as scratch:
        bench = Bench(Maintainer.find(scratch), scratch, args)
        for run, name, sources in cases:
            run(bench, name, *sources)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
