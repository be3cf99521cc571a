"""Looks for a value in every file under a table, as it is stored and as it decodes."""

from collections.abc import Callable
from pathlib import Path

import pyarrow.parquet as pq


def holding(folder: Path, value: str, read_avro: Callable[[Path], str] | None = None) -> list[str]:
    """Names the files and folders that have a value."""

    def text_of(path: Path) -> str:
        if path.is_dir():
            return ""
        stored = path.read_bytes().decode("latin-1")
        if path.suffix == ".parquet":
            return stored + str(pq.ParquetFile(path).read().to_pylist())
        if path.suffix == ".avro" and read_avro:
            return stored + read_avro(path)
        return stored

    names = {path: str(path.relative_to(folder)) for path in folder.rglob("*")}
    return sorted(name for path, name in names.items() if value in name + text_of(path))
