"""What DuckDB finds in a table's files and checkpoints. It shares no code with any entrant."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.race import cache
from harness import log

_BOUNDED_TYPES = ("long", "integer", "double", "string", "timestamp")
_BOUNDED_COLUMNS = 8


@dataclass
class File:
    add: log.Action
    rows: int
    checksum: int
    bounds: dict[str, list[Any]]  # minimum and maximum, with times in microseconds
    nulls: dict[str, int]


def metadata(table: Path) -> log.Action:
    return [m for v in log.versions(table) for m in log.actions(table, v, "metaData")][-1]


def stored_name(field: dict[str, Any]) -> str:
    return str(field["metadata"].get("delta.columnMapping.physicalName", field["name"]))


def stored_fields(table: Path) -> list[dict[str, Any]]:
    found = metadata(table)
    fields = json.loads(found["schemaString"])["fields"]
    return [field for field in fields if field["name"] not in found["partitionColumns"]]


def _value(field: dict[str, Any]) -> str:
    # DuckDB gives INT96 and INT64 timestamps different types.
    name = f'"{stored_name(field)}"'
    return f"epoch_us({name})" if field["type"] == "timestamp" else name


def files(table: Path, adds: Sequence[log.Action], where: str = "true") -> list[File]:
    """Hashes every column, and takes the statistics of the first few plain ones."""
    fields = stored_fields(table)
    bounded = [f for f in fields if f["type"] in _BOUNDED_TYPES][:_BOUNDED_COLUMNS]
    bounds = ", ".join(f"'{stored_name(f)}': [min({_value(f)}), max({_value(f)})]" for f in bounded)
    nulls = ", ".join(f"'{stored_name(f)}': count(*) - count({_value(f)})" for f in bounded)
    sql = f"""
        SELECT _source_file, count(*), sum(hash(hash({", ".join(map(_value, fields))}))),
            {{{bounds}}}, {{{nulls}}}
        FROM read_parquet(?, filename = '_source_file', hive_partitioning = false)
        WHERE {where} GROUP BY _source_file
    """
    by_path = {str(log.locate(table, add["path"])): add for add in adds}
    with cache.connect() as db:
        found = db.execute(sql, [list(by_path)]).fetchall()
    return [File(by_path[path], *rest) for path, *rest in found]


def partition(add: log.Action) -> str:
    return json.dumps(add["partitionValues"], sort_keys=True)


def checksums(found: Iterable[File]) -> dict[str, list[int]]:
    """Returns each partition's number of rows and the sum of their hashes."""
    sums: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    for file in found:
        sums[partition(file.add)][0] += file.rows
        sums[partition(file.add)][1] += file.checksum
    return dict(sums)


def listing(adds: str) -> list[int]:
    """Returns the number of adds that a query selects, and the sum of their hashes."""
    sql = f"""
        SELECT count(*), sum(hash(hash(
            "add".path, "add".partitionValues, "add".size, "add".modificationTime, "add".stats
        ))) FROM ({adds}) WHERE "add".path IS NOT NULL
    """
    with cache.connect() as db:
        return list(db.sql(sql).fetchall()[0])


def names(paths: Iterable[str]) -> list[int]:
    """Returns the number of paths, and a checksum that does not depend on their order."""
    ordered = sorted(paths)
    return [len(ordered), zlib.crc32("\n".join(ordered).encode())]
