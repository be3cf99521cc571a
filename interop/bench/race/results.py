"""What a race found."""

from dataclasses import dataclass, field
from statistics import median

from bench.race.job import Cost
from bench.race.verify import Output


@dataclass(frozen=True)
class Measure:
    title: str
    unit: str

    def show(self, value: float | None) -> str:
        if value is None:
            return ""
        return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}{self.unit}"


WALL = Measure("Wall time", " s")
CPU = Measure("CPU", " s")
MEMORY = Measure("Peak memory", " MiB")
SIZE = Measure("Output", " MiB")
READ = Measure("Read by a point query", "%")
MEASURES = (WALL, CPU, MEMORY, SIZE, READ)


@dataclass
class Entry:
    """One engine on one workload. After a failure it has no figures."""

    runs: list[dict[Measure, float | None]] = field(default_factory=list)
    failure: str = ""
    wrong: bool = False

    def record(self, cost: Cost, output: Output) -> None:
        values = (cost.seconds, cost.cpu_seconds, cost.peak_mib, output.mib, output.read_percent)
        self.runs.append(dict(zip(MEASURES, values, strict=True)))

    def median(self, measure: Measure) -> float | None:
        values = [value for run in self.runs if (value := run[measure]) is not None]
        return median(values) if values and not self.failure else None


@dataclass
class Race:
    workload: str
    floor: str
    floor_seconds: float
    entries: dict[str, Entry]
