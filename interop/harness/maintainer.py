"""Runs the binary as a user would. Only its exit code and its effect on the table are judged."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import log

REFUSED = 3

NO_RETENTION = ("--retain", "0h", "--allow-short-retention")

COMPACT = ("compact",)
FULL = ("compact", "--full")
ZORDER = ("zorder", "--by", "id")
PURGE = ("purge",)


@dataclass(frozen=True)
class Maintainer:
    binary: Path

    @classmethod
    def find(cls, scratch: Path) -> "Maintainer":
        """Takes the binary that MAINTAINER_BIN names, or else builds one."""
        if given := os.environ.get("MAINTAINER_BIN"):
            return cls(Path(given).resolve())
        binary, root = scratch / "maintainer", Path(__file__).resolve().parents[2]
        subprocess.run(["go", "build", "-o", binary, "./cmd/maintainer"], cwd=root, check=True)
        return cls(binary)

    def run(self, table: Path | str, *args: str, code: int = 0) -> str:
        """Returns what the command printed as its result."""
        # Flags are also read from the environment, where the caller's must not change a result.
        env = {k: v for k, v in os.environ.items() if not k.startswith("MAINTAINER_")}
        command = [str(self.binary), args[0], str(table), *args[1:]]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
        assert done.returncode == code, (
            f"{' '.join(command)} exited {done.returncode}, not {code}\n{done.stdout}{done.stderr}"
        )
        return done.stdout

    def rewrite(self, table: Path, *args: str) -> None:
        """Runs a job that must replace files, in commits that are marked as changing no data."""
        version, before = log.latest(table), set(log.live_files(table))
        self.run(table, *args)
        after = set(log.live_files(table))
        assert before - after, f"{args} removed no file"
        assert after - before, f"{args} added no file"
        for ours in range(version + 1, log.latest(table) + 1):
            for action in log.actions(table, ours, "add") + log.actions(table, ours, "remove"):
                assert action["dataChange"] is False, action
        for add in log.live(table):
            assert log.locate(table, add["path"]).stat().st_size == add["size"], add

    def checkpoint(self, table: Path) -> None:
        """Checkpoints a version that has no checkpoint yet."""
        version = log.latest(table)
        assert not log.checkpoints(table, version), "the engine has already written one"
        self.run(table, "checkpoint")
        assert log.checkpoints(table, version), f"version {version} has no checkpoint"

    def vacuum(self, table: Path) -> None:
        """Vacuums a table that has dead files, which must leave exactly its own live ones."""
        live = {path for path in log.live_files(table) if path.is_relative_to(table)}
        assert log.data_files(table) > live, "there is nothing to vacuum"
        self.run(table, "vacuum", *NO_RETENTION)
        assert log.data_files(table) == live
