"""Tables on MinIO that delta-rs writes, and that the policy knows only by their names in Glue."""

import json
import os
import subprocess
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pytest
from deltalake import DeltaTable
from pyiceberg.catalog.glue import GlueCatalog

from harness import lake_formation, servers
from harness.daily_tasks import OLD, YOUNG, undo_expire_and_erase
from harness.iceberg.in_catalog import take_turns
from harness.maintainer import NO_RETENTION, Maintainer
from harness.remote import CLOUD_VARIABLES, MinIO
from harness.serve import serving

BATCH = 4
DELTA = {"spark.sql.sources.provider": "delta"}


@dataclass
class Database:
    """A new database in Glue, and a policy for all of its tables."""

    maintainer: Maintainer
    policy: Path
    name: str = field(default_factory=lambda: f"db_{uuid.uuid4().hex}")
    catalog: dict[str, str] = field(default_factory=lambda: {"endpoint": servers.endpoint("GLUE")})
    variables: dict[str, str] = field(default_factory=dict)
    hooks: list[dict[str, str]] = field(default_factory=list)

    def register(self, name: str, **entry: Any) -> None:
        servers.glue("CreateTable", DatabaseName=self.name, TableInput={"Name": name, **entry})

    def table(self, name: str, by_spark: bool = False) -> MinIO:
        """Returns a table of small files."""
        table = MinIO(self.maintainer)
        for first in range(0, 3 * BATCH, BATCH):
            table.append(range(first, first + BATCH))
        storage: dict[str, Any] = {"Location": table.uri}
        if by_spark:
            storage["Location"] = f"s3://{servers.BUCKET}/{self.name}/{name}-__PLACEHOLDER__"
            storage["SerdeInfo"] = {"Parameters": {"path": table.uri}}
        self.register(name, Parameters=DELTA, StorageDescriptor=storage)
        return table

    def run(self, *args: str, code: int = 0, **defaults: Any) -> str:
        """Returns all that the binary printed."""
        due = {"writer_quiet": "0s", "compact": {"min_files": 2}, "checkpoint": {"every": 1}}
        policy = {
            "version": 1,
            "catalogs": [{"name": "aws", "type": "glue", **self.catalog}],
            "stores": [{"prefix": f"s3://{servers.BUCKET}", "commit": "conditional"}],
            "notify": self.hooks,
            "defaults": due | defaults,
            "tables": [
                {"catalog": "aws", "table": f"{self.name}.*"},
                {"catalog": "aws", "table": f"{self.name}.sorted*", "zorder": {"by": ["id"]}},
            ],
        }
        self.policy.write_text(json.dumps(policy))
        env = {k: v for k, v in os.environ.items() if not k.startswith(CLOUD_VARIABLES)}
        env |= {"AWS_EC2_METADATA_DISABLED": "true"} | MinIO(self.maintainer).variables
        command = [str(self.maintainer.binary), *args, f"--config={self.policy}"]
        done = subprocess.run(
            command, env=env | self.variables, capture_output=True, text=True, timeout=120
        )
        output = done.stdout + done.stderr
        assert done.returncode == code, f"{command} exited {done.returncode}, not {code}\n{output}"
        return output


@pytest.fixture
def database(maintainer: Maintainer, tmp_path: Path) -> Database:
    made = Database(maintainer, tmp_path / "policy.json")
    servers.glue("CreateDatabase", DatabaseInput={"Name": made.name})
    return made


def ids(table: MinIO) -> list[int]:
    return [row["id"] for row in table.rows()]


def our_operations(table: MinIO) -> list[dict[str, Any]]:
    history = DeltaTable(table.uri, storage_options=table.options).history()
    ours = [commit for commit in history if commit["engineInfo"].startswith("maintainer/")]
    return [commit["operationParameters"] for commit in ours]


@contextmanager
def appending(tables: list[MinIO], written: list[int]) -> Iterator[None]:
    """Appends the next ids to each table, and to `written`, until the block ends."""
    done = threading.Event()

    def append() -> None:
        while not done.is_set():
            batch = range(len(written), len(written) + BATCH)
            for table in tables:
                table.append(batch)
            written.extend(batch)

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(append)
        try:
            yield
        finally:
            done.set()
        writer.result()


def test_passes_beside_delta_rs(database: Database) -> None:
    plain = database.table("plain")
    clustered = database.table("sorted", by_spark=True)
    tables = [plain, clustered]
    database.register("a_link", TargetTable={"DatabaseName": database.name, "Name": "plain"})
    database.register("a_view", TableType="VIRTUAL_VIEW")
    database.register("parquet", Parameters={"classification": "parquet"})
    written = ids(plain)
    # Only the first vacuum lists the table. With no retention, it could take a writer's new file.
    vacuum = {"every": "0s", "retain": "0s", "allow_short_retention": True}
    assert f"{database.name}.sorted" in database.run("run", vacuum=vacuum)
    for table in tables:
        table.append(range(len(written), len(written) + BATCH))
    written = ids(plain)
    first_files = [table.live() for table in tables]

    with appending(tables, written):
        passes = 0
        while passes < 3 or len(written) < 12 * BATCH:
            database.run("run", vacuum=vacuum)
            passes += 1
            assert passes < 200, "the writer makes no progress"

    for table, first in zip(tables, first_files, strict=True):
        assert ids(table) == written
        assert not first & table.data_files()
        assert table.log(".checkpoint.parquet")
    assert our_operations(plain)
    assert any("id" in ours.get("zOrderBy", "") for ours in our_operations(clustered))

    for table in tables:
        table.append(range(len(written), len(written) + BATCH))
        assert ids(table) == list(range(len(written) + BATCH))


