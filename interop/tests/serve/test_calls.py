"""The real process takes the calls that docs/calls.md shows, and tells a hook."""

import json
import re
import subprocess
import urllib.error
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from harness import log, rs
from harness.serve import eventually, serving
from harness.servers import http

HOW_TO = (Path(__file__).parents[3] / "docs" / "calls.md").read_text()


def load(table):
    for i in range(5):
        write_deltalake(table, pa.table({"id": [i]}), mode="append")
    return table


def shell(script):
    command = ["bash", "-euo", "pipefail", "-c", script]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_the_how_to(maintainer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, policy = load(tmp_path / "lake" / "orders"), tmp_path / "policy.yaml"
    policy.write_text(re.findall(r"```yaml\n(.*?)```", HOW_TO, re.DOTALL)[0])
    make_tokens, serve, *calls = re.findall(r"```sh\n(.*?)```", HOW_TO, re.DOTALL)
    shell(make_tokens)
    flags = serve.removeprefix("maintainer serve --config policy.yaml").split()
    token = Path("page-token").read_text().strip()
    with serving(maintainer, policy, *flags, token=token) as service:
        for call in calls:
            assert set(shell(call.replace("http://127.0.0.1:9464", service.url)).split()) == {
                "true"
            }
            assert len(log.live(table)) == 1

        page_token = {"Authorization": f"Bearer {token}"}
        closed = [("GET", route, {}) for route in ("/", "/api/tables", "/metrics")]
        for method, route, headers in [*closed, ("POST", "/api/table/run?table=x", page_token)]:
            with pytest.raises(urllib.error.HTTPError, match="401"):
                http(method, service.url + route, **headers)
        assert http("GET", service.url + "/readyz") == b"ok\n"
        service.stop()
    assert rs.ids(table) == list(range(5))
    lines = [json.loads(path.read_text()) for path in tmp_path.glob("audit/*/*.jsonl")]
    called = sorted(line["job"] for line in lines if line["event"] == "call" and line["caller"])
    assert called == ["pause", "resume", "run", "run"]
    assert Path("token").read_text().strip() not in service.log.read_text() + str(lines)


def test_serve_tells_one_hook_once_while_another_is_dead(maintainer, tmp_path, hook):
    url, events = hook
    table, policy, token = load(tmp_path / "t"), tmp_path / "policy.json", tmp_path / "token"
    token.write_text("sesame")
    log.commit_path(table, 5).write_text("spoilt")
    hooks = [{"url": url + "/dead"}, {"url": url + "/alive"}]
    tables = [{"path": "t", "name": "t", "schedule": "@yearly"}]
    policy.write_text(json.dumps({"notify": hooks, "tables": tables}))
    cache = str(tmp_path / "cache")
    with serving(maintainer, policy, "--token-file", str(token), XDG_CACHE_HOME=cache) as service:

        def run():
            route = service.url + "/api/table/run?table=t&wait=true"
            return json.loads(http("POST", route, authorization="Bearer sesame"))["status"]

        assert [run(), run()] == ["failed", "failed"]
        eventually(lambda: events, "the failure")
        log.commit_path(table, 5).unlink()
        assert run() == "done"
        eventually(lambda: len(events) > 1, "the recovery")
        shown = http("GET", service.url).decode() + str(service.status())
        service.stop()
    assert events == ["failure", "recovery"]
    assert "did not answer within 5s" in service.log.read_text()
    assert url not in shown + service.log.read_text()
