"""Runs one job with delta-rs: `python -m bench.race.rs_child TABLE JOB`. It prints the cost."""

import json
import os
import sys
import time
from dataclasses import asdict

from deltalake import DeltaTable

from bench.race.job import Cost, Job, memory_mib


def run(path: str, job: Job) -> None:
    # delta-rs writes zstd when it optimizes, unless told otherwise.
    table = DeltaTable(path)
    match job.kind:
        case "compact":
            table.optimize.compact(target_size=job.target_bytes)
        case "zorder":
            table.optimize.z_order(job.by, target_size=job.target_bytes)
        case "checkpoint":
            table.create_checkpoint()
        case "vacuum":
            table.vacuum(dry_run=False, full=True)


def main() -> None:
    idle = memory_mib(os.getpid(), "VmRSS")
    start, cpu = time.perf_counter(), time.process_time()
    run(sys.argv[1], Job(**json.loads(sys.argv[2])))
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    print(json.dumps(asdict(Cost(seconds, cpu, memory_mib(os.getpid(), "VmHWM") - idle))))


if __name__ == "__main__":
    main()