def test_a_placeholder_is_never_taken_for_a_location(database: Database) -> None:
    good = database.table("good")
    bystander = MinIO(database.maintainer)
    bystander.append(range(BATCH))
    bystander.append(range(BATCH))
    storage = {"Location": f"{bystander.uri}-__PLACEHOLDER__"}
    database.register("lost", Parameters=DELTA, StorageDescriptor=storage)
    before = bystander.names()

    output = database.run("run", code=1)

    assert f"{database.name}.lost" in output
    assert "placeholder" in output
    assert bystander.names() == before
    assert our_operations(good)


def test_lake_formations_keys_are_enough(database: Database) -> None:
    tables = {name: database.table(name) for name in ("plain", "sorted")}
    written = ids(tables["plain"])
    database.variables["AWS_ACCESS_KEY_ID"] = "unknown-to-minio"

    with lake_formation.started() as service:
        database.catalog["endpoint"] = service.url
        output = database.run("plan")
        assert sorted(service.asked) == [("plain", "SELECT"), ("sorted", "SELECT")]

        service.asked.clear()
        service.revoked_answers = 1
        output += database.run("run", "--log-level=debug")
        assert sorted(service.asked) in (
            [("plain", "ALL"), ("plain", "ALL"), ("sorted", "ALL")],
            [("plain", "ALL"), ("sorted", "ALL"), ("sorted", "ALL")],
        )
        for name in tables:
            output += database.run("vacuum", f"{database.name}.{name}", *NO_RETENTION)
        assert not [secret for secret in service.secrets if secret in output]

        service.asked.clear()
        database.catalog["credentials"] = "own"
        database.run("plan", code=1)
        assert not service.asked

    for table in tables.values():
        assert our_operations(table)
        assert table.data_files() == table.live()
        assert ids(table) == written


@pytest.fixture
def pyiceberg():
    settings = {
        "glue.endpoint": servers.endpoint("GLUE"),
        "s3.endpoint": servers.endpoint("MINIO"),
        "client.region": "us-east-1",
        "client.access-key-id": servers.ACCESS_KEY,
        "client.secret-access-key": servers.SECRET_KEY,
        "py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO",
    }
    return GlueCatalog("aws", **settings)


def test_an_iceberg_table(database, pyiceberg):
    location = f"s3://{servers.BUCKET}/{database.name}/events"
    take_turns(pyiceberg, f"{database.name}.events", location, database.run)


@pytest.fixture
def iceberg(database, pyiceberg):
    """An Iceberg table of two small files, and its place on MinIO."""
    place = MinIO(database.maintainer)
    rows = pa.table({"id": [OLD, YOUNG, 0]})
    table = pyiceberg.create_table(f"{database.name}.events", rows.schema, place.uri)
    table.append(rows.slice(0, 2))
    table.append(rows.slice(2))
    return table, place


def test_daily_tasks_on_an_iceberg_table(database, iceberg, tmp_path):
    table, place = iceberg

    def run(command, *flags):
        name = f"{database.name}.events"
        said = database.run(command, name, *flags, "--output=json", "--log-level=error")
        return json.loads(said)["tables"][0]

    undo_expire_and_erase(run, lambda: place.download(tmp_path))

    assert table.refresh().scan().to_arrow()["id"].to_pylist() == [YOUNG]


def test_a_whole_policy_and_its_hook_on_an_iceberg_table(database, iceberg, hook, tmp_path):
    table, place = iceberg
    url, events = hook
    database.hooks = [{"url": url}]

    database.run("pause", "--for=1h")
    assert "paused" in database.run("run")
    assert "paused" in database.run("inspect")
    database.run("check")
    assert len(table.refresh().snapshots()) == 2
    database.run("resume")

    name = table.current_snapshot().manifest_list.removeprefix(place.uri + "/")
    sound = (place.download(tmp_path) / name).read_bytes()
    for content, code in [(b"spoilt", 1), (sound, 0)]:
        place.put(name, content)
        for machine in "ab":
            database.variables["XDG_CACHE_HOME"] = str(tmp_path / f"{machine}{code}")
            database.run("run", "--force", code=code)
        database.run("check", code=code)

    assert events == ["failure", "recovery"]
    assert len(list(table.refresh().scan().plan_files())) == 1


def test_calls_for_an_iceberg_table(database, iceberg, tmp_path):
    table, place = iceberg
    token = tmp_path / "token"
    token.write_text("sesame")
    database.run("policy", "validate", schedule="@yearly")
    flag = f"--token-file={token}"
    with serving(database.maintainer, database.policy, flag, **place.variables) as service:

        def call(route, more=""):
            url = f"{service.url}/api/table/{route}?table={database.name}.events{more}"
            result = json.loads(servers.http("POST", url, authorization="Bearer sesame"))
            assert result["ok"], result
            return result

        call("pause")
        assert call("run", "&wait=true")["status"] == "deferred"
        assert len(table.refresh().snapshots()) == 2
        call("resume")
        assert call("run", "&wait=true")["totals"]["files_removed"] == 2
        service.stop()

    assert sorted(table.refresh().scan().to_arrow()["id"].to_pylist()) == [0, OLD, YOUNG]
