"""Writes a table with Spark. Every column is a function of `id`, so any rows can be made again."""

from dataclasses import dataclass, field
from pathlib import Path

from pyspark.sql import SparkSession

from harness.spark import delta_log

# A column's name, then its type as DDL and its value as SQL over `id`. None leaves it to Delta.
Columns = dict[str, tuple[str, str | None]]

_BASE: Columns = {"id": ("BIGINT", "id"), "note": ("STRING", "concat('row ', id)")}


@dataclass
class SparkTable:
    spark: SparkSession
    path: Path
    columns: Columns = field(default_factory=lambda: dict(_BASE))
    next_id: int = 0

    @property
    def name(self) -> str:
        return f"delta.`{self.path}`"

    def create(
        self,
        columns: Columns | None = None,
        layout: str = "",
        properties: dict[str, str] | None = None,
    ) -> None:
        self.columns |= columns or {}
        schema = ", ".join(f"`{name}` {ddl}" for name, (ddl, _) in self.columns.items())
        pairs = ", ".join(f"'{key}' = '{value}'" for key, value in (properties or {}).items())
        suffix = f"TBLPROPERTIES ({pairs})" if pairs else ""
        self.spark.sql(f"CREATE TABLE {self.name} ({schema}) USING delta {layout} {suffix}")

    def convert(self, columns: Columns, files: int) -> None:
        """Starts from plain Parquet files, which keep layouts that Delta's writer never picks."""
        self.columns |= columns
        self.next_id = files * 8
        rows = self.spark.sql(self._select(f"range(0, {self.next_id}, 1, {files})"))
        rows.write.parquet(str(self.path))
        (self.path / "_SUCCESS").unlink()
        self.spark.sql(f"CONVERT TO DELTA parquet.`{self.path}`")

    def alter(self, clause: str) -> None:
        self.spark.sql(f"ALTER TABLE {self.name} {clause}")

    def append(self, files: int = 1, rows_per_file: int = 8) -> None:
        """Commits new rows, as that many files in each partition."""
        start, self.next_id = self.next_id, self.next_id + files * rows_per_file
        source = self._select(f"range({start}, {self.next_id}, 1, {files})")
        self.spark.sql(f"INSERT INTO {self.name} ({', '.join(self._given())}) {source}")

    def merge(self, update: int, delete: int) -> int:
        """Updates one row, deletes one and inserts one, whose id it returns."""
        new, self.next_id = self.next_id, self.next_id + 1
        source = self._select(f"VALUES ({update}L), ({delete}L), ({new}L) AS ids(id)")
        names = self._given()
        self.spark.sql(f"""
            MERGE INTO {self.name} t USING ({source}) s ON t.id = s.id
            WHEN MATCHED AND s.id = {delete} THEN DELETE
            WHEN MATCHED THEN UPDATE SET note = 'merged'
            WHEN NOT MATCHED THEN INSERT ({", ".join(names)})
                VALUES ({", ".join(f"s.{name}" for name in names)})
        """)
        return new

    def change(self) -> None:
        """Runs MERGE, UPDATE and DELETE on ids below 16. Later files stay as they were written."""
        self.merge(update=1, delete=2)
        self.spark.sql(f"UPDATE {self.name} SET note = 'updated' WHERE id IN (4, 9)")
        self.spark.sql(f"DELETE FROM {self.name} WHERE id IN (6, 11, 12)")

    def checkpoint(self) -> None:
        delta_log(self.spark, self.path).checkpoint()

    def _given(self) -> dict[str, str]:
        return {f"`{name}`": value for name, (_, value) in self.columns.items() if value}

    def _select(self, ids: str) -> str:
        values = ", ".join(f"{value} AS {name}" for name, value in self._given().items())
        return f"SELECT {values} FROM {ids}"
