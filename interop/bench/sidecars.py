"""Measures a V2 checkpoint after a few appends against a whole one, and holds it to a tenth."""

import json
import sys
import time
from pathlib import Path
from statistics import median

from deltalake import DeltaTable

from bench.limits import MIB, Bench
from bench.race import cache, logs, options, tables
from harness import log
from harness.maintainer import Maintainer

APPENDS = 10
FILES_PER_APPEND = 10
V2 = {
    "protocol": {
        "minReaderVersion": 3,
        "minWriterVersion": 7,
        "readerFeatures": ["v2Checkpoint"],
        "writerFeatures": ["v2Checkpoint"],
    }
}


def append(table: Path, model: log.Action) -> None:
    for _ in range(APPENDS):
        version = log.latest(table) + 1
        paths = [f"{model['path']}-{version}-{n}" for n in range(FILES_PER_APPEND)]
        tables.commit(table, version, ({"add": model | {"path": path}} for path in paths))


def log_bytes(table: Path) -> int:
    return sum(path.stat().st_size for path in log.log_dir(table).rglob("*.parquet"))


def checkpoint(bench: Bench, table: Path) -> tuple[float, float]:
    """Returns the seconds that it took, and the MiB that it wrote."""
    before, start = log_bytes(table), time.perf_counter()
    bench.maintainer.run(table, "checkpoint")
    return time.perf_counter() - start, (log_bytes(table) - before) / MIB


def attempt(bench: Bench, source: cache.Source) -> tuple[float, ...]:
    with cache.fresh(source) as table:
        model = log.actions(table, 1, "add")[0]
        tables.commit(table, log.latest(table) + 1, [V2])
        whole = checkpoint(bench, table)
        append(table, model)
        after_appends = checkpoint(bench, table)
        files = source.expected["files"] + APPENDS * FILES_PER_APPEND
        hint = json.loads((log.log_dir(table) / "_last_checkpoint").read_text())
        found = len(DeltaTable(table).file_uris())
        bench.require(found == hint["numOfAddFiles"] == files, f"delta-rs finds {found:,} files")
    return whole + after_appends


def main() -> int:
    args = options.parser(__doc__).parse_args()
    source = cache.cached("checkpoint", args.scale, logs.checkpointed)
    if args.prepare:
        return 0
    with cache.scratch() as scratch:
        bench = Bench(Maintainer.find(scratch), scratch, args)
        runs = [attempt(bench, source) for _ in range(args.runs)]
    whole_seconds, whole_mib, seconds, mib = map(median, zip(*runs, strict=True))
    print(f"A whole checkpoint takes {whole_seconds:.3f} s, and writes {whole_mib:.2f} MiB")
    print(f"After {APPENDS} appends it takes {seconds:.3f} s, and writes {mib:.2f} MiB")
    bench.limit("The share of the time", seconds / whole_seconds, 0.1)
    bench.limit("The share of the bytes", mib / whole_mib, 0.1)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
