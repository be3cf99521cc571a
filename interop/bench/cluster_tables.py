"""Seeded tables for the clustering benchmark, and what their logs say about skipping."""

import json
import os
import random
import shutil
import string
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from harness import log

CACHE = Path(tempfile.gettempdir()) / "maintainer-clustering"
PROBES = 200

_TYPES = {"int64": "long", "string": "string", "timestamp[us, tz=UTC]": "timestamp"}
_ALPHABET = (string.ascii_letters + string.digits + "-_").encode() * 4


def _uniform(rows: int, seed: str) -> pa.Array:
    return pc.random(rows, initializer=random.Random(seed).getrandbits(31))


def _integers(values: pa.Array, below: int) -> pa.Array:
    return pc.floor(pc.multiply(values, float(below))).cast(pa.int64())


def points(first: int, rows: int, text: int = 0) -> pa.Table:
    """Returns an id, two independent uniform integers and, if asked, a random string."""
    columns = {"id": pa.arange(first, first + rows)}
    for name in ("x", "y"):
        columns[name] = _integers(_uniform(rows, f"{name}{first}"), 10**9)
    if text:
        letters = pa.py_buffer(random.Random(first).randbytes(rows * text).translate(_ALPHABET))
        fixed = pa.Array.from_buffers(pa.binary(text), rows, [None, letters])
        columns["text"] = fixed.cast(pa.binary()).cast(pa.string())
    return pa.table(columns)


def visits(first: int, rows: int) -> pa.Table:
    """Returns a skewed integer, a time in one year and a URL, each independent of the others."""
    micros = _integers(_uniform(rows, f"time{first}"), 365 * 86_400 * 10**6)
    page = _integers(_uniform(rows, f"url{first}"), 10**6).cast(pa.string())
    return pa.table(
        {
            "id": pa.arange(first, first + rows),
            # Log-uniform: half the rows belong to a thousandth of the accounts.
            "account": _integers(pc.power(1e6, _uniform(rows, f"account{first}")), 1),
            "time": pc.add(micros, 1_704_067_200 * 10**6).cast(pa.timestamp("us", "UTC")),
            "url": pc.binary_join_element_wise("https://example.com/page/", page, ""),
        }
    )


def _header(schema: pa.Schema) -> list[log.Action]:
    fields = [
        {"name": f.name, "type": _TYPES[str(f.type)], "nullable": True, "metadata": {}}
        for f in schema
    ]
    metadata = {
        "id": str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": [],
        "configuration": {},
    }
    return [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata}]


def append(table: Path, rows: pa.Table) -> None:
    """Commits one file, and creates the table if need be. Queries never ask for `text`."""
    log.log_dir(table).mkdir(parents=True, exist_ok=True)
    version = max(log.versions(table), default=-1) + 1
    path = table / f"part-{version:05d}.snappy.parquet"
    pq.write_table(rows, path, use_dictionary=False, row_group_size=250_000)
    bounds = {n: pc.min_max(rows[n]).as_py() for n in rows.column_names if n != "text"}
    stats = {
        "numRecords": rows.num_rows,
        "minValues": {name: bound["min"] for name, bound in bounds.items()},
        "maxValues": {name: bound["max"] for name, bound in bounds.items()},
        "nullCount": dict.fromkeys(rows.column_names, 0),
    }
    now = int(time.time() * 1000)
    add = {
        "path": path.name,
        "partitionValues": {},
        "size": path.stat().st_size,
        "modificationTime": now,
        "dataChange": True,
        "stats": json.dumps(stats, default=lambda t: t.isoformat(timespec="milliseconds")),
    }
    info = {"timestamp": now, "operation": "WRITE", "isBlindAppend": True}
    actions = [{"commitInfo": info}, *([] if version else _header(rows.schema)), {"add": add}]
    log.commit_path(table, version).write_text("".join(json.dumps(a) + "\n" for a in actions))


def cached(name: str, rows: int, per_file: int, make: Callable[[int, int], pa.Table]) -> Path:
    """Builds a table unless an earlier run has. Work on a copy of it."""
    table = CACHE / f"{name}-{rows}"
    if not table.exists():
        CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            for first in range(0, rows, per_file):
                append(Path(scratch, name), make(first, min(per_file, rows - first)))
            Path(scratch, name).rename(table)
    return table


def copy(table: Path, to: Path) -> Path:
    """Copies the log, and links the live files, which nothing changes in place."""
    shutil.copytree(log.log_dir(table), log.log_dir(to))
    for path in log.live_files(table):
        os.link(path, to / path.name)
    return to


def size(adds: Iterable[log.Action]) -> int:
    return sum(add["size"] for add in adds)


def checksum(table: Path) -> tuple[Any, ...]:
    """Returns the number of rows and a sum of their hashes, which does not depend on the order."""
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        files = db.read_parquet([str(path) for path in log.live_files(table)])
        terms = (f"epoch_us({c})" if c == "time" else c for c in files.columns)
        return files.aggregate(f"count(*), sum(hash({', '.join(terms)}))").fetchall()[0]


def probes(table: Path, column: str) -> list[Any]:
    """Draws values from the rows, so that a frequent value is asked for as often."""
    values = pq.read_table(sorted(log.live_files(table)), columns=[column])[column]
    return list(
        values.take(random.Random(column).choices(range(len(values)), k=PROBES)).to_pylist()
    )


def share_read(adds: Sequence[log.Action], column: str, values: Sequence[Any]) -> float:
    """Returns the mean share of bytes in the files that the log's statistics cannot rule out."""
    read = 0
    for add in adds:
        stats = json.loads(add.get("stats") or "{}")
        low, high = (stats.get(side, {}).get(column) for side in ("minValues", "maxValues"))
        if low is None or high is None:
            read += add["size"] * len(values)
            continue
        if isinstance(values[0], datetime):
            # The log cuts times to milliseconds.
            low = datetime.fromisoformat(low)
            high = datetime.fromisoformat(high) + timedelta(milliseconds=1)
        read += add["size"] * sum(low <= value <= high for value in values)
    return float(read / (size(adds) * len(values)))
