"""One trial of undo, expire, erase and report, for a table of either format on any store."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import traces

# Ids count as seconds since 1970, so that all but YOUNG expire.
OLD = 1234567890
YOUNG = 2**31 - 1


def undo_expire_and_erase(run: Callable[..., Any], download: Callable[[], Path]) -> None:
    """The table has small files with OLD and YOUNG, and is left with only YOUNG.

    `run` takes a command and flags, and returns the table's JSON. `download` makes a new copy.
    """
    (compacted,) = run("compact")["jobs"]
    (undone,) = run("undo")["jobs"]
    assert undone["files_added"] == compacted["files"] > compacted["files_added"]
    report = run("report")
    assert report["commits"] == 2
    assert report["files_removed"] == report["files_added"]
    assert report["bytes_removed"] == report["bytes_added"]

    flags = ["--column=id", "--format=epoch_seconds", "--after=1d", "--max-share=100%"]
    (expired,) = run("expire", *flags)["jobs"]
    assert run("report")["bytes_removed"] == report["bytes_removed"] + expired["bytes"]
    assert traces.holding(download(), str(OLD))

    assert run("erase", "--yes")["jobs"][-1]["erasure"]["result"] == "erased"
    assert traces.holding(download(), str(OLD)) == []
    assert run("report")["status"] == "done"
