"""What delta-rs finds in a table."""

from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder


def engine() -> str:
    return f"delta-rs {version('deltalake')}"


def read(table: Path, where: str = "true", at: int | None = None) -> pa.Table:
    """Returns the rows in order of id. A filter makes delta-rs skip files by their statistics."""
    query = QueryBuilder().register("t", DeltaTable(table, version=at))
    return pa.table(query.execute(f"SELECT * FROM t WHERE {where} ORDER BY id").read_all())
