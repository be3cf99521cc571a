"""Races maintainer against delta-rs and Spark, and checks every result.

Run it as `python -m bench.race`. It exits 1 if any result is wrong, or if maintainer has none.
"""

import sys
from collections.abc import Sequence
from contextlib import closing

from bench.race import cache, options, report, workloads
from bench.race.engines import (
    OURS,
    TIME_LIMIT,
    DeltaRs,
    Engine,
    Ours,
    Spark,
    UnfinishedError,
    is_ours,
    other_efforts,
)
from bench.race.results import WALL, Entry, Race
from bench.race.verify import WrongResultError
from harness.maintainer import Maintainer

WARM_UP_SCALE = 0.02


def warm_up(workload: workloads.Workload) -> cache.Source:
    # Even two of chunky's files are no small job, and batches has the same columns.
    small = workloads.ALL["batches"] if workload.name == "chunky" else workload
    return small.source(WARM_UP_SCALE)


def take_turn(engine: Engine, workload: workloads.Workload, scale: float, entry: Entry) -> None:
    try:
        if isinstance(engine, Spark) and not entry.runs:
            with cache.fresh(warm_up(workload)) as small:
                engine.warm_up(small, workload.job)
        entry.record(*workloads.attempt(engine, workload.source(scale), workload.job))
    except UnfinishedError as error:
        entry.failure = str(error)
    except WrongResultError as error:
        entry.failure, entry.wrong = f"WRONG: {error}", True
    print(f"{workload.name}, {engine.name}: {entry.failure or WALL.show(entry.runs[-1][WALL])}")


def race(
    workload: workloads.Workload, scale: float, engines: Sequence[Engine], runs: dict[str, int]
) -> Race:
    if not workload.job.rewrites:
        engines = [engine for engine in engines if engine.name == OURS or not is_ours(engine.name)]
    entries = {engine.name: Entry() for engine in engines}
    for turn in range(max(runs.values())):
        for engine in engines:
            if turn < runs[engine.name] and not entries[engine.name].failure:
                take_turn(engine, workload, scale, entries[engine.name])
    with cache.fresh(workload.source(scale)) as table:
        return Race(workload.name, workload.floor.name, workload.floor.seconds(table), entries)


def main() -> int:
    parser = options.parser(__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(workloads.ALL))
    parser.add_argument("--spark-runs", type=options.count, default=1)
    parser.add_argument("--no-spark", action="store_true")
    parser.add_argument("--time-limit", type=options.positive, default=TIME_LIMIT, help="seconds")
    parser.add_argument("--write", action="store_true", help="update docs/benchmarks.md")
    args = parser.parse_args()
    if unknown := set(args.workloads) - set(workloads.ALL):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    if args.write and (args.scale != 1 or args.workloads):
        parser.error("--write takes every workload, at scale 1")

    chosen = [workloads.ALL[name] for name in args.workloads or workloads.ALL]
    sources = [workload.source(args.scale) for workload in chosen]
    if not args.no_spark:
        sources += map(warm_up, chosen)
    if args.prepare:
        print(*(source.table for source in sources), sep="\n")
        return 0

    with cache.scratch() as scratch, closing(Spark(scratch, args.time_limit)) as spark:
        binary = Maintainer.find(scratch).binary
        efforts = other_efforts(binary, args.time_limit)
        engines: list[Engine] = [Ours(binary, args.time_limit), *efforts, DeltaRs(args.time_limit)]
        runs = {engine.name: 1 if engine in efforts else args.runs for engine in engines}
        if not args.no_spark:
            engines.append(spark)
            runs[spark.name] = args.spark_runs
        setting = report.setting(binary, runs) if args.write else ""
        races = [race(workload, args.scale, engines, runs) for workload in chosen]

    print(f"\n{report.table(races)}\n\nWhere we lose:\n{report.losses(races)}")
    if args.write:
        report.write(races, setting)
    wrong = any(entry.wrong for r in races for entry in r.entries.values())
    if failed := wrong or any(r.entries[OURS].failure for r in races):
        print("\nFAILED: a result is wrong, or maintainer has none", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
