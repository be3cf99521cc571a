"""What Spark finds in a table."""

from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sf

from harness.spark import load

# Spark renders the rows, because Python's types cannot hold every value (Julian dates, variants)
# and NaN would not equal itself. The default formats would drop microseconds.
_EXACT = {
    "timestampFormat": "yyyy-MM-dd HH:mm:ss.SSSSSS",
    "timestampNTZFormat": "yyyy-MM-dd HH:mm:ss.SSSSSS",
    "ignoreNullFields": "false",
}


def render(frame: DataFrame) -> list[str]:
    """Returns each row as JSON, sorted."""
    return sorted(row[0] for row in frame.select(sf.to_json(sf.struct("*"), _EXACT)).collect())


def rows(spark: SparkSession, table: Path, row_ids: bool = False, **options: int) -> list[str]:
    tracking = ["_metadata.row_id", "_metadata.row_commit_version"] if row_ids else []
    return render(load(spark, table, **options).select("*", *tracking))


def change_feed(spark: SparkSession, table: Path, since: int = 0) -> list[str]:
    feed = load(spark, table, readChangeFeed="true", startingVersion=since)
    return render(feed)
