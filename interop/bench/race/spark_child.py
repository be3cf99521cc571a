"""Runs jobs in one Spark session. It reads a table and a job from each line, and prints a cost."""

import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from pyspark.sql import SparkSession

from bench.race.job import Cost, Job, memory_mib
from harness import spark

HEAP = "8g"
CORES = len(os.sched_getaffinity(0))
TASKS = str(2 * CORES)


def started(scratch: Path, of_format: dict[str, str]) -> SparkSession:
    """Unlike the tests' session, this one keeps compiled code, and uses every core."""
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = of_format | {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": HEAP,
        "spark.local.dir": str(scratch / "local"),
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.sql.session.timeZone": "UTC",
        "spark.log.level": "ERROR",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        # The defaults, of 50 to 10,000 tasks, suit a cluster and would slow one machine.
        "spark.sql.shuffle.partitions": TASKS,
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": TASKS,
    }
    return SparkSession.builder.master(f"local[{CORES}]").config(map=dict(settings)).getOrCreate()


def session(scratch: Path) -> SparkSession:
    if "DELTA_JARS" not in os.environ:
        sys.exit("DELTA_JARS must name the folder of Delta's jars: see interop/README.md")
    settings = {
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.driver.extraClassPath": f"{os.environ['DELTA_JARS']}/*",
        "spark.databricks.delta.checkpoint.exceptionThrowing.enabled": "true",
        "spark.databricks.delta.vacuum.parallelDelete.enabled": "true",
        "spark.databricks.delta.snapshotPartitions": TASKS,
    }
    return started(scratch, settings)


def run(running: SparkSession, table: Path, job: Job) -> None:
    # The session outlives a job, and a checkpoint is Snappy by default.
    running.conf.set("spark.sql.parquet.compression.codec", "zstd" if job.rewrites else "snappy")
    if job.kind == "checkpoint":
        spark.delta_log(running, table).checkpoint()
    elif job.kind == "vacuum":
        running.sql(f"VACUUM delta.`{table}`").collect()
    else:
        running.conf.set("spark.databricks.delta.optimize.maxFileSize", job.target_bytes)
        order = f"ZORDER BY ({', '.join(job.by)})" if job.by else ""
        running.sql(f"OPTIMIZE delta.`{table}` {order}").collect()


def _cpu_seconds(pid: int) -> float:
    """Counts the children too, since Hadoop starts a process to set a file's permissions."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def cost_of(running: SparkSession, work: Callable[[], object]) -> Cost:
    java = spark.jvm(running).java.lang
    pid = java.ProcessHandle.current().pid()
    # The collector takes a moment to give back the heap of earlier jobs. Then the peak is reset.
    java.System.gc()
    time.sleep(0.5)
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    start, cpu = time.perf_counter(), _cpu_seconds(pid)
    work()
    return Cost(time.perf_counter() - start, _cpu_seconds(pid) - cpu, memory_mib(pid, "VmHWM"))


def measure(running: SparkSession, table: Path, job: Job) -> Cost:
    cost = cost_of(running, lambda: run(running, table, job))
    spark.forget(running)
    return cost


def main() -> None:
    # Delta prints to the JVM's standard output, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    with session(Path(sys.argv[1])) as running:
        print("ready", file=answers, flush=True)
        for table, job in map(json.loads, sys.stdin):
            try:
                answer = asdict(measure(running, Path(table), Job(**job)))
            except Exception as error:
                answer = {"error": " ".join(str(error).splitlines()[:2])}
            print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
