"""Builds the tables that are rewritten. pyarrow writes their files, so no entrant does."""

import json
import random
import shutil
import subprocess
import sys
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import Schema

from bench.race import cache, rows, scan
from harness import log

WRITTEN_MILLIS = rows.START_MICROS // 1000
INDEXED_COLUMNS = 32  # Delta's default
_FILES_PER_COMMIT = 100
_ROWS_PER_QUERY = 20_000


def header(schema: pa.Schema, partition_by: list[str]) -> list[log.Action]:
    metadata = {
        "id": str(uuid.UUID(int=rows.SEED)),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": Schema.from_arrow(schema).to_json(),
        "partitionColumns": partition_by,
        # Or else a checkpoint would be two jobs for some engines, and one for others.
        "configuration": {"delta.enableExpiredLogCleanup": "false"},
        "createdTime": WRITTEN_MILLIS,
    }
    return [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata}]


def commit(table: Path, version: int, actions: Iterable[log.Action]) -> None:
    log.log_dir(table).mkdir(parents=True, exist_ok=True)
    log.commit_path(table, version).write_text("".join(json.dumps(a) + "\n" for a in actions))


def _as_json(value: object) -> str | float:
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return value.isoformat() if isinstance(value, date) else float(str(value))


def _stats(part: pa.Table) -> str:
    low, high, nulls = {}, {}, {}
    for name in part.column_names[:INDEXED_COLUMNS]:
        column = part[name]
        if pa.types.is_nested(column.type):
            continue
        nulls[name] = column.null_count
        if column.null_count < len(column) and column.type != pa.bool_():
            low[name], high[name] = pc.min_max(column).as_py().values()
    stats = {"numRecords": len(part), "minValues": low, "maxValues": high, "nullCount": nulls}
    return json.dumps(stats, default=_as_json)


def add_of(table: Path, path: Path, part: pa.Table, partition: dict[str, str]) -> log.Action:
    add = {
        "path": str(path.relative_to(table)),
        "partitionValues": partition,
        "size": path.stat().st_size,
        "modificationTime": WRITTEN_MILLIS,
        "dataChange": True,
        "stats": _stats(part),
    }
    return {"add": add}


def _finish(table: Path, first: list[log.Action], adds: list[log.Action]) -> dict[str, Any]:
    commit(table, 0, first)
    for version, start in enumerate(range(0, len(adds), _FILES_PER_COMMIT), 1):
        commit(table, version, adds[start : start + _FILES_PER_COMMIT])
    return {"files": len(adds), "rows": scan.checksums(scan.files(table, log.live(table)))}


@dataclass(frozen=True)
class Seeded:
    """A table whose number of files, but not their size, grows with the scale."""

    columns: rows.Columns
    files: int
    rows_per_file: int  # give or take a fifth
    codec: str = "snappy"
    partitions: int = 0

    def parts(self, scale: float) -> Iterator[pa.Table]:
        chance = random.Random(rows.SEED)
        files = max(round(self.files * scale), 2 * (self.partitions or 1))
        sizes = [round(self.rows_per_file * chance.uniform(0.8, 1.2)) for _ in range(files)]
        starts = [0, *accumulate(sizes)]
        step = max(_ROWS_PER_QUERY // self.rows_per_file, 1)
        with cache.connect() as db:
            for n in range(0, files, step):
                first, end = starts[n], starts[min(n + step, files)]
                block = pa.table(db.sql(rows.select(self.columns, first, end - first)))
                for start, size in zip(starts[n:], sizes[n : n + step], strict=False):
                    yield block.slice(start - first, size)

    def __call__(self, table: Path, scale: float) -> dict[str, Any]:
        adds, keys = [], ["hub"] if self.partitions else []
        for n, part in enumerate(self.parts(scale)):
            partition = {"hub": f"h{n % self.partitions}"} if self.partitions else {}
            folder = table.joinpath(*(f"{key}={value}" for key, value in partition.items()))
            folder.mkdir(parents=True, exist_ok=True)
            path = folder / f"part-{n:05}.{self.codec}.parquet"
            pq.write_table(part, path, compression=self.codec, store_schema=False)
            adds.append(add_of(table, path, part, partition))
        schema = pa.schema([*part.schema, *(pa.field(key, pa.string()) for key in keys)])
        return _finish(table, header(schema, keys), adds)


def _without_views(schema: pa.Schema) -> pa.Schema:
    return pa.schema(
        (field.name, pa.string() if field.type == pa.string_view() else field.type)
        for field in schema
    )


def tpch(name: str, table: Path, scale: float) -> dict[str, Any]:
    """Logs the generator's own Parquet files, at a scale factor equal to the scale."""
    if not shutil.which("tpchgen-cli"):
        sys.exit(f"{name} needs tpchgen-cli: pip install --requirement bench/requirements.txt")
    parts = max(round(200 * scale), 2)
    options = [f"--scale-factor={scale}", f"--parts={parts}", f"--output-dir={table.parent}"]
    command = ["tpchgen-cli", "parquet", f"--tables={name}", "--compression=SNAPPY", "--quiet"]
    subprocess.run([*command, *options], check=True)
    (table.parent / name).rename(table)
    paths = sorted(table.glob("*.parquet"))
    schema = _without_views(pq.read_schema(paths[0]))
    adds = [add_of(table, path, pq.read_table(path).cast(schema), {}) for path in paths]
    return _finish(table, header(schema, []), adds)


def from_file(source: Path, table: Path, _scale: float) -> dict[str, Any]:
    """Cuts the rows of a Parquet file into 40 Snappy files."""
    schema = _without_views(pq.read_schema(source))
    whole = pq.read_table(source).cast(schema)
    table.mkdir()
    adds, step = [], len(whole) // 40 + 1
    for start in range(0, len(whole), step):
        part, path = whole.slice(start, step), table / f"part-{start:09}.snappy.parquet"
        pq.write_table(part, path, store_schema=False)
        adds.append(add_of(table, path, part, {}))
    return _finish(table, header(schema, []), adds)
