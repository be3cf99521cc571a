"""A table on one of the test servers, as delta-rs and the binary see it."""

import json
import os
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from deltalake._internal import DeltaFileSystemHandler
from deltalake.fs import DeltaStorageHandler
from pyarrow.fs import FileSelector

from harness import servers
from harness.maintainer import Maintainer
from harness.servers import BUCKET, endpoint

CLOUD_VARIABLES = ("AWS_", "AZURE_", "GOOGLE_", "STORAGE_EMULATOR_", "MAINTAINER_")


class Remote:
    """`variables` alone let the binary reach the table, and `options` let delta-rs."""

    scheme: str
    variables: dict[str, str]
    options: dict[str, str]

    def __init__(self, maintainer: Maintainer) -> None:
        self.binary = maintainer.binary
        self.key = f"{uuid.uuid4()}/table"
        self.uri = f"{self.scheme}://{BUCKET}/{self.key}"

    def run(self, job: str, *args: str, code: int = 0, **variables: str) -> str:
        """Returns all that the binary printed."""
        env = {k: v for k, v in os.environ.items() if not k.startswith(CLOUD_VARIABLES)}
        env |= {"AWS_EC2_METADATA_DISABLED": "true"} | self.variables | variables
        command = [str(self.binary), job, self.uri, *args]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
        output = done.stdout + done.stderr
        assert done.returncode == code, f"{command} exited {done.returncode}, not {code}\n{output}"
        return output

    def misdirect(self) -> tuple[str, str]:
        """Points the binary's variable at a closed port. Returns the old endpoint and the new."""
        name = next(name for name, value in self.variables.items() if value.startswith("http://"))
        old = self.variables[name]
        self.variables[name] = f"http://{servers.HOST}:{servers.free_ports(1)[0]}"
        return old, self.variables[name]

    @contextmanager
    def _for_delta_rs(self) -> Iterator[str]:
        yield self.uri

    def append(self, ids: range) -> None:
        rows = pa.table({"id": list(ids), "part": [("a b+%", "ü")[i % 2] for i in ids]})
        with self._for_delta_rs() as uri:
            write_deltalake(
                uri, rows, mode="append", partition_by=["part"], storage_options=self.options
            )

    def rows(self) -> list[dict[str, Any]]:
        with self._for_delta_rs() as uri:
            query = QueryBuilder().register("t", DeltaTable(uri, storage_options=self.options))
            found = pa.table(query.execute("SELECT * FROM t ORDER BY id").read_all())
            return list(found.to_pylist())

    def live(self) -> set[str]:
        with self._for_delta_rs() as uri:
            files = DeltaTable(uri, storage_options=self.options).file_uris()
            return {file.rsplit("/", 1)[1] for file in files}

    def names(self) -> set[str]:
        files = DeltaStorageHandler(self.uri, self.options)
        found = files.get_file_info_selector(FileSelector("", recursive=True))
        return {info.path for info in found if info.is_file}

    def data_files(self) -> set[str]:
        return {name.rsplit("/", 1)[-1] for name in self.names() if not name.startswith("_")}

    def log(self, suffix: str) -> list[int]:
        """Returns the versions that have a file of one kind."""
        names = [Path(name) for name in self.names() if name.endswith(suffix)]
        return sorted(int(name.name[:20]) for name in names if name.parent.name == "_delta_log")

    def put(self, name: str, data: bytes) -> None:
        # The public wrapper hands this stream a buffer, which it refuses.
        out: Any = DeltaFileSystemHandler(self.uri, self.options).open_output_stream(name)
        out.write(data)
        out.close()

    def upload(self, folder: Path) -> None:
        """Copies the files that are not there yet."""
        there = self.names()
        for path in sorted(folder.rglob("*")):
            if path.is_file() and (name := path.relative_to(folder).as_posix()) not in there:
                self.put(name, path.read_bytes())


class MinIO(Remote):
    scheme = "s3"

    def __init__(self, maintainer: Maintainer) -> None:
        super().__init__(maintainer)
        keys = {
            "AWS_ENDPOINT_URL": endpoint("MINIO"),
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": servers.ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": servers.SECRET_KEY,
        }
        self.options = keys | {"allow_http": "true"}
        self.variables = keys | {
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def download(self, scratch: Path) -> Path:
        """Copies every file to a new folder."""
        folder = Path(tempfile.mkdtemp(dir=scratch))
        files = DeltaStorageHandler(self.uri, self.options)
        for name in self.names():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(files.open_input_file(name).read())
        return folder


class Azurite(Remote):
    scheme = "abfs"

    def __init__(self, maintainer: Maintainer) -> None:
        super().__init__(maintainer)
        self.variables = {
            "AZURE_STORAGE_ENDPOINT": endpoint("AZURITE"),
            "AZURE_STORAGE_ACCOUNT_NAME": servers.AZURE_ACCOUNT,
            "AZURE_STORAGE_ACCOUNT_KEY": servers.AZURE_KEY,
        }
        # Otherwise delta-rs lists from an offset, which Azurite ignores, and fails on the result.
        self.options = self.variables | {"azure_storage_use_emulator": "true"}


class FakeGCS(Remote):
    """The server refuses delta-rs's XML uploads, so delta-rs works on a copy on disk."""

    scheme = "gs"

    def __init__(self, maintainer: Maintainer) -> None:
        super().__init__(maintainer)
        self.variables, self.options = {"STORAGE_EMULATOR_HOST": endpoint("GCS")}, {}
        self._objects = f"{endpoint('GCS')}/storage/v1/b/{BUCKET}/o"

    @contextmanager
    def _for_delta_rs(self) -> Iterator[str]:
        with tempfile.TemporaryDirectory() as folder:
            for name in self.names():
                url = f"{self._objects}/{quote(f'{self.key}/{name}', safe='')}?alt=media"
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(servers.http("GET", url))
            yield folder
            self.upload(Path(folder))

    def names(self) -> set[str]:
        page = json.loads(servers.http("GET", f"{self._objects}?prefix={self.key}/"))
        assert not page.get("nextPageToken")
        return {item["name"].removeprefix(f"{self.key}/") for item in page.get("items", [])}

    def put(self, name: str, data: bytes) -> None:
        query = urlencode({"uploadType": "media", "name": f"{self.key}/{name}"})
        url = f"{endpoint('GCS')}/upload/storage/v1/b/{BUCKET}/o?{query}"
        servers.http("POST", url, data, content_type="application/octet-stream")
