"""Compares what each effort writes with what delta-rs writes, on TPC-H and on any Parquet files.

Run it as `python -m bench.race.sizes [FILE...]`. The rows of each file become a table of 40 Snappy
files. It exits 1 if a result is wrong, or an effort misses its limits.
"""

import sys
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from bench.race import cache, options, tables, workloads
from bench.race.engines import OURS, DeltaRs, Engine, Ours, other_efforts
from harness.maintainer import Maintainer

# The most that an effort may write, as a share of delta-rs's bytes: on each table, and on the mean.
LIMITS = {OURS: (1.0, 0.96), f"{OURS}, smallest": (0.92, 0.82)}


def main() -> int:
    parser = options.parser(__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.set_defaults(scale=0.1)
    args = parser.parse_args()
    chosen = [workloads.LINEITEM, workloads.ORDERS]
    for file in args.files:
        build = partial(tables.from_file, file)
        chosen.append(workloads.Workload(f"file-{file.stem}", workloads.COMPACT, build))

    with cache.scratch() as scratch:
        binary = Maintainer.find(scratch).binary
        fast, smallest = other_efforts(binary)
        ours: list[Engine] = [fast, Ours(binary), smallest]
        print(f"| Table | delta-rs | {' | '.join(engine.name for engine in ours)} |")
        print("|---|--:|" + "--:|" * len(ours))
        shares: dict[str, list[float]] = {engine.name: [] for engine in ours}
        for workload in chosen:
            source = workload.source(args.scale)
            their_cost, theirs = workloads.attempt(DeltaRs(), source, workload.job)
            assert theirs.mib
            cells = [f"{theirs.mib:.1f} MiB, {their_cost.cpu_seconds:.1f} s"]
            for engine in ours:
                cost, output = workloads.attempt(engine, source, workload.job)
                assert output.mib
                shares[engine.name].append(output.mib / theirs.mib)
                cells.append(f"{output.mib / theirs.mib:.2f}, {cost.cpu_seconds:.1f} s")
            print(f"| {workload.name.removeprefix('file-')} | {' | '.join(cells)} |")

    means = {name: geometric_mean(values) for name, values in shares.items()}
    print(f"| Geometric mean | | {' | '.join(f'{mean:.2f}' for mean in means.values())} |")
    missed = [n for n, (each, mean) in LIMITS.items() if max(shares[n]) > each or means[n] > mean]
    if missed:
        print(f"FAILED: over the limits: {'; '.join(missed)}", file=sys.stderr)
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
