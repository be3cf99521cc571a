"""Copies, compares and alters tables as plain files."""

import hashlib
import json
import os
import shutil
from pathlib import Path

from harness import log

_THREE_DAYS_NS = 3 * 24 * 3600 * 10**9


def copy(table: Path, folder: Path) -> Path:
    """Copies with modification times, which are the commit times of most tables."""
    return Path(shutil.copytree(table, folder / table.name))


def digest(table: Path) -> dict[Path, str]:
    files = filter(Path.is_file, table.rglob("*"))
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def age_log(table: Path) -> None:
    """Backdates the log, because log retention is rounded down to midnight."""
    for path in log.log_dir(table).rglob("*"):
        then = path.stat().st_mtime_ns - _THREE_DAYS_NS
        os.utime(path, ns=(then, then))


def keep_only_checkpoint(table: Path) -> None:
    """Leaves a reader nothing but the latest version's checkpoint to learn the table from."""
    version = log.latest(table)
    info = log.actions(table, version, "commitInfo")[0]
    keep = {*log.checkpoints(table, version), log.log_dir(table) / "_last_checkpoint"}
    for path in set(filter(Path.is_file, log.log_dir(table).iterdir())) - keep:
        path.unlink()
    # Readers want the commit to exist, and may take its time from it.
    log.commit_path(table, version).write_text(json.dumps({"commitInfo": info}) + "\n")
