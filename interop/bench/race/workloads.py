"""The workloads, and one checked run of an engine on one of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bench.limits import MIB
from bench.race import cache, floors, logs, rows, tables, verify
from bench.race.engines import Engine, is_ours
from bench.race.job import Cost, Job

COMPACT = Job("compact", 256 * MIB)
ZORDER = Job("zorder", 8 * MIB, ("customer", "fetched_at", "url"))
CHECKPOINT = Job("checkpoint")
VACUUM = Job("vacuum")


@dataclass(frozen=True)
class Workload:
    name: str
    job: Job
    build: Callable[[Path, float], dict[str, Any]]
    floor: floors.Floor = floors.RECOMPRESS

    def source(self, scale: float) -> cache.Source:
        return cache.cached(self.name, scale, self.build)


SEEDED = [
    Workload("trickle", COMPACT, tables.Seeded(rows.parcels(), 5000, 200, partitions=10)),
    Workload("batches", COMPACT, tables.Seeded(rows.parcels(), 100, 50_000)),
    Workload("chunky", COMPACT, tables.Seeded(rows.parcels(), 20, 450_000, "zstd"), floors.COPY),
    Workload("wide", COMPACT, tables.Seeded(rows.sensors(), 400, 500)),
    Workload("zorder", ZORDER, tables.Seeded(rows.downloads(), 50, 100_000)),
    Workload("checkpoint", CHECKPOINT, logs.checkpointed, floors.READ_LOG),
    Workload("checkpoint-json", CHECKPOINT, logs.commits_only, floors.READ_LOG),
    Workload("vacuum", VACUUM, logs.half_dead, floors.UNLINK),
]
LINEITEM = Workload("lineitem", COMPACT, partial(tables.tpch, "lineitem"))
ORDERS = Workload("orders", COMPACT, partial(tables.tpch, "orders"))
ALL = {w.name: w for w in [*SEEDED, LINEITEM]}


def attempt(engine: Engine, source: cache.Source, job: Job) -> tuple[Cost, verify.Output]:
    with cache.fresh(source) as table:
        return engine.run(table, job), verify.result(source, table, job, is_ours(engine.name))
