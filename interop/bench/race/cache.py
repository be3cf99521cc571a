"""Tables that are built once, and the copies of them that engines work on."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

# Rows and checksums come from DuckDB's hash function, which may change with its version.
FOLDER = Path(tempfile.gettempdir()) / f"maintainer-race-{duckdb.__version__}"
CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Source:
    table: Path
    expected: dict[str, Any]  # what its builder says that a job must leave


def connect() -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return db


@contextmanager
def scratch() -> Iterator[Path]:
    """Yields a folder on the cache's file system, as hard links need."""
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER, prefix="scratch-") as folder:
        yield Path(folder)


def cached(name: str, scale: float, build: Callable[[Path, float], dict[str, Any]]) -> Source:
    home = FOLDER / f"{name}-{scale:g}"
    if not home.exists():
        print(f"Building {home.name}", flush=True)
        with scratch() as folder:
            draft = folder / "draft"
            draft.mkdir()
            (draft / "expected.json").write_text(json.dumps(build(draft / "table", scale)))
            draft.rename(home)
    return Source(home / "table", json.loads((home / "expected.json").read_text()))


def link(table: Path, to: Path) -> None:
    subprocess.run(["cp", "--recursive", "--link", table, to], check=True)


@contextmanager
def fresh(source: Source) -> Iterator[Path]:
    """Yields a hard-linked copy, with its files in the page cache and nothing left to flush."""
    with scratch() as folder:
        table = folder / "table"
        link(source.table, table)
        # The one file that an engine may change in place.
        hint = Path("_delta_log", "_last_checkpoint")
        if (table / hint).exists():
            (table / hint).unlink()
            shutil.copy(source.table / hint, table / hint)
        read_all = ["find", str(table), "-type", "f", "-size", "+0", "-exec", "cat", "{}", "+"]
        subprocess.run(read_all, stdout=subprocess.DEVNULL, check=True)
        subprocess.run(["sync", "--file-system", table], check=True)
        yield table
