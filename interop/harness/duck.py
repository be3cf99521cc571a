"""DuckDB as a second Parquet reader. Its Delta extension is a download, so it is given files."""

from pathlib import Path
from typing import Any

import duckdb


def _query(sql: str, **files: list[Path]) -> list[tuple[Any, ...]]:
    settings: dict[str, Any] = {"autoinstall_known_extensions": False, "threads": 2}
    with duckdb.connect(config=settings) as db:
        for view, paths in files.items():
            names = [str(path) for path in paths]
            db.read_parquet(names, union_by_name=True, hive_partitioning=False).create_view(view)
        return db.sql(sql).fetchall()


def differing_ids(before: list[Path], after: list[Path]) -> list[int]:
    """Returns the first ids of rows that are not equally often in both sets of files."""
    sql = """
        WITH both_sides AS (
            SELECT *, 1 AS side FROM earlier UNION ALL BY NAME SELECT *, -1 AS side FROM later
        ), balance AS (
            SELECT * EXCLUDE (side), sum(side) AS excess FROM both_sides GROUP BY ALL
        )
        SELECT DISTINCT id FROM balance WHERE excess <> 0 ORDER BY id LIMIT 20
    """
    return [row[0] for row in _query(sql, earlier=before, later=after)]


def ids(files: list[Path], where: str) -> list[int]:
    """Filters rows, which makes DuckDB skip row groups by the statistics in their footers."""
    return [row[0] for row in _query(f"SELECT id FROM t WHERE {where} ORDER BY id", t=files)]


def codecs(files: list[Path]) -> set[str]:
    """Returns the codecs by their names in the format, which pyarrow does not tell apart."""
    with duckdb.connect() as db:
        sql = "SELECT DISTINCT compression FROM parquet_metadata(?)"
        return {row[0] for row in db.execute(sql, [[str(path) for path in files]]).fetchall()}
