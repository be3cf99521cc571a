"""On S3, commits exclude other writers in the way that the operator declares."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pytest
from deltalake import DeltaTable

from harness.daily_tasks import OLD, YOUNG, undo_expire_and_erase
from harness.maintainer import NO_RETENTION, REFUSED
from harness.remote import MinIO
from harness.servers import LOCK_TABLE, dynamodb, endpoint


def commit_by(engine):
    return json.dumps({"commitInfo": {"engineInfo": engine, "operation": "WRITE"}}).encode()


def entry_key(table, version):
    path = table.uri.replace("s3://", "s3a://")
    return {"tablePath": {"S": path}, "fileName": {"S": f"{version:020}.json"}}


def entry(table, version):
    return dynamodb("GetItem", TableName=LOCK_TABLE, Key=entry_key(table, version))["Item"]


@pytest.fixture
def locked(s3, policy):
    lock = {"endpoint": endpoint("DYNAMODB"), "scheme": "s3a"}
    # delta-rs only made the table, and has stopped.
    return policy(s3, commit="dynamodb", dynamodb=lock, accept_writers=["delta-rs"])


def test_no_mode_refuses_only_commits(s3, policy):
    before = s3.names()
    assert "delta-rs" in s3.run("compact", code=REFUSED)
    assert "delta-rs" in s3.run("run", policy(s3), code=REFUSED)
    assert s3.names() == before
    s3.run("checkpoint")
    s3.run("vacuum", *NO_RETENTION)


@pytest.mark.parametrize("flags", ["conditional --accept-writers spark", "exclusive"])
def test_spark_in_the_history(s3, flags):
    s3.put(f"_delta_log/{3:020}.json", commit_by("Apache-Spark/4.0.0 Delta-Lake/4.0.0"))
    assert "Spark" in s3.run("compact", "--commit", "conditional", code=REFUSED)
    s3.run("compact", "--commit", *flags.split())
    assert s3.log(".json")[-1] == 4


def test_delta_rs_writes_while_we_maintain(s3, policy):
    def write():
        for first in range(12, 172, 4):
            s3.append(range(first, first + 4))

    flag = policy(s3, commit="conditional")
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        while not writer.done():
            s3.run("run", flag)
        writer.result()

    assert [row["id"] for row in s3.rows()] == list(range(172))
    history = DeltaTable(s3.uri, storage_options=s3.options).history()
    operations = [commit["operation"] for commit in history]
    assert "OPTIMIZE" in operations[operations.index("WRITE") :]


def test_dynamodb_refuses_delta_rs_without_the_lock(s3: MinIO, policy: Callable[..., str]) -> None:
    before = s3.names()
    flag = policy(s3, commit="dynamodb", dynamodb={"endpoint": endpoint("DYNAMODB")})
    assert "does not take the DynamoDB lock" in s3.run("compact", flag, code=REFUSED)
    assert s3.names() == before


def test_dynamodb_finishes_a_half_finished_commit(s3, locked):
    rows, temp = s3.rows(), f".tmp/{3:020}.json.spark"
    s3.put(f"_delta_log/{temp}", commit_by("Apache-Spark/4.0.0 Delta-Lake/4.0.0"))
    claim = entry_key(s3, 3) | {"tempPath": {"S": temp}, "complete": {"S": "false"}}
    dynamodb("PutItem", TableName=LOCK_TABLE, Item=claim)

    s3.run("compact", locked)

    assert s3.log(".json") == [0, 1, 2, 3, 4]
    assert entry(s3, 3)["tempPath"] == {"S": temp}
    assert entry(s3, 3)["complete"] == entry(s3, 4)["complete"] == {"S": "true"}
    assert s3.rows() == rows


def test_dynamodb_orders_rival_maintainers(s3, locked):
    rows = s3.rows()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: s3.run("compact", "--full", locked), range(8)))
    s3.run("vacuum", *NO_RETENTION, locked)

    assert s3.rows() == rows
    ours, names = s3.log(".json")[3:], s3.names()
    assert ours
    for version in ours:
        assert f"_delta_log/{entry(s3, version)['tempPath']['S']}" in names


def test_daily_tasks_under_the_dynamodb_lock(s3, locked, tmp_path):
    s3.append(range(OLD, YOUNG + 1, YOUNG - OLD))

    def run(command, *flags):
        said = s3.run(command, *flags, locked, "--output=json", "--log-level=error")
        return json.loads(said)["tables"][0]

    undo_expire_and_erase(run, lambda: s3.download(tmp_path))

    assert entry(s3, s3.log(".json")[-1])["complete"] == {"S": "true"}
    assert [row["id"] for row in s3.rows()] == [YOUNG]
