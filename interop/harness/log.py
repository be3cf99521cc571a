"""A minimal reader of JSON commits, so that tests can tell what a job did without asking it."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

Action = dict[str, Any]


def log_dir(table: Path) -> Path:
    return table / "_delta_log"


def commit_path(table: Path, version: int) -> Path:
    return log_dir(table) / f"{version:020d}.json"


def versions(table: Path) -> list[int]:
    return sorted(int(p.stem) for p in log_dir(table).glob("*.json") if p.stem.isdigit())


def latest(table: Path) -> int:
    return versions(table)[-1]


def actions(table: Path, version: int, kind: str) -> list[Action]:
    lines = commit_path(table, version).read_bytes().splitlines()
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def live(table: Path) -> list[Action]:
    """Returns the add actions of the latest version. The log must still begin at version 0."""
    adds: dict[str, Action] = {}
    for version in range(latest(table) + 1):
        # Removes go first: a new deletion vector removes and adds one path in one commit.
        for remove in actions(table, version, "remove"):
            adds.pop(unquote(remove["path"]), None)
        adds.update({unquote(add["path"]): add for add in actions(table, version, "add")})
    return list(adds.values())


def locate(table: Path, uri: str) -> Path:
    """Resolves a logged path, relative or absolute."""
    return table / unquote(urlparse(uri).path if uri.startswith("file:") else uri)


def live_files(table: Path) -> list[Path]:
    return [locate(table, add["path"]) for add in live(table)]


def data_files(table: Path) -> set[Path]:
    """Returns the data files on disk, live or not."""
    internal = {"_delta_log", "_change_data"}
    return {p for p in table.rglob("*.parquet") if p.relative_to(table).parts[0] not in internal}


def checkpoints(table: Path, version: int) -> list[Path]:
    return sorted(log_dir(table).glob(f"{version:020d}.checkpoint.*"))


def features(table: Path) -> set[str]:
    """Returns the writer features that the latest protocol lists."""
    protocols = [p for v in versions(table) for p in actions(table, v, "protocol")]
    return set(protocols[-1].get("writerFeatures") or [])
