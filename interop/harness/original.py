"""A table as Spark wrote it. Tests maintain copies of it, and compare them with what Spark read."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from harness import disk, log, spark_read
from harness.spark_table import SparkTable


@dataclass
class Original:
    table: SparkTable
    row_ids: bool
    filters: list[str]

    def copy(self, folder: Path) -> SparkTable:
        return replace(self.table, path=disk.copy(self.table.path, folder))

    def read(self, path: Path, **options: int) -> list[str]:
        """Reads a copy in the way that rows was read."""
        return spark_read.rows(self.table.spark, path, self.row_ids, **options)

    @cached_property
    def version(self) -> int:
        return log.latest(self.table.path)

    @cached_property
    def rows(self) -> list[str]:
        return self.read(self.table.path)

    @cached_property
    def matches(self) -> dict[str, list[int]]:
        found = spark_read.matches(self.table.spark, self.table.path, self.filters)
        assert all(found.values()), f"a filter that matches nothing tests nothing: {found}"
        return found
