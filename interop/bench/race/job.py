"""What an engine is asked and what it answers. Child processes import this, so it stays light."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Job:
    kind: Literal["compact", "zorder", "checkpoint", "vacuum"]
    target_bytes: int = 0
    by: tuple[str, ...] = ()

    @property
    def rewrites(self) -> bool:
        return self.kind in ("compact", "zorder")


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float


def memory_mib(pid: int, field: Literal["VmRSS", "VmHWM"]) -> float:
    """Returns a process's resident memory, now or at its peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) / 1024
