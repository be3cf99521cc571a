"""Each job does its work under the least permissions that the manual gives it, on MinIO."""

import json
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from harness.maintainer import NO_RETENTION, Maintainer
from harness.permissions import documented, keys_for
from harness.remote import MinIO

FIXTURES = Path(__file__).parents[3] / "testdata" / "tables"
JOBS = documented()
MANIFESTS = "_symlink_format_manifest/"
DATA = "part="

# These are the command lines of each job, and the starts of names that it must add or delete.
WORK: dict[str, tuple[list[tuple[str, ...]], list[str]]] = {
    "plan": ([("plan",)], []),
    "inspect": ([("inspect", "--orphans")], []),
    "check": ([("check", "--deep")], []),
    "history": ([("history",)], []),
    "report": ([("report",)], []),
    "--dry-run": (
        [
            (*job, "--dry-run")
            for job in [
                ("run",),
                ("compact",),
                ("checkpoint",),
                ("vacuum", *NO_RETENTION),
                ("clean-log", *NO_RETENTION),
                ("restore", "--version", "0"),
            ]
        ],
        [],
    ),
    "checkpoint": ([("checkpoint",)], ["_delta_log/"]),
    "clean-log": ([("clean-log", *NO_RETENTION)], ["_delta_log/"]),
    "vacuum": ([("vacuum", *NO_RETENTION)], ["orphan"]),
    "compact": ([("compact",)], [DATA]),
    "zorder": ([("zorder", "--by", "id")], [DATA]),
    "purge": ([("purge", "--accept-writers", "spark")], ["_delta_log/"]),
    "restore": ([("restore", "--version", "0")], ["_delta_log/", MANIFESTS]),
    "undo": ([("undo",)], ["_delta_log/"]),
    "expire": ([("expire", "--column", "day", "--after", "30d")], [DATA, "_delta_log/"]),
    "erase": (
        [("erase", "--yes", "--accept-writers", "spark")],
        ["_delta_log/", "deletion_vector_"],
    ),
    "check --repair": ([("check", "--repair", "--yes")], ["_delta_log/"]),
    "pause": ([("pause", "--for", "1h")], ["_maintainer/"]),
    "resume": ([("resume",)], ["_maintainer/"]),
    "run": ([("run",)], [DATA, "_delta_log/", "_maintainer/"]),
}


def commit(table: MinIO, action: dict[str, object]) -> None:
    lines = [{"commitInfo": {"engineInfo": "delta-rs:py-1.6.6"}}, action]
    name = f"_delta_log/{table.log('.json')[-1] + 1:020}.json"
    table.put(name, "\n".join(map(json.dumps, lines)).encode())


def write_small_files(table: MinIO, folder: Path) -> None:
    """The table has symlink manifests, and its version 0 lacks the partition b."""
    for parts in ["a"], ["a", "b"], ["a", "b"]:
        rows = pa.table({"id": range(len(parts)), "part": parts})
        write_deltalake(folder, rows, mode="append", partition_by=["part"])
    # delta-rs refuses to set this property.
    first = folder / "_delta_log" / f"{0:020}.json"
    manifests = '"configuration":{"delta.compatibility.symlinkFormatManifest.enabled":"true"}'
    first.write_text(first.read_text().replace('"configuration":{}', manifests))
    table.upload(folder)


def table_with_work(maintainer: Maintainer, job: str, scratch: Path) -> MinIO:
    table = MinIO(maintainer)
    table.variables["MAINTAINER_COMMIT"] = "conditional"
    if job in ("purge", "erase"):
        table.upload(FIXTURES / "spark-deletion-vectors")
        return table
    if job == "expire":
        # The file lies across the limit, so it must be rewritten.
        days = [date(2000, 1, 1), *[date(9000, 1, 1)] * 9]
        rows = pa.table({"part": ["a"] * len(days), "day": days})
        write_deltalake(scratch / "table", rows, partition_by=["part"])
        table.upload(scratch / "table")
        return table
    write_small_files(table, scratch / "table")
    table.put("orphan.parquet", b"x")
    match job:
        case "restore" | "undo":
            table.run("compact")
        case "clean-log":
            table.run("checkpoint")
        case "resume":
            table.run("pause", "--for", "1h")
        case "check --repair":
            lost = {"path": "part=c/lost.parquet", "partitionValues": {"part": "c"}, "size": 1}
            commit(table, {"add": lost | {"modificationTime": 0, "dataChange": True}})
    return table


def test_every_documented_job_is_tried() -> None:
    assert JOBS.keys() == WORK.keys()


@pytest.mark.parametrize("job", JOBS)
def test_documented_permissions_suffice(
    maintainer: Maintainer, policy: Callable[[MinIO], str], tmp_path: Path, job: str
) -> None:
    table = table_with_work(maintainer, job, tmp_path)
    commands, must_change = WORK[job]
    before = table.names()
    keys = keys_for(table.key, JOBS[job])

    for name, *args in commands:
        output = table.run(name, *args, policy(table), code=0, **keys)
        assert "AccessDenied" not in output

    changed = table.names() ^ before
    for start in must_change:
        assert any(name.startswith(start) for name in changed), start
    assert not [name for name in changed if "probe" in name]


@pytest.mark.parametrize(
    ("job", "withdrawn"),
    [("plan", "reads"), ("checkpoint", "writes"), ("vacuum", "deletes"), ("restore", "deletes")],
)
def test_fewer_permissions_are_named_as_the_cause(
    maintainer: Maintainer, tmp_path: Path, job: str, withdrawn: str
) -> None:
    table = table_with_work(maintainer, job, tmp_path)
    fewer = replace(JOBS[job], **{withdrawn: ["elsewhere/"]})
    ((name, *args),), _ = WORK[job]

    output = table.run(name, *args, code=1, **keys_for(table.key, fewer))

    assert "lack a permission" in output
