"""Turns a freshly written table into a fixture that can be committed and shipped in a Go module."""

import json
import shutil
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from harness import log

# Version checksums would be a third of all the bytes, so other tables keep only their newest.
_KEEP_CHECKSUMS = {"spark-checksums", "spark-combined"}

_PUNCTUATION = "!#$%&()+,-.=@[]^_{}~ "


def publish(table: Path, folder: Path, expected: dict[str, Any]) -> None:
    """Copies the table into the folder, with what its engine read beside it."""
    target = folder / table.name
    shutil.rmtree(target, ignore_errors=True)
    # Hadoop's checksums are no part of a table, and manifests hold absolute paths.
    shutil.copytree(table, target, ignore=shutil.ignore_patterns(".*", "_symlink_format_manifest"))
    if table.name not in _KEEP_CHECKSUMS:
        for checksum in sorted(log.log_dir(target).glob("*.crc"))[:-1]:
            checksum.unlink()
    _check_names(target)
    _check_relocatable(target, str(table.parent))
    (folder / f"{table.name}.json").write_text(json.dumps(expected) + "\n")


def _check_names(table: Path) -> None:
    seen: set[str] = set()
    for path in table.rglob("*"):
        legal = all(c.isalpha() or c in "0123456789" + _PUNCTUATION for c in path.name)
        if not legal or path.name.endswith(".") or str(path).casefold() in seen:
            raise ValueError(f"a Go module cannot hold {path}")
        seen.add(str(path).casefold())


def _check_relocatable(table: Path, origin: str) -> None:
    for path in filter(Path.is_file, table.rglob("*")):
        content = path.read_bytes()
        if path.suffix == ".parquet" and "_delta_log" in path.parts:
            content += repr(pq.ParquetFile(path).read().to_pylist()).encode()
        if origin.encode() in content:
            raise ValueError(f"{path} holds an absolute path")
