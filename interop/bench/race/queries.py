"""Times DuckDB on TPC-H queries, over what each engine and each effort makes of the same tables.

Run it as `python -m bench.race.queries`. It exits 1 if an answer differs, or if the queries take
longer on maintainer's default output than on a peer's, beyond the noise.
"""

import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from bench.race import cache, options, workloads
from bench.race.engines import OURS, DeltaRs, Engine, Ours, Spark, other_efforts
from harness import log
from harness.maintainer import Maintainer

NOISE = 0.03

# The queries of TPC-H that need no table but these two, with the specification's parameters.
QUERIES = {
    "Q1": """
        SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
            sum(l_extendedprice * (1 - l_discount)),
            sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
            avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
        FROM lineitem WHERE l_shipdate <= DATE '1998-09-02' GROUP BY ALL ORDER BY ALL""",
    "Q4": """
        SELECT o_orderpriority, count(*) FROM orders
        WHERE o_orderdate >= DATE '1993-07-01' AND o_orderdate < DATE '1993-10-01' AND EXISTS (
            FROM lineitem WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate)
        GROUP BY ALL ORDER BY ALL""",
    "Q6": """
        SELECT sum(l_extendedprice * l_discount) FROM lineitem
        WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
            AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24""",
    "Q12": """
        SELECT l_shipmode, count(*) FILTER (o_orderpriority IN ('1-URGENT', '2-HIGH')),
            count(*) FILTER (o_orderpriority NOT IN ('1-URGENT', '2-HIGH'))
        FROM orders JOIN lineitem ON o_orderkey = l_orderkey
        WHERE l_shipmode IN ('MAIL', 'SHIP') AND l_commitdate < l_receiptdate
            AND l_shipdate < l_commitdate
            AND l_receiptdate >= DATE '1994-01-01' AND l_receiptdate < DATE '1995-01-01'
        GROUP BY ALL ORDER BY ALL""",
}

Files = dict[str, list[Path]]
"""The live files of each table."""


def rewritten(engine: Engine, scale: float, kept: ExitStack) -> Files:
    files = {}
    for workload in (workloads.LINEITEM, workloads.ORDERS):
        table = kept.enter_context(cache.fresh(workload.source(scale)))
        engine.run(table, workload.job)
        files[workload.name] = log.live_files(table)
    return files


def ask(files: Files, query: str) -> tuple[float, list[tuple[Any, ...]]]:
    """Each query gets a new connection, so that DuckDB has nothing cached."""
    with cache.connect() as db:
        for name, paths in files.items():
            db.read_parquet(list(map(str, paths))).create_view(name)
        start = time.perf_counter()
        answer = db.sql(query).fetchall()
        return time.perf_counter() - start, answer


def fastest_times(outputs: dict[str, Files], runs: int) -> dict[str, dict[str, float]]:
    """The outputs take turns, so that a slow moment of the machine costs them all alike."""
    best = {engine: dict.fromkeys(QUERIES, float("inf")) for engine in outputs}
    for name, query in list(QUERIES.items()) * runs:
        answers = []
        for engine, files in outputs.items():
            seconds, answer = ask(files, query)
            best[engine][name] = min(best[engine][name], seconds)
            answers.append(answer)
        if any(answer != answers[0] for answer in answers):
            sys.exit(f"{name} has different answers on different outputs")
    return best


def main() -> int:
    parser = options.parser(__doc__)
    parser.add_argument("--no-spark", action="store_true")
    parser.set_defaults(runs=9)
    args = parser.parse_args()
    with ExitStack() as kept:
        scratch = kept.enter_context(cache.scratch())
        binary = Maintainer.find(scratch).binary
        ours: list[Engine] = [Ours(binary), *other_efforts(binary)]
        outputs = {engine.name: rewritten(engine, args.scale, kept) for engine in ours}
        with closing(Spark(scratch)) as spark:
            peers: list[Engine] = [DeltaRs()] if args.no_spark else [DeltaRs(), spark]
            outputs |= {peer.name: rewritten(peer, args.scale, kept) for peer in peers}
        best = fastest_times(outputs, args.runs)

    totals = {engine: sum(times.values()) for engine, times in best.items()}
    print(f"| Written by | {' | '.join(QUERIES)} | All |\n|---|{'--:|' * (len(QUERIES) + 1)}")
    for engine, times in best.items():
        cells = (f"{1000 * seconds:.0f} ms" for seconds in (*times.values(), totals[engine]))
        print(f"| {engine} | {' | '.join(cells)} |")
    return int(any(totals[OURS] > (1 + NOISE) * totals[peer.name] for peer in peers))


if __name__ == "__main__":
    sys.exit(main())
