"""Runs `maintainer serve` on a free loopback port."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from harness.maintainer import Maintainer
from harness.servers import HOST, http

T = TypeVar("T")

WAIT_SECONDS = 60


def eventually(found: Callable[[], T | None], what: str) -> T:
    deadline = time.monotonic() + WAIT_SECONDS
    while not (value := found()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.02)
    return value


@dataclass
class Service:
    process: subprocess.Popen[bytes]
    log: Path
    headers: dict[str, str]

    def logged(self) -> list[dict[str, Any]]:
        lines = self.log.read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.endswith("\n")]

    @property
    def url(self) -> str:
        with self.log.open() as lines:
            return str(json.loads(next(lines))["url"])

    def status(self) -> dict[str, Any]:
        return dict(json.loads(http("GET", self.url + "/api/tables", None, **self.headers)))

    def metrics(self) -> dict[str, float]:
        """Returns each metric's sum over its labels."""
        sums: dict[str, float] = {}
        text = http("GET", self.url + "/metrics", None, **self.headers).decode()
        for line in text.splitlines():
            if not line.startswith("#"):
                series, value = line.rsplit(" ", 1)
                name = series.split("{")[0]
                sums[name] = sums.get(name, 0) + float(value)
        return sums

    def stop(self) -> float:
        """Sends SIGTERM, requires exit code 0, and returns the seconds that took."""
        start = time.monotonic()
        self.process.terminate()
        assert self.process.wait(WAIT_SECONDS) == 0, self.log.read_text()[-4000:]
        return time.monotonic() - start


@contextmanager
def serving(
    maintainer: Maintainer, policy: Path, *args: str, token: str = "", **variables: str
) -> Iterator[Service]:
    command = [str(maintainer.binary), "serve", "--config", str(policy), *args]
    command += ["--listen", f"{HOST}:0", "--log-format", "json"]
    env = {k: v for k, v in os.environ.items() if not k.startswith("MAINTAINER_")} | variables
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    log = policy.with_suffix(".log")
    with log.open("wb") as out, subprocess.Popen(command, env=env, stderr=out) as process:
        try:
            service = Service(process, log, headers)
            first = eventually(service.logged, "the first line of the log")[0]
            assert "url" in first, first
            eventually(lambda: service.status()["ready"], "the search for tables")
            yield service
        finally:
            process.kill()
