"""The delta-rs tables."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, Transaction, write_deltalake

from scenarios import rs_rows

APP_ID, APP_VERSION = "loader", 7


def _append(path: Path, rows: rs_rows.Rows, batches: range, size: int = 8) -> None:
    for batch in batches:
        write_deltalake(path, rows(range(batch * size, (batch + 1) * size)), mode="append")


def _delete(path: Path) -> None:
    DeltaTable(path).delete("id IN (2, 11)")


def all_types(path: Path) -> None:
    _append(path, rs_rows.all_types, range(3), size=12)
    _delete(path)


def partitions(path: Path) -> None:
    """A partition column of each type, with nulls and characters that need escaping."""
    for start in (0, 8):
        rows = rs_rows.partitioned(range(start, start + 8))
        write_deltalake(path, rows, mode="append", partition_by=list(rs_rows.PARTITIONS))
    DeltaTable(path).delete("id = 2")


def schema_evolution(path: Path) -> None:
    """Files that lack a column, a struct's field, and a field inside a list."""
    for batch, generation in enumerate((0, 0, 1, 2)):
        rows = rs_rows.evolving(range(batch * 8, batch * 8 + 8), generation)
        write_deltalake(path, rows, mode="append", schema_mode="merge")
        if batch == 1:
            DeltaTable(path).delete("id = 2")


def checkpoint(path: Path) -> None:
    """Tombstones and a transaction id in a checkpoint, and commits after it."""
    properties = CommitProperties(app_transactions=[Transaction(APP_ID, APP_VERSION)])
    write_deltalake(path, rs_rows.plain(range(8)), commit_properties=properties)
    _append(path, rs_rows.plain, range(1, 3))
    _delete(path)
    DeltaTable(path).create_checkpoint()
    _append(path, rs_rows.plain, range(3, 5))


def change_feed(path: Path) -> None:
    """A change feed and a constraint. It turns append-only once it has its tombstones."""
    feed = {"delta.enableChangeDataFeed": "true"}
    write_deltalake(path, rs_rows.plain(range(8)), configuration=feed)
    DeltaTable(path).alter.add_constraint({"natural": "id >= 0"})
    _append(path, rs_rows.plain, range(1, 3))
    DeltaTable(path).update({"note": "'updated'"}, predicate="id = 4")
    _delete(path)
    DeltaTable(path).alter.set_table_properties({"delta.appendOnly": "true"})
    _append(path, rs_rows.plain, range(3, 4))


def timestamp_ntz(path: Path) -> None:
    for start in (0, 8, 16):
        rows = rs_rows.local_times(range(start, start + 8))
        write_deltalake(path, rows, mode="append", partition_by=["hour"])
    _delete(path)


@dataclass(frozen=True)
class Scenario:
    build: Callable[[Path], None]
    # Makes more rows in the table's final schema.
    rows: Callable[[range], pa.Table]

    @property
    def name(self) -> str:
        return "rs-" + self.build.__name__.replace("_", "-")


SCENARIOS = [
    Scenario(all_types, rs_rows.all_types),
    Scenario(partitions, rs_rows.partitioned),
    Scenario(schema_evolution, rs_rows.evolving),
    Scenario(checkpoint, rs_rows.plain),
    Scenario(change_feed, rs_rows.plain),
    Scenario(timestamp_ntz, rs_rows.local_times),
]

BY_NAME = {scenario.name: scenario for scenario in SCENARIOS}
