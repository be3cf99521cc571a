"""Judges what an engine left behind, from the table alone."""

import json
import math
import os
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean

import pyarrow.parquet as pq
from deltalake import DeltaTable

from bench import cluster_tables
from bench.limits import MIB
from bench.race import scan
from bench.race.cache import Source
from bench.race.job import Job
from harness import duck, log

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class WrongResultError(Exception):
    pass


@dataclass(frozen=True)
class Output:
    mib: float | None = None
    read_percent: float | None = None  # by a point query, on the mean of the clustered columns


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise WrongResultError(otherwise)


def _statistics(file: scan.File) -> None:
    stats, path = json.loads(file.add.get("stats") or "{}"), file.add["path"]
    require(stats.get("numRecords") == file.rows, f"{path} has a false number of rows")
    for column, (least, most) in file.bounds.items():
        nulls = stats.get("nullCount", {}).get(column)
        require(nulls == file.nulls[column], f"{path} has a false null count for {column}")
        if least is None:
            continue
        low, high = (stats.get(side, {}).get(column) for side in ("minValues", "maxValues"))
        require(low is not None and high is not None, f"{path} has no bounds for {column}")
        if isinstance(low, str) and isinstance(least, int):
            low, high = (
                (datetime.fromisoformat(t) - _EPOCH) // timedelta(microseconds=1)
                for t in (low, high)
            )
            high += 999  # the log cuts times to milliseconds
        require(low <= least and most <= high, f"{path} has false bounds for {column}")


def _layout(table: Path, job: Job, before: list[log.Action], new: list[log.Action]) -> None:
    """Leaves room for engines that size a file by its inputs."""
    room: Counter[str] = Counter()
    for add in before:
        room[scan.partition(add)] += add["size"]
    for partition, files in Counter(map(scan.partition, new)).items():
        most = 2 * math.ceil(room[partition] / job.target_bytes)
        require(files <= most, f"{files} files are too many for the target size")
    paths = [log.locate(table, add["path"]) for add in new]
    for add, path in zip(new, paths, strict=True):
        require(path.stat().st_size == add["size"], f"{path.name} has a false size")
        require(add["size"] <= 2 * job.target_bytes, f"{path.name} is twice the target size")
        groups = pq.read_metadata(path).num_row_groups
        require(groups <= 1 + add["size"] / MIB, f"{path.name} has small row groups")
    require(duck.codecs(paths) == {"ZSTD"}, "the output is not all zstd")


def _read_percent(source: Source, job: Job, live: list[log.Action], every_column: bool) -> float:
    shares = [
        cluster_tables.share_read(live, c, cluster_tables.probes(source.table, c)) for c in job.by
    ]
    # Too few files cannot be told from unordered ones.
    require(len(live) < 4 or min(shares) < 0.8, "no column can be skipped by")
    if every_column and len(live) >= 16:
        require(max(shares) <= 0.6, f"a point query on one column reads {max(shares):.0%}")
    return 100 * mean(shares)


def rewritten(source: Source, table: Path, job: Job, ours: bool = True) -> Output:
    """A peer's clustering may favour one column. Ours must serve them all."""
    before, live = log.live(source.table), log.live(table)
    old = {add["path"] for add in before}
    new = [add for add in live if add["path"] not in old]
    # Packing may leave a file in a bin of its own.
    require(new and len(live) - len(new) <= len(old) // 10, "files were not rewritten")
    require(all(log.locate(table, path).exists() for path in old), "old files were deleted")
    for version in range(log.latest(source.table) + 1, log.latest(table) + 1):
        actions = log.actions(table, version, "add") + log.actions(table, version, "remove")
        require(not any(a["dataChange"] for a in actions), f"version {version} changes data")
    require(not any(add.get("deletionVector") for add in live), "a deletion vector is left")
    _layout(table, job, before, new)
    files = scan.files(table, live)
    require(scan.checksums(files) == source.expected["rows"], "the rows changed")
    for file in files:
        _statistics(file)
    share = _read_percent(source, job, live, every_column=ours) if job.by else None
    return Output(cluster_tables.size(live) / MIB, share)


def checkpointed(source: Source, table: Path) -> Output:
    """Deletes the commits and the older checkpoint, so that the new one must stand alone."""
    version = log.latest(source.table)
    parts = log.checkpoints(table, version)
    require(parts, f"version {version} has no checkpoint")
    for path in log.log_dir(table).glob("0*"):
        if path not in parts:
            path.unlink()
    found = scan.listing(f"FROM read_parquet({list(map(str, parts))})")
    require(found == source.expected["listing"], "the files or their statistics changed")
    opened = DeltaTable(table, without_files=True)
    require(opened.version() == version, "the version changed")
    schema = json.loads(log.actions(source.table, 0, "metaData")[0]["schemaString"])
    require(json.loads(opened.schema().to_json()) == schema, "the schema changed")
    return Output(sum(part.stat().st_size for part in parts) / MIB)


def vacuumed(source: Source, table: Path) -> Output:
    left: list[str] = []
    for folder, folders, files in os.walk(table):
        folders[:] = [name for name in folders if name != "_delta_log"]
        prefix = Path(folder).relative_to(table)
        left += (f"{prefix}/{name}" for name in files)
    expected = source.expected["on_disk"]
    require(scan.names(left) == expected, f"the {len(left)} files left are not the live ones")
    logged = {path.name for path in log.log_dir(table).iterdir()}
    kept = all(path.name in logged for path in log.log_dir(source.table).iterdir())
    require(kept, "part of the log was deleted")
    return Output()


def result(source: Source, table: Path, job: Job, ours: bool) -> Output:
    if job.rewrites:
        return rewritten(source, table, job, ours)
    return checkpointed(source, table) if job.kind == "checkpoint" else vacuumed(source, table)
