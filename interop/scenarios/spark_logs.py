"""Spark tables that differ in what their logs hold."""

from deltalake import DeltaTable

from harness import log
from harness.spark import configured, delta_log, forget, jvm
from harness.spark_table import SparkTable
from scenarios.spark_files import BY_PART, PART, VECTORS

APP_ID, APP_VERSION = "loader", 7
DOMAIN, DOMAIN_VALUE, REMOVED_DOMAIN = "com.example.kept", '{"owner":"data"}', "com.example.gone"

_PART_SIZE = "spark.databricks.delta.checkpoint.partSize"


def checksums(t: SparkTable) -> None:
    """A version checksum for each commit, and values that strain statistics."""
    t.create(
        {
            "text": ("STRING", "concat(repeat('é', 31), IF(id % 2 = 0, '😀', 'z'), id)"),
            "ratio": ("DOUBLE", "CASE id WHEN 17 THEN double('NaN') WHEN 18 THEN NULL ELSE id END"),
            "ts": ("TIMESTAMP", "timestamp_micros(1700000000000999 + id * 1000)"),
            "amount": ("DECIMAL(38,2)", "123456789012345678901234567890.01 + id"),
        }
    )
    t.append(files=4)
    t.change()


def multipart_checkpoint(t: SparkTable) -> None:
    t.create()
    t.append(files=3)
    t.change()
    with configured(t.spark, {_PART_SIZE: "3"}):
        t.checkpoint()
    t.append()


def struct_stats(t: SparkTable) -> None:
    """The checkpoint holds statistics as structs, and not as JSON."""
    t.create(
        {
            "day": ("DATE", "date_add(DATE'2024-01-01', int(id % 2))"),
            "ts": ("TIMESTAMP", "timestamp_micros(1700000000123456 + id * 1000000)"),
            "amount": ("DECIMAL(12,2)", "id * 1.25"),
            "st": ("STRUCT<x: DOUBLE>", "named_struct('x', IF(id % 5 = 3, NULL, id / 4))"),
        },
        "PARTITIONED BY (day)",
        {
            "delta.checkpoint.writeStatsAsJson": "false",
            "delta.checkpoint.writeStatsAsStruct": "true",
        },
    )
    t.append(files=3)
    t.change()
    t.checkpoint()
    t.append(rows_per_file=1)


def _v2_checkpoint(t: SparkTable, manifest: str) -> None:
    t.create(properties={"delta.checkpointPolicy": "v2"} | VECTORS)
    t.append(files=3)
    t.change()
    settings = {"spark.databricks.delta.checkpointV2.topLevelFileFormat": manifest, _PART_SIZE: "6"}
    with configured(t.spark, settings):
        t.checkpoint()
    t.append()


def v2_checkpoint_json(t: SparkTable) -> None:
    _v2_checkpoint(t, "json")


def v2_checkpoint_parquet(t: SparkTable) -> None:
    _v2_checkpoint(t, "parquet")


def checkpoint_protection(t: SparkTable) -> None:
    """Dropping a feature protects the checkpoints that hide it from older readers."""
    t.create(properties=VECTORS)
    t.append(files=3)
    t.change()
    t.alter("DROP FEATURE deletionVectors")
    t.append(files=2)


def commit_timestamps(t: SparkTable) -> None:
    """In-commit timestamps from version 2 on, a transaction id, and a live and a removed domain."""
    t.create(properties={"delta.feature.domainMetadata": "supported"})
    t.append(files=3)
    t.alter("SET TBLPROPERTIES ('delta.enableInCommitTimestamps' = 'true')")
    append_once(t)
    _commit_domains(t, {DOMAIN: False, REMOVED_DOMAIN: False})
    _commit_domains(t, {REMOVED_DOMAIN: True})
    t.change()


def append_once(t: SparkTable) -> None:
    """Appends under a transaction id, so that Spark ignores a second call."""
    prefix = "spark.databricks.delta.write."
    with configured(
        t.spark, {f"{prefix}txnAppId": APP_ID, f"{prefix}txnVersion": f"{APP_VERSION}"}
    ):
        t.append()


def _commit_domains(t: SparkTable, removed: dict[str, bool]) -> None:
    java = jvm(t.spark)
    delta = java.org.apache.spark.sql.delta
    domains = [delta.actions.DomainMetadata(d, DOMAIN_VALUE, gone) for d, gone in removed.items()]
    operation = getattr(getattr(delta, "DeltaOperations$ManualUpdate$"), "MODULE$")
    delta_log(t.spark, t.path).startTransaction().commit(java.PythonUtils.toSeq(domains), operation)


def log_compaction(t: SparkTable) -> None:
    """Spark reads log compaction files but cannot write them, so delta-rs adds one."""
    t.create(PART, BY_PART)
    t.append(files=3)
    t.change()
    t.append()
    DeltaTable(t.path).compact_logs(1, log.latest(t.path) - 1)
    forget(t.spark)
