"""Spark tables that differ in how rows and columns map to files."""

from harness.spark import configured
from harness.spark_table import Columns, SparkTable

VECTORS = {"delta.enableDeletionVectors": "true"}
PART: Columns = {"part": ("STRING", "IF(id % 2 = 0, 'a b=%', NULL)")}
BY_PART = "PARTITIONED BY (part)"

# Column mapping puts files in random folders. At the default length, two of them too often differ
# only in case, which a Go module may not hold.
_LONG_PREFIXES = {"delta.randomPrefixLength": "6"}


def deletion_vectors(t: SparkTable) -> None:
    """Vectors that have grown, that share a file, and that hold a run of rows."""
    t.create(PART, BY_PART, VECTORS)
    t.append(files=2, rows_per_file=100)
    t.append()
    t.change()
    t.spark.sql(f"DELETE FROM {t.name} WHERE id BETWEEN 120 AND 180")


def _column_mapping(t: SparkTable, mode: str) -> None:
    t.create(
        PART
        | {
            "old name": ("INT", "int(id * 3)"),
            "secret": ("STRING", "concat('erase-me-', id)"),
            "person": (
                "STRUCT<name: STRING, secret: STRING, pets: ARRAY<STRUCT<age: INT>>>",
                "IF(id % 5 = 3, NULL, struct(concat('p', id), 'erase-me', array(struct(int(id)))))",
            ),
        },
        BY_PART,
        {"delta.columnMapping.mode": mode} | _LONG_PREFIXES,
    )
    t.append(files=3)
    t.alter("RENAME COLUMN `old name` TO `new name`")
    t.alter("RENAME COLUMN person.name TO nick")
    t.alter("RENAME COLUMN part TO region")
    t.alter("DROP COLUMNS (secret, person.secret)")
    # The same name again: the old values must not come back.
    t.alter("ADD COLUMN secret STRING")
    t.columns["region"] = t.columns.pop("part")
    t.columns["new name"] = t.columns.pop("old name")
    t.columns["secret"] = ("STRING", "'public'")
    t.columns["person"] = (
        "STRUCT<nick: STRING, pets: ARRAY<STRUCT<age: INT>>>",
        "named_struct('nick', concat('p', id), 'pets', array(named_struct('age', int(id))))",
    )
    t.change()


def column_mapping_name(t: SparkTable) -> None:
    _column_mapping(t, "name")


def column_mapping_id(t: SparkTable) -> None:
    _column_mapping(t, "id")


def row_tracking(t: SparkTable) -> None:
    """Rows with default ids, rows whose ids an update stored in the file, and vectors on both."""
    t.create(properties={"delta.enableRowTracking": "true"} | VECTORS)
    t.append(files=2)
    without_vectors = {"spark.databricks.delta.update.deletionVectors.persistent": "false"}
    with configured(t.spark, without_vectors):
        t.spark.sql(f"UPDATE {t.name} SET note = 'copied' WHERE id = 0")
    t.append()
    t.change()


def change_feed(t: SparkTable) -> None:
    t.create(PART, BY_PART, {"delta.enableChangeDataFeed": "true"})
    t.append(files=3)
    t.change()


def combined(t: SparkTable) -> None:
    """Features that are often switched on together."""
    properties = {
        "delta.columnMapping.mode": "name",
        "delta.enableRowTracking": "true",
        "delta.enableChangeDataFeed": "true",
        "delta.enableInCommitTimestamps": "true",
        "delta.checkpointPolicy": "v2",
    }
    t.create(properties=properties | VECTORS | _LONG_PREFIXES)
    t.append(files=3)
    t.change()


def clustered(t: SparkTable) -> None:
    """A liquid file with a deletion vector, and files that are not clustered yet."""
    t.create({"k": ("INT", "int(id * 7 % 10)")}, "CLUSTER BY (k, id)", VECTORS)
    t.append(files=2)
    t.spark.sql(f"OPTIMIZE {t.name}")
    t.append(files=2)
    t.change()


def symlink_manifests(t: SparkTable) -> None:
    t.create(PART, BY_PART, {"delta.compatibility.symlinkFormatManifest.enabled": "true"})
    t.append(files=3)
    t.change()


def _iceberg_compat(t: SparkTable, version: int, columns: Columns) -> None:
    properties = {f"delta.enableIcebergCompatV{version}": "true"} | _LONG_PREFIXES
    ts: Columns = {"ts": ("TIMESTAMP", "timestamp_micros(1700000000123456 + id)")}
    t.create(PART | ts | columns, BY_PART, properties | {"delta.columnMapping.mode": "name"})
    t.append(files=3)
    t.change()


def iceberg_compat_v1(t: SparkTable) -> None:
    _iceberg_compat(t, 1, {})


def iceberg_compat_v2(t: SparkTable) -> None:
    nested: Columns = {
        "list": ("ARRAY<BIGINT>", "array(id, NULL)"),
        "map": ("MAP<STRING, ARRAY<BIGINT>>", "map('k', array(id))"),
    }
    _iceberg_compat(t, 2, nested)
