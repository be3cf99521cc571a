"""What delta-rs finds in a table."""

from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder


def engine() -> str:
    return f"delta-rs {version('deltalake')}"


def read(table: Path, at: int | None = None) -> pa.Table:
    return _query(table, "SELECT * FROM t ORDER BY id", at)


def rows(table: Path, at: int | None = None) -> list[str]:
    """Returns the rows as text, in which NaN equals itself and -0.0 differs from 0.0."""
    return [repr(row) for row in read(table, at=at).to_pylist()]


def ids(table: Path, where: str = "true") -> list[int]:
    """A filter makes delta-rs skip files by the statistics in the log."""
    return list(_query(table, f"SELECT id FROM t WHERE {where} ORDER BY id")["id"].to_pylist())


def _query(table: Path, sql: str, at: int | None = None) -> pa.Table:
    query = QueryBuilder().register("t", DeltaTable(table, version=at))
    return pa.table(query.execute(sql).read_all())
