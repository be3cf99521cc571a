import json

import pytest

from harness.remote import Azurite, FakeGCS, MinIO


@pytest.fixture(params=[MinIO, Azurite, FakeGCS], ids=lambda server: server.__name__)
def table(request, maintainer):
    """An empty place on each server. Only S3 needs the commit mode."""
    remote = request.param(maintainer)
    if remote.scheme == "s3":
        remote.variables["MAINTAINER_COMMIT"] = "conditional"
    return remote


@pytest.fixture
def s3(maintainer):
    """A table of small files on MinIO, with no commit mode."""
    remote = MinIO(maintainer)
    for first in range(0, 12, 4):
        remote.append(range(first, first + 4))
    return remote


@pytest.fixture
def policy(tmp_path):
    """Returns the flag for a policy that makes jobs due on a small table."""

    def write(table, **store):
        defaults = {"writer_quiet": "0s", "compact": {"min_files": 2}, "checkpoint": {"every": 1}}
        content = {"version": 1, "defaults": defaults, "tables": [{"path": table.uri}]}
        if store:
            content["stores"] = [{"prefix": f"{table.scheme}://lake", **store}]
        path = tmp_path / "policy.json"
        path.write_text(json.dumps(content))
        return f"--config={path}"

    return write
