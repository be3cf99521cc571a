"""Builds large logs with DuckDB, for the jobs that read no data file."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from bench.race import cache, rows, scan, tables
from harness import log

# So many commits load the table, and as many again replace some of its files.
COMMITS = 100

_SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "scanned_at": pa.timestamp("us", "UTC"),
        "barcode": pa.string(),
        "weight_kg": pa.float64(),
        "day": pa.date32(),
    }
)
_HEADER = tables.header(_SCHEMA, ["day"])


@dataclass(frozen=True)
class History:
    """Files are numbered. The first `live` are loaded, and the next `dead` each replace one."""

    live: int
    dead: int
    days: int

    def scaled(self, scale: float) -> "History":
        dead = max(round(self.dead * scale / COMMITS), 1) * COMMITS
        return History(dead * (self.live // self.dead), dead, max(round(self.days * scale), 1))

    def _adds(self, first: int, end: int, step: int = 1, where: str = "true") -> str:
        def bound(side: str, row: int, hour: str, grams: int) -> str:
            return f"""'{side}Values': {{
                'id': id * 1000000 + {row},
                'scanned_at': day || 'T{hour}:' || (10 + {rows.below(side + "m", 50)}) || ':'
                    || (10 + {rows.below(side + "s", 50)}) || '.000Z',
                'barcode': '{hour}' || {rows.token(side)},
                'weight_kg': ({grams} + {rows.below(side + "w", 1000)}) / 1000
            }}"""

        name = rows.token("a") + " || " + rows.token("b")
        return f"""
            SELECT {{
                'path': 'day=' || day || '/part-' || lpad((id % 200)::VARCHAR, 5, '0') || '-'
                    || ({name})::UUID || '-c000.snappy.parquet',
                'partitionValues': MAP {{'day': day}},
                'size': 65536 * kept + {rows.below("size", 65536)},
                'modificationTime': {tables.WRITTEN_MILLIS} + id,
                'dataChange': true,
                'stats': to_json({{
                    'numRecords': 200 * kept,
                    {bound("min", 0, "00", 0)},
                    {bound("max", 999_999, "23", 29_000)},
                    'nullCount': {{'id': 0, 'scanned_at': 0, 'barcode': 0, 'weight_kg': kept}}
                }})::VARCHAR
            }} AS "add"
            FROM (
                SELECT id, {rows.skewed("blocks", 4096)} AS kept,
                    (DATE '2024-12-31' - {rows.below("day", self.days)}::INTEGER)::VARCHAR AS day
                FROM range({first}, {end}, {step}) AS numbers(id) WHERE {where}
            )
        """

    def _replaced(self, first: int, end: int) -> str:
        stride = self.live // self.dead
        return self._adds(first * stride, end * stride, stride)

    def _live(self) -> str:
        kept = f"id >= {self.live} OR id % {self.live // self.dead} <> 0"
        return self._adds(0, self.live + self.dead, where=kept)

    def commits(self, table: Path) -> dict[str, Any]:
        """Writes the log as JSON alone."""
        tables.commit(table, 0, _HEADER)
        loaded, replaced = self.live // COMMITS, self.dead // COMMITS
        remove = f"""{{'remove': {{
            'path': "add".path, 'deletionTimestamp': {tables.WRITTEN_MILLIS + 86_400_000},
            'dataChange': true, 'extendedFileMetadata': true,
            'partitionValues': "add".partitionValues, 'size': "add".size
        }}}}"""
        add = """SELECT to_json({'add': "add"}) FROM"""
        with cache.connect() as db:
            for n in range(COMMITS):
                first, end = n * replaced, (n + 1) * replaced
                load = f"{add} ({self._adds(n * loaded, (n + 1) * loaded)})"
                replace = f"""
                    SELECT to_json({remove}) FROM ({self._replaced(first, end)})
                    UNION ALL {add} ({self._adds(self.live + first, self.live + end)})
                """
                for version, lines in ((1 + n, load), (1 + COMMITS + n, replace)):
                    path = log.commit_path(table, version)
                    db.execute(f"COPY ({lines}) TO '{path}' (FORMAT csv, HEADER false, QUOTE '')")
        return {"files": self.live, "listing": scan.listing(self._live())}

    def checkpoint(self, table: Path) -> None:
        """Checkpoints the last version of the load."""
        protocol, metadata = _HEADER[0]["protocol"], _HEADER[1]["metaData"]
        path = log.log_dir(table) / f"{COMMITS:020}.checkpoint.parquet"
        sql = f"""
            COPY (
                SELECT {protocol} AS protocol
                UNION ALL BY NAME SELECT {{
                    'id': '{metadata["id"]}',
                    'format': {{'provider': 'parquet', 'options': MAP {{}}::MAP(TEXT, TEXT)}},
                    'schemaString': '{metadata["schemaString"]}',
                    'partitionColumns': {metadata["partitionColumns"]},
                    'configuration': MAP {metadata["configuration"]},
                    'createdTime': {metadata["createdTime"]}
                }} AS metaData
                UNION ALL BY NAME ({self._adds(0, self.live)})
            ) TO '{path}' (FORMAT parquet, COMPRESSION snappy)
        """
        with cache.connect() as db:
            db.execute(sql)
        hint = {"version": COMMITS, "size": self.live + len(_HEADER)}
        (log.log_dir(table) / "_last_checkpoint").write_text(json.dumps(hint))

    def touch(self, table: Path, linked: bool = False) -> dict[str, Any]:
        """Creates the data files, empty and older than any retention.

        With `linked`, a folder's files are hard links to one, since a disk may lack the inodes.
        """
        with cache.connect() as db:
            live, dead = (
                [row[0] for row in db.sql(f'SELECT "add".path FROM ({adds})').fetchall()]
                for adds in (self._live(), self._replaced(0, self.dead))
            )
        first_in: dict[str, str] = {}
        for name in live + dead:
            folder, path = name.partition("/")[0], f"{table}/{name}"
            if folder not in first_in:
                (table / folder).mkdir()
                first_in[folder] = path
            elif linked:
                os.link(first_in[folder], path)
                continue
            Path(path).touch()
            os.utime(path, (tables.WRITTEN_MILLIS / 1000,) * 2)
        return {"on_disk": scan.names(live), "dead": scan.names(dead)}


LARGE = History(live=500_000, dead=50_000, days=1000)
HALF_DEAD = History(live=50_000, dead=50_000, days=1000)


def commits_only(table: Path, scale: float) -> dict[str, Any]:
    return LARGE.scaled(scale).commits(table)


def checkpointed(table: Path, scale: float) -> dict[str, Any]:
    source = cache.cached("checkpoint-json", scale, commits_only)
    cache.link(source.table, table)
    LARGE.scaled(scale).checkpoint(table)
    return source.expected


def half_dead(table: Path, scale: float) -> dict[str, Any]:
    history = HALF_DEAD.scaled(scale)
    expected = history.commits(table)
    history.checkpoint(table)
    return expected | history.touch(table)
