"""What Spark records of its queries: an event log, and the bytes that each scan reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from harness.spark import jvm


@contextmanager
def event_log(spark: SparkSession, folder: Path) -> Iterator[None]:
    """Does what spark.eventLog.enabled does, for a block only, since other tests share the session.

    The log is left open, as that of a running application is.
    """
    java, context = jvm(spark), spark._jsparkSession.sparkContext()
    folder.mkdir()
    listener = java.org.apache.spark.scheduler.EventLoggingListener(
        context.applicationId(),
        context.applicationAttemptId(),
        java.java.net.URI(folder.as_uri()),
        context.conf(),
        context.hadoopConfiguration(),
    )
    listener.start()
    context.addSparkListener(listener)
    try:
        yield
        context.listenerBus().waitUntilEmpty()
    finally:
        context.removeSparkListener(listener)


def items(sequence: Any) -> list[Any]:
    """Returns the items of a sequence of Scala's."""
    return [sequence.apply(i) for i in range(sequence.size())]


def of(query: DataFrame) -> list[Any]:
    """Returns the scans of files in a query's plan, and in those of its subqueries."""
    plan = query._jdf.queryExecution().executedPlan()
    plans = [plan, *items(plan.subqueriesAll())]
    leaves = [leaf for each in plans for leaf in items(each.collectLeaves())]
    files = (leaf for leaf in leaves if leaf.getClass().getSimpleName() == "FileSourceScanExec")
    return list({leaf.id(): leaf for leaf in files}.values())


def table_of(scan: Any) -> str:
    """Returns the name of the folder that a scan reads."""
    return str(scan.relation().location().rootPaths().head().getName())


def bytes_read(query: DataFrame) -> int:
    """Adds up Spark's metric "size of files read". The query must have run."""
    return sum(scan.metrics().apply("filesSize").value() for scan in of(query))
