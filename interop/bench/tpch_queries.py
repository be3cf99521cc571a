"""Clusters TPC-H's lineitem and orders from its 22 queries, beside the best choice by hand.

Run it as `python -m bench.tpch_queries FOLDER`, where the folder has q1.sql to q22.sql. By hand is
the best `zorder --by` of one to three of the filtered columns. What a query reads is the files that
Spark plans to scan for it. It exits 1 if a prediction is off by a quarter, or loses to the hand.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from itertools import combinations
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake
from pyspark.sql import SparkSession

from bench import cluster_tables as tables
from bench.limits import MIB, Bench
from harness import log, scans, spark
from harness.maintainer import Maintainer

CLUSTERED = ("lineitem", "orders")

# A cube has this many files at the default sizes.
FILES = 32

# A Test says whether a file with the given least and greatest values may match.
Test = Callable[[dict[str, Any], dict[str, Any]], bool]


def generate(folder: Path, scale: float) -> None:
    """Writes the two tables as Delta, in the generator's order, and the others as Parquet."""
    command = ["tpchgen-cli", "parquet", f"--scale-factor={scale}", f"--output-dir={folder}"]
    subprocess.run([*command, "--quiet"], check=True)
    for name in CLUSTERED:
        rows = pq.read_table(folder / f"{name}.parquet")
        fields = (
            f.with_type(pa.string()) if f.type == pa.string_view() else f for f in rows.schema
        )
        rows = rows.cast(pa.schema(fields))
        step = len(rows) // FILES + 1
        for start in range(0, len(rows), step):
            write_deltalake(folder / name, rows.slice(start, step), mode="append")


def statements(folder: Path) -> dict[str, str]:
    """Turns the view of query 15 into a CTE, which is the specification's other form of it."""
    queries = {}
    for number in range(1, 23):
        text = (folder / f"q{number}.sql").read_text()
        parts = [part for part in text.split(";") if "select" in part]
        if len(parts) == 2:
            name, body = parts[0].split("create view")[1].split(" as", 1)
            parts = [f"with {name} as ({body}) {parts[1]}"]
        queries[f"Q{number}"] = parts[0]
    return queries


def plan(session: SparkSession, lake: Path, queries: dict[str, str]) -> dict[str, list[Any]]:
    """Returns each query's scans, with the two tables as they are in a folder."""
    for name in CLUSTERED:
        spark.load(session, lake / name).createOrReplaceTempView(name)
    return {name: scans.of(session.sql(text)) for name, text in queries.items()}


def planned_bytes(planned: list[Any]) -> Counter[str]:
    read: Counter[str] = Counter()
    for scan in planned:
        read[scans.table_of(scan)] += scan.relation().location().sizeInBytes()
    return read


def plain(value: Any) -> float | str:
    """Spells a value of Spark's as the log spells a bound."""
    return float(value) if isinstance(value, int | Decimal) else str(value)


def bounds_test(pushed: Any, columns: set[str]) -> Test:
    """Takes one of the filters that Spark pushes down, and notes its columns if it can skip."""
    kind = pushed.getClass().getSimpleName()
    if kind in ("And", "Or"):
        sides = [bounds_test(side, columns) for side in (pushed.left(), pushed.right())]
        join = all if kind == "And" else any
        return lambda low, high: join(side(low, high) for side in sides)
    comparisons: dict[str, Callable[[Any, Any, Any], bool]] = {
        "EqualTo": lambda low, value, high: low <= value <= high,
        "In": lambda low, value, high: low <= value <= high,
        "LessThan": lambda low, value, _: low < value,
        "LessThanOrEqual": lambda low, value, _: low <= value,
        "GreaterThan": lambda _, value, high: value < high,
        "GreaterThanOrEqual": lambda _, value, high: value <= high,
    }
    if kind not in comparisons:
        return lambda _low, _high: True
    column, holds = pushed.attribute(), comparisons[kind]
    values = [plain(value) for value in (pushed.values() if kind == "In" else [pushed.value()])]
    columns.add(column)
    return lambda low, high: any(holds(low[column], value, high[column]) for value in values)


def bytes_by_bounds(table: Path, filters: list[list[Test]]) -> int:
    read = 0
    for add in log.live(table):
        stats = json.loads(add["stats"])
        for tests in filters:
            if all(test(stats["minValues"], stats["maxValues"]) for test in tests):
                read += add["size"]
    return read


