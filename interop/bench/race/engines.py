"""The entrants. Each runs in another process, which is ended if it passes the time limit."""

import json
import os
import select
import signal
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Protocol

from bench.race.job import Cost, Job

OURS = "maintainer"
TIME_LIMIT = 90

_INTEROP = Path(__file__).resolve().parents[2]
_TIMED_OUT = 124  # timeout's exit code
_SPARK_START_SECONDS = 180


class UnfinishedError(Exception):
    """An engine failed, or ran out of time."""


class Engine(Protocol):
    name: str

    def run(self, table: Path, job: Job) -> Cost: ...


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2][:200]


def _call(command: list[str], limit: float) -> subprocess.CompletedProcess[str]:
    env = {k: v for k, v in os.environ.items() if not k.startswith("MAINTAINER_")}
    command = ["timeout", "--kill-after=10", f"{limit:g}", *command]
    done = subprocess.run(command, env=env, cwd=_INTEROP, capture_output=True, text=True)
    if done.returncode == _TIMED_OUT:
        raise UnfinishedError(f"over {limit:g} s")
    if done.returncode:
        print(done.stdout[-2000:], done.stderr[-2000:], file=sys.stderr)
        raise UnfinishedError(f"exit code {done.returncode}: {_last_line(done.stderr)}")
    return done


def timed(command: list[str], limit: float) -> Cost:
    # A child of this process would start with our peak RSS as its own. GNU time's is tiny.
    start = time.perf_counter()
    done = _call(["time", "--quiet", "--format=%U %S %M", *command], limit)
    seconds = time.perf_counter() - start
    user, system, kib = map(float, _last_line(done.stderr).split())
    return Cost(seconds, user + system, kib / 1024)


def rewrite_flags(job: Job) -> list[str]:
    if not job.rewrites:
        return []
    flags = ["--compression", "zstd", "--target-size", f"{job.target_bytes // 1024}KiB"]
    return [*flags, "--by", ",".join(job.by)] if job.by else flags


@dataclass
class Ours:
    binary: Path
    limit: float = TIME_LIMIT
    flags: tuple[str, ...] = ()
    name: str = OURS

    def run(self, table: Path, job: Job) -> Cost:
        command = [str(self.binary), job.kind, str(table), *rewrite_flags(job), *self.flags]
        return timed(command, self.limit)


def other_efforts(binary: Path, limit: float = TIME_LIMIT) -> list[Ours]:
    """Returns maintainer at the efforts that are not its default."""
    return [Ours(binary, limit, ("--effort", e), f"{OURS}, {e}") for e in ("fast", "smallest")]


def is_ours(name: str) -> bool:
    return name.startswith(OURS)


@dataclass
class DeltaRs:
    limit: float = TIME_LIMIT
    name: str = "delta-rs"

    def run(self, table: Path, job: Job) -> Cost:
        command = [sys.executable, "-m", "bench.race.rs_child", str(table), json.dumps(asdict(job))]
        return Cost(**json.loads(_call(command, self.limit).stdout))


@dataclass
class Spark:
    """One session serves every job, unless a job fails or has to be ended."""

    scratch: Path
    limit: float = TIME_LIMIT
    name: str = "Spark"
    _child: subprocess.Popen[str] | None = None

    def _answer(self, seconds: float) -> str:
        assert self._child is not None
        assert self._child.stdout is not None
        if not select.select([self._child.stdout], [], [], seconds)[0]:
            self.close()
            raise UnfinishedError(f"over {seconds:g} s")
        if not (line := self._child.stdout.readline()):
            self.close()
            raise UnfinishedError("the session ended")
        return str(line)

    def warm_up(self, table: Path, job: Job) -> None:
        """A cold JVM is slow for reasons that the time limit is not about."""
        self._ask(table, job, max(self.limit, _SPARK_START_SECONDS))

    def run(self, table: Path, job: Job) -> Cost:
        return self._ask(table, job, self.limit)

    def _ask(self, table: Path, job: Job, limit: float) -> Cost:
        if self._child is None:
            self._child = subprocess.Popen(
                [sys.executable, "-m", "bench.race.spark_child", str(self.scratch)],
                cwd=_INTEROP,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                process_group=0,
            )
            self._answer(_SPARK_START_SECONDS)
        print(json.dumps([str(table), asdict(job)]), file=self._child.stdin, flush=True)
        answer = json.loads(self._answer(limit))
        if "error" in answer:
            self.close()
            raise UnfinishedError(answer["error"][:200])
        return Cost(**answer)

    def close(self) -> None:
        if self._child is not None:
            os.killpg(self._child.pid, signal.SIGKILL)
            self._child.communicate()
            self._child = None
