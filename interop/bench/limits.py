"""What the benchmarks share: limits that decide the exit code, and a measured run of the binary."""

import argparse
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.maintainer import Maintainer

MIB = 2**20


@dataclass
class Usage:
    seconds: float
    peak_mib: float
    tables: list[dict[str, Any]]  # as the binary reports them


@dataclass
class Bench:
    maintainer: Maintainer
    scratch: Path
    options: argparse.Namespace
    missed: bool = False

    def limit(self, what: str, value: float, most: float) -> None:
        self.missed |= value > most
        verdict = "MISSED" if value > most else "ok"
        print(f"{what}: {value:.2f} (limit {most:g}, {verdict})", flush=True)

    def require(self, holds: bool, otherwise: str) -> None:
        if not holds:
            self.missed = True
            print(f"MISSED: {otherwise}", flush=True)

    def policy(self, **policy: Any) -> Path:
        path = self.scratch / "policy.json"
        path.write_text(json.dumps(policy, default=str))
        return path

    def measure(self, *args: str | Path, **variables: str) -> Usage:
        # A child of this process would start with our peak RSS as its own. GNU time's is tiny.
        command = ["time", "--format=%e %M", self.maintainer.binary, *args, "--output", "json"]
        env = {k: v for k, v in os.environ.items() if not k.startswith("MAINTAINER_")} | variables
        done = subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-4000:]
        seconds, kib = map(float, done.stderr.splitlines()[-1].split())
        return Usage(seconds, kib / 1024, json.loads(done.stdout)["tables"])