def cluster_by_hand(bench: Bench, name: str, planned: list[Any], target: str) -> None:
    """Searches by the log's bounds, since Spark would take a minute for each choice."""
    source, columns = bench.scratch / "unclustered" / name, set[str]()
    filters = [
        [bounds_test(pushed, columns) for pushed in scans.items(scan.pushedDownFilters())]
        for scan in planned
        if scans.table_of(scan) == name
    ]
    reads = {}
    for choice in (",".join(c) for n in (1, 2, 3) for c in combinations(sorted(columns), n)):
        table = tables.copy(source, bench.scratch / "trial" / name)
        bench.maintainer.run(table, "zorder", "--by", choice, "--target-size", target)
        reads[choice] = bytes_by_bounds(table, filters)
        shutil.rmtree(table)
    best = min(reads, key=reads.__getitem__)
    table = tables.copy(source, bench.scratch / "by-hand" / name)
    bench.maintainer.run(table, "zorder", "--by", best, "--target-size", target)
    print(f"{name} by hand: {best}, the best of {len(reads)}", flush=True)


def cluster_by_queries(bench: Bench, name: str, sql: Path, target: str) -> dict[str, Any]:
    table = tables.copy(bench.scratch / "unclustered" / name, bench.scratch / "auto" / name)
    flags = ("--auto", "--queries", str(sql), "--target-size", target, "--output", "json")
    output = bench.maintainer.run(table, "zorder", *flags)
    found: dict[str, Any] = json.loads(output)["tables"][0]["jobs"][0]["queries"]
    print(f"{name} by --auto: {found['chosen']}, from {found['scans']} scans", flush=True)
    return found


def report(bench: Bench, name: str, found: dict[str, Any], read: dict[str, Any]) -> None:
    print(f"\n| {name}, in MiB | {' | '.join(read)} |")
    for query in read["auto"]:
        if read["unclustered"][query][name]:
            cells = (f"{by_query[query][name] / MIB:.1f}" for by_query in read.values())
            print(f"| {query} | {' | '.join(cells)} |")
    total = {layout: sum(r[name] for r in by_query.values()) for layout, by_query in read.items()}
    print(f"| Measured | {' | '.join(f'{size / MIB:.1f}' for size in total.values())} |")
    now, after = (found[key]["read_bytes"] * found["scans"] for key in ("now", "chosen"))
    print(f"| Predicted | {now / MIB:.1f} | | {after / MIB:.1f} |")
    sizes = (tables.size(log.live(bench.scratch / layout / name)) for layout in read)
    print(f"| The table | {' | '.join(f'{size / MIB:.1f}' for size in sizes)} |")
    bench.limit("The prediction's error, in %", 100 * abs(after / total["auto"] - 1), 25)
    bench.limit("Bytes read against the best by hand", total["auto"] / total["by-hand"], 1.05)


def compare(bench: Bench, session: SparkSession) -> None:
    lake, sql = bench.scratch / "unclustered", bench.scratch / "queries.sql"
    generate(lake, bench.options.scale)
    for path in lake.glob("*.parquet"):
        session.read.parquet(str(path)).createOrReplaceTempView(path.stem)
    queries = statements(bench.options.queries)
    sql.write_text(";\n".join(queries.values()))
    planned = {"unclustered": plan(session, lake, queries)}
    every_scan = [scan for of_query in planned["unclustered"].values() for scan in of_query]
    found = {}
    for name in CLUSTERED:
        # A plain rewrite says what the table takes in our files, of which there are to be FILES.
        compacted = tables.copy(lake / name, bench.scratch / "compacted" / name)
        bench.maintainer.run(compacted, "compact", "--full", "--target-size", "1MiB")
        target = str(tables.size(log.live(compacted)) // FILES)
        found[name] = cluster_by_queries(bench, name, sql, target)
        cluster_by_hand(bench, name, every_scan, target)
    planned |= {
        layout: plan(session, bench.scratch / layout, queries) for layout in ("by-hand", "auto")
    }
    read = {
        layout: {query: planned_bytes(of_query) for query, of_query in by_query.items()}
        for layout, by_query in planned.items()
    }
    for name in CLUSTERED:
        report(bench, name, found[name], read)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", type=Path, help="the folder of q1.sql to q22.sql")
    parser.add_argument("--scale", type=float, default=0.1, help="TPC-H's scale factor")
    options = parser.parse_args()
    if not shutil.which("tpchgen-cli"):
        sys.exit("it needs tpchgen-cli: pip install --requirement bench/requirements.txt")
    # Every scan that a query has counts, even where Spark could do two of them in one.
    no_reuse = {"spark.sql.exchange.reuse": "false", "spark.sql.execution.reuseSubquery": "false"}
    with tempfile.TemporaryDirectory() as scratch, spark.session(Path(scratch)) as session:
        bench = Bench(Maintainer.find(Path(scratch)), Path(scratch), options)
        with spark.configured(session, no_reuse):
            compare(bench, session)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
