"""Measures clustering: the cost of keeping it up, its memory, and what each curve skips.

Run it as `python -m bench.clustering incremental|memory|curves`. It exits 1 if a limit is missed.
Every figure comes from the table's log or the operating system, none from maintainer's report.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean

from deltalake import DeltaTable

from bench import cluster_tables as tables
from bench.limits import MIB, Bench
from harness import log, rs, spark
from harness.maintainer import Maintainer

XY = ("x", "y")
BY_XY = ("zorder", "--by", ",".join(XY))
VISIT_KEYS = ("account", "time", "url")
FULL_EVERY = 10


def rewritten(table: Path, since: int) -> list[log.Action]:
    """Returns the add actions of the files that the commits after a version removed."""
    versions = log.versions(table)
    adds = {add["path"]: add for v in versions for add in log.actions(table, v, "add")}
    return [adds[r["path"]] for v in versions if v > since for r in log.actions(table, v, "remove")]


def incremental_tables(scale: float) -> list[Path]:
    return [tables.cached("points", int(400_000 * scale), 50_000, partial(tables.points, text=24))]


def incremental(bench: Bench, source: Path) -> None:
    """Each append is 1% of the first table, spread over the whole range of both columns."""
    run, curve, passes = bench.maintainer.run, bench.options.curve, bench.options.appends
    table = tables.copy(source, bench.scratch / "table")
    rows = tables.checksum(table)[0]
    step = rows // 100
    values = {column: tables.probes(table, column) for column in XY}
    target = f"{tables.size(log.live(table)) // 128 // 1024}KiB"
    zorder = (*BY_XY, "--curve", curve, "--target-size", target)

    def shares(table: Path) -> dict[str, float]:
        adds = log.live(table)
        return {column: tables.share_read(adds, column, values[column]) for column in XY}

    run(table, *zorder)
    old, start = log.live(table), log.latest(table)
    print(f"{rows:,} rows in {len(old)} files of {target}, on the {curve} curve")
    bench.require(len(old) >= 100, "the table has fewer than 100 files")

    once = tables.copy(table, bench.scratch / "once")
    tables.append(once, tables.points(rows, step, text=24))
    before = tables.checksum(once)
    run(once, *zorder)
    gone = rewritten(once, start)
    bench.require(any(add not in old for add in gone), "the new rows were not clustered")
    bench.require(tables.checksum(once) == before, "the rows changed")
    again = tables.size(add for add in gone if add in old)
    bench.limit("After 1% more rows, % of old bytes rewritten", 100 * again / tables.size(old), 5)

    policy = bench.scratch / "policy.json"
    defaults = {
        "writer_quiet": "0s",
        "compact": {"target_size": target},
        "zorder": {"by": XY, "curve": curve, "every": "0s"},
    }
    policy.write_text(
        json.dumps({"version": 1, "defaults": defaults, "tables": [{"path": str(table)}]})
    )
    kept, ideal = [], []
    for i in range(passes):
        tables.append(table, tables.points(rows + i * step, step, text=24))
        run(table, "run", "--config", str(policy))
        kept.append(shares(table))
        # The middle of each stretch stands for it, since the table grows.
        if i % FULL_EVERY == FULL_EVERY // 2:
            with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
                full = tables.copy(table, Path(folder, "full"))
                run(full, *zorder, "--full")
                ideal.append(shares(full))

    final = log.live(table)
    bench.require(tables.checksum(table)[0] == rows + passes * step, "the row count is wrong")
    print(f"After {passes} appends, with a pass after each: {len(final)} files")
    cost = tables.size(rewritten(table, start)) / tables.size(final)
    bench.limit("Bytes rewritten per byte of the final table", cost, 5)
    for column in XY:
        ours, best = (mean(share[column] for share in series) for series in (kept, ideal))
        what = f"Point queries on {column} read {ours:.1%}, and {best:.1%} after --full; ratio"
        bench.limit(what, ours / best, 2)


def memory_tables(scale: float) -> list[Path]:
    # A wide row takes a little over 256 bytes on disk.
    wide = int(2560 * MIB * scale) // 256
    return [
        tables.cached("narrow", int(3_000_000 * scale), 1_000_000, tables.points),
        tables.cached("narrow", int(30_000_000 * scale), 1_000_000, tables.points),
        tables.cached("wide", wide, 250_000, partial(tables.points, text=236)),
    ]


def sort_within_budget(bench: Bench, source: Path) -> float:
    """Clusters a copy under a memory limit, and returns the seconds that it took."""
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
        table = tables.copy(source, Path(folder, "table"))
        spill = Path(folder, "spill")
        spill.mkdir()
        before, inputs = tables.checksum(table), set(log.live_files(table))
        limits = ("--memory", "256MiB", "--spill-dir", str(spill))
        usage = bench.measure(*BY_XY, table, "--curve", bench.options.curve, *limits)
        what = f"{before[0]:,} rows, {tables.size(log.live(source)) / MIB:,.0f} MiB"
        bench.limit(f"{what}, in {usage.seconds:.1f} s; peak RSS in MiB", usage.peak_mib, 320)
        bench.require(not inputs & set(log.live_files(table)), "some files were not clustered")
        bench.require(tables.checksum(table) == before, "the rows changed")
        bench.require(not any(p.is_file() for p in spill.rglob("*")), "spill files were left")
        return usage.seconds


def memory(bench: Bench, small: Path, large: Path, wide: Path) -> None:
    short, long = sort_within_budget(bench, small), sort_within_budget(bench, large)
    bench.limit("Time for ten times the rows, as a multiple", long / short, 13)
    sort_within_budget(bench, wide)


def curves_tables(scale: float) -> list[Path]:
    return [tables.cached("visits", int(2_000_000 * scale), 125_000, tables.visits)]


def curves(bench: Bench, source: Path) -> None:
    """Compares at like numbers of files, since more files alone would skip more."""
    values = {column: tables.probes(source, column) for column in VISIT_KEYS}
    expected, keys, files = tables.checksum(source), ",".join(VISIT_KEYS), 64

    def row(name: str, seconds: str, table: Path) -> None:
        adds = log.live(table)
        shares = [tables.share_read(adds, column, values[column]) for column in VISIT_KEYS]
        cells = [name, seconds, str(len(adds)), *(f"{s:.1%}" for s in [*shares, mean(shares)])]
        print(f"| {' | '.join(cells)} |", flush=True)

    def measure(name: str, cluster: Callable[[Path, int], object]) -> None:
        # Each engine takes the target size its own way. The first run finds out how, and warms up.
        target = tables.size(log.live(source)) // files
        with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
            trial = tables.copy(source, Path(folder, "trial"))
            cluster(trial, target)
            table = tables.copy(source, Path(folder, "table"))
            target = target * len(log.live(trial)) // files
            start = time.perf_counter()
            cluster(table, target)
            row(name, f"{time.perf_counter() - start:.1f} s", table)
            bench.require(tables.checksum(table) == expected, f"{name} changed the rows")

    def ours(curve: str, table: Path, target: int) -> None:
        size = f"{target // 1024}KiB"
        bench.maintainer.run(table, "zorder", "--by", keys, "--curve", curve, "--target-size", size)

    def delta_rs(table: Path, target: int) -> None:
        DeltaTable(table).optimize.z_order(VISIT_KEYS, target_size=target)

    print(f"Share of bytes that a point query reads, in {expected[0]:,} rows\n")
    print(f"| Clustered by | Time | Files | {' | '.join(f'`{k}`' for k in VISIT_KEYS)} | Mean |")
    print("|---|" + "--:|" * (len(VISIT_KEYS) + 3))
    row("Nothing", "", source)
    for curve in ("zorder", "hilbert", "linear"):
        measure(f"maintainer, {curve}", partial(ours, curve))
    measure(rs.engine(), delta_rs)
    if bench.options.no_spark:
        return

    # The tests' session gives up compiled code for a quick start, which would be unfair here.
    os.environ["_JAVA_OPTIONS"] = "-XX:TieredStopAtLevel=4"
    compiled = {"spark.sql.codegen.factoryMode": "FALLBACK", "spark.sql.codegen.wholeStage": "true"}
    with spark.session(bench.scratch) as session:

        def optimize(table: Path, target: int) -> None:
            size = {"spark.databricks.delta.optimize.maxFileSize": str(target)}
            with spark.configured(session, compiled | size):
                session.sql(f"OPTIMIZE delta.`{table}` ZORDER BY ({keys})").collect()

        measure(spark.engine(), optimize)


BENCHMARKS: dict[str, tuple[Callable[[float], list[Path]], Callable[..., None]]] = {
    "incremental": (incremental_tables, incremental),
    "memory": (memory_tables, memory),
    "curves": (curves_tables, curves),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=BENCHMARKS)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of rows")
    parser.add_argument("--prepare", action="store_true", help="only build the tables")
    parser.add_argument("--curve", default="zorder", help="for incremental and memory")
    parser.add_argument("--appends", type=int, default=200, help="for incremental")
    parser.add_argument("--no-spark", action="store_true", help="for curves")
    options = parser.parse_args()
    if options.appends < FULL_EVERY:
        parser.error(f"--appends must be at least {FULL_EVERY}")

    prepare, benchmark = BENCHMARKS[options.benchmark]
    sources = prepare(options.scale)
    if options.prepare:
        print(*sources, sep="\n")
        return 0
    with tempfile.TemporaryDirectory(dir=tables.CACHE) as scratch:
        bench = Bench(Maintainer.find(Path(scratch)), Path(scratch), options)
        benchmark(bench, *sources)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
