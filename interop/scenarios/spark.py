"""The list of Spark tables, with what the suite should expect of each."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import SparkSession

from harness import log
from harness.spark_table import SparkTable
from scenarios import spark_files as files
from scenarios import spark_logs as logs
from scenarios import spark_types as types


@dataclass(frozen=True)
class Scenario:
    write: Callable[[SparkTable], None]
    # The features and log files that prove Spark wrote what the scenario is about.
    features: tuple[str, ...] = ()
    log_files: tuple[str, ...] = ()
    # Whether live files hold deleted rows or dropped columns.
    purgeable: bool = False
    change_feed: bool = False
    # Filters that match some rows, most of them at the edge of a file's statistics.
    filters: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "spark-" + self.write.__name__.replace("_", "-")

    @property
    def row_ids(self) -> bool:
        return "rowTracking" in self.features

    @property
    def clustered(self) -> bool:
        return "clustering" in self.features

    def build(self, spark: SparkSession, path: Path) -> SparkTable:
        table = SparkTable(spark, path)
        self.write(table)
        missing = set(self.features) - log.features(path)
        missing |= {p for p in self.log_files if not any(log.log_dir(path).glob(p))}
        if missing:
            raise RuntimeError(f"{self.name} lacks {sorted(missing)}")
        return table


_SIDECARS = "_sidecars/*.parquet"
_MAPPED = ("`new name` = 0", "person.nick = 'p9'", "secret IS NULL", "region IS NULL")

SCENARIOS = [
    Scenario(
        logs.checksums,
        log_files=("*.crc",),
        filters=(
            "text = concat(repeat('é', 31), '😀', 8)",
            "text = concat(repeat('é', 31), 'z', 1)",
            "ratio > 1000",
            "ratio IS NULL",
            "ts = timestamp_micros(1700000000032999)",
            "amount = 123456789012345678901234567922.01",
        ),
    ),
    Scenario(
        types.legacy_format,
        filters=("ts = timestamp_micros(1700000000123456)", "small < -12", "large < 0"),
    ),
    Scenario(
        types.legacy_calendar,
        filters=("day = DATE'0001-01-01'", "ts = TIMESTAMP'0001-01-01 12:34:56.789012Z'"),
    ),
    Scenario(
        types.type_widening,
        ("typeWidening",),
        filters=(
            "twice > 10000000000",
            "float_double = double(float(3.2))",
            "date_ntz = TIMESTAMP_NTZ'1969-12-25 00:00:00'",
            "dec_fixed = -12.5",
            "st.n = -9000000",
        ),
    ),
    Scenario(types.variant, ("variantType",), filters=("v IS NULL",)),
    Scenario(
        types.shredded_variant,
        ("variantShredding",),
        filters=("v IS NULL", "try_variant_get(v, '$.a', 'bigint') = 17"),
    ),
    Scenario(
        types.preview_names,
        ("typeWidening-preview", "variantType-preview", "variantShredding-preview"),
    ),
    Scenario(
        types.generated_columns,
        ("generatedColumns", "identityColumns", "allowColumnDefaults", "checkConstraints"),
    ),
    Scenario(
        files.deletion_vectors, ("deletionVectors",), purgeable=True, filters=("part IS NULL",)
    ),
    Scenario(files.column_mapping_name, purgeable=True, filters=_MAPPED),
    Scenario(files.column_mapping_id, purgeable=True, filters=_MAPPED),
    Scenario(files.row_tracking, ("rowTracking", "deletionVectors"), purgeable=True),
    Scenario(files.change_feed, change_feed=True),
    Scenario(
        files.combined,
        ("columnMapping", "rowTracking", "deletionVectors", "inCommitTimestamp", "v2Checkpoint"),
        purgeable=True,
        change_feed=True,
    ),
    Scenario(files.clustered, ("clustering",), purgeable=True),
    Scenario(files.symlink_manifests),
    Scenario(files.iceberg_compat_v1, ("icebergCompatV1",)),
    Scenario(files.iceberg_compat_v2, ("icebergCompatV2",)),
    Scenario(logs.multipart_checkpoint, log_files=("*.checkpoint.0000000002.*.parquet",)),
    Scenario(
        logs.struct_stats,
        log_files=("*.checkpoint.parquet",),
        filters=("day = DATE'2024-01-02'", "amount = 0", "st.x IS NULL"),
    ),
    Scenario(
        logs.v2_checkpoint_json,
        ("v2Checkpoint",),
        ("*.checkpoint.*.json", _SIDECARS),
        purgeable=True,
    ),
    Scenario(
        logs.v2_checkpoint_parquet,
        ("v2Checkpoint",),
        ("*.checkpoint.*.parquet", _SIDECARS),
        purgeable=True,
    ),
    Scenario(logs.checkpoint_protection, ("checkpointProtection",)),
    Scenario(logs.commit_timestamps, ("inCommitTimestamp", "domainMetadata")),
    Scenario(logs.log_compaction, log_files=("*.compacted.json",)),
]

BY_NAME = {scenario.name: scenario for scenario in SCENARIOS}
