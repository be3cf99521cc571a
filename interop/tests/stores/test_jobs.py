"""Every job runs on every server, and delta-rs finds the same rows afterwards."""

import json
from pathlib import Path

from harness import servers
from harness.maintainer import COMPACT, NO_RETENTION, ZORDER, Maintainer
from harness.remote import Azurite

FIXTURES = Path(__file__).parents[3] / "testdata" / "tables"
PARTITIONS = 2


def test_every_job(table, policy):
    for step, job in enumerate([COMPACT, ZORDER, ("run", policy(table))]):
        table.append(range(step * 20, step * 20 + 10))
        table.append(range(step * 20 + 10, step * 20 + 20))
        rows, before = table.rows(), table.live()
        table.run(*job)
        assert len(table.live()) < len(before), job
        assert table.rows() == rows
    assert table.log(".checkpoint.parquet") == table.log(".json")[-1:]
    # The single jobs' commits come from the log, and the requests from the pass's history.
    totals = json.loads(table.run("report", "--output", "json"))["totals"]
    assert totals["files_removed"] == len(table.data_files() - table.live())
    assert totals["commits"] == 3
    assert totals["requests"] > 0

    table.append(range(60, 64))
    rows, latest = table.rows(), table.log(".json")[-1]
    table.run("checkpoint")
    table.run("clean-log", *NO_RETENTION)
    assert table.log(".json") == table.log(".checkpoint.parquet") == [latest]

    table.put("orphan.parquet", b"x")
    assert table.data_files() > table.live()
    table.run("vacuum", *NO_RETENTION)
    assert table.data_files() == table.live()
    assert table.rows() == rows

    table.append(range(64, 68))
    assert [row["id"] for row in table.rows()] == list(range(68))


def test_purge(table):
    """delta-rs writes no deletion vectors, so this table is Spark's."""
    table.upload(FIXTURES / "spark-deletion-vectors")
    expected = json.loads((FIXTURES / "spark-deletion-vectors.json").read_text())["ids"]

    table.run("purge", "--accept-writers", "spark")
    table.run("vacuum", *NO_RETENTION)

    assert not [name for name in table.data_files() if name.startswith("deletion_vector")]
    assert [row["id"] for row in table.rows()] == expected


def test_undo_expire_and_erase(table):
    table.append(range(4))
    table.append(range(4, 8))
    small = table.live()
    table.run(*COMPACT)
    table.run("undo")
    assert table.live() == small

    # The ids count as seconds since 1970, so this one is far too young to expire.
    young = 2**31 - 1
    table.append(range(young, young + 1))
    table.run("expire", "--column=id", "--format=epoch_seconds", "--after=1d", "--max-share=90%")
    table.run("erase", "--yes")
    assert table.data_files() == table.live()

    table.append(range(1))
    assert [row["id"] for row in table.rows()] == [0, young]


def test_a_hook_is_told_once_by_runs_on_different_machines(table, hook, tmp_path_factory):
    url, events = hook
    policy = tmp_path_factory.mktemp("policy") / "policy.json"
    policy.write_text(json.dumps({"notify": [{"url": url}], "tables": [{"path": table.uri}]}))
    table.append(range(4))

    sound = json.dumps({"commitInfo": {"engineInfo": "delta-rs:py-1.6.6"}}).encode()
    for commit, code in [(b"spoilt", 1), (sound, 0)]:
        table.put(f"_delta_log/{1:020}.json", commit)
        for _ in range(2):
            cache = str(tmp_path_factory.mktemp("cache"))
            table.run("run", "--force", f"--config={policy}", code=code, XDG_CACHE_HOME=cache)

    assert events == ["failure", "recovery"]


def test_policy_gives_the_endpoint(table, policy):
    table.append(range(4))
    table.append(range(4, 8))
    endpoint, _ = table.misdirect()

    table.run("compact", policy(table, endpoint=endpoint))

    assert len(table.live()) == PARTITIONS


def test_see_and_undo(table):
    table.append(range(4))
    rows, version = table.rows(), table.log(".json")[-1]
    table.append(range(4, 8))
    table.run(*COMPACT)
    for command in (("inspect", "--orphans"), ("check", "--deep"), ("history",)):
        table.run(*command)

    table.run("restore", "--version", str(version))
    assert table.rows() == rows

    lost = {"path": "lost.parquet", "partitionValues": {"part": "0"}, "size": 1}
    commit = [
        {"commitInfo": {"engineInfo": "delta-rs:py-1.6.6"}},
        {"add": lost | {"modificationTime": 0, "dataChange": True}},
    ]
    name = f"_delta_log/{table.log('.json')[-1] + 1:020}.json"
    table.put(name, "\n".join(map(json.dumps, commit)).encode())
    table.run("check", code=1)
    table.run("check", "--repair", "--yes")
    assert table.rows() == rows


def test_vacuum_leaves_a_blob_that_has_a_snapshot(maintainer: Maintainer) -> None:
    table = Azurite(maintainer)
    table.append(range(4))
    for name in "backed-up.parquet", "orphan.parquet":
        table.put(name, b"x")
    blob = f"{servers.endpoint('AZURITE')}/{servers.BUCKET}/{table.key}/backed-up.parquet"
    servers.http("PUT", f"{blob}?comp=snapshot&{servers.azure_sas()}")

    output = table.run("vacuum", *NO_RETENTION, code=1)

    assert "backed-up.parquet cannot be deleted: SnapshotsPresent" in output
    assert table.data_files() - table.live() == {"backed-up.parquet"}
