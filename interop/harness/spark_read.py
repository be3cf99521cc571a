"""What Spark finds in a table."""

from functools import reduce
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sf

from harness.spark import configured, delta_log, jvm, load

# Spark renders the rows, because Python's types cannot hold every value (Julian dates, variants)
# and NaN would not equal itself. The default formats would drop microseconds.
_EXACT = {
    "timestampFormat": "yyyy-MM-dd HH:mm:ss.SSSSSS",
    "timestampNTZFormat": "yyyy-MM-dd HH:mm:ss.SSSSSS",
    "ignoreNullFields": "false",
}

# Spark has no interpreted form of reading one path out of a shredded variant.
_COMPILED = {"spark.sql.codegen.factoryMode": "FALLBACK"}


def render(frame: DataFrame) -> list[str]:
    """Returns each row as JSON, sorted."""
    return sorted(row[0] for row in frame.select(sf.to_json(sf.struct("*"), _EXACT)).collect())


def rows(spark: SparkSession, table: Path, row_ids: bool = False, **options: int) -> list[str]:
    tracking = ["_metadata.row_id", "_metadata.row_commit_version"] if row_ids else []
    return render(load(spark, table, **options).select("*", *tracking))


def change_feed(spark: SparkSession, table: Path, since: int = 0) -> list[str]:
    feed = load(spark, table, readChangeFeed="true", startingVersion=since)
    return render(feed)


def matches(spark: SparkSession, table: Path, filters: list[str]) -> dict[str, list[int]]:
    """Returns the ids that each filter matches, by testing every row."""
    with configured(spark, _COMPILED):
        found = load(spark, table).selectExpr("id", *filters).collect()
    return {f: sorted(row[0] for row in found if row[i + 1]) for i, f in enumerate(filters)}


def filtered(spark: SparkSession, table: Path, filters: list[str]) -> dict[str, list[int]]:
    """Returns the same as matches, but lets Spark skip files and pages by their statistics."""
    frame = load(spark, table)
    queries = [frame.where(f).select("id", sf.lit(f)) for f in filters]
    with configured(spark, _COMPILED):
        found = reduce(DataFrame.union, queries).collect()
    return {f: sorted(row[0] for row in found if row[1] == f) for f in filters}


def checksum_is_valid(spark: SparkSession, table: Path) -> bool:
    """Has Spark compare the latest version's checksum file with the state that it replays."""
    snapshot = delta_log(spark, table).unsafeVolatileSnapshot()
    no_context = jvm(spark).PythonUtils.toScalaMap({})
    # Validation also passes when there is no file, or one that Spark cannot parse.
    return bool(snapshot.checksumOpt().isDefined() and snapshot.validateChecksum(no_context))
