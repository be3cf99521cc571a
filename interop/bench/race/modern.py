"""Compacts `batches` beside the same rows with column mapping, row tracking and deletion vectors.

Run it as `python -m bench.race.modern`. It exits 1 if the second takes over 1.5 times as long.
"""

import sys
from pathlib import Path
from statistics import median
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bench.limits import Bench
from bench.race import cache, options, scan, spark_child, verify, workloads
from bench.race.engines import Ours
from harness import log, spark
from harness.maintainer import Maintainer

PLAIN = workloads.ALL["batches"]
NO_DICTIONARY = ("sender", "barcode", "depot")
# 3% of the rows, scattered, in SQL that Spark and DuckDB both take.
DELETED = "(id * id % 1000003) % 100 < 3"

_FEATURES = """
    'delta.columnMapping.mode' = 'name',
    'delta.enableRowTracking' = 'true',
    'delta.enableDeletionVectors' = 'true'
"""
_TRACKED = "count(*), sum(hash(hash(id, row_id, row_commit_version)))"


def _stored_names(table: Path) -> dict[str, str]:
    return {field["name"]: scan.stored_name(field) for field in scan.stored_fields(table)}


def _require_shape(table: Path, files: int) -> None:
    adds, names = log.live(table), _stored_names(table)
    verify.require(len(adds) == files, f"Spark wrote {len(adds)} files, not {files}")
    verify.require(all(add.get("deletionVector") for add in adds), "a file has no deletion vector")
    group = pq.read_metadata(log.live_files(table)[0]).row_group(0)
    chunks = {c.path_in_schema: c for c in map(group.column, range(group.num_columns))}
    verify.require(chunks[names["scanned_at"]].physical_type == "INT96", "times are not INT96")
    plain = not any(chunks[names[column]].has_dictionary_page for column in NO_DICTIONARY)
    verify.require(plain, "Spark kept a dictionary")


def build(table: Path, scale: float) -> dict[str, Any]:
    plain = PLAIN.source(scale)
    with cache.scratch() as scratch, spark_child.session(scratch) as session:
        # One task, and so one new file, for each old one.
        session.conf.set("spark.sql.files.openCostInBytes", "128m")
        frame, name = session.read.parquet(str(plain.table)), f"delta.`{table}`"
        columns = frame.schema.toDDL()
        session.sql(f"CREATE TABLE {name} ({columns}) USING delta TBLPROPERTIES ({_FEATURES})")
        for column in NO_DICTIONARY:
            session.conf.set(f"parquet.enable.dictionary#{_stored_names(table)[column]}", "false")
        frame.write.format("delta").mode("append").save(str(table))
        session.conf.unset("spark.sql.files.openCostInBytes")
        session.sql(f"DELETE FROM {name} WHERE {DELETED}")
        ids = spark.load(session, table).select(
            "id", "_metadata.row_id", "_metadata.row_commit_version"
        )
        ids.write.parquet(str(scratch / "ids"))
        with cache.connect() as db:
            tracked = db.sql(f"SELECT {_TRACKED} FROM '{scratch}/ids/*.parquet'").fetchall()[0]
    _require_shape(table, plain.expected["files"])
    kept = scan.files(plain.table, log.live(plain.table), f"NOT ({DELETED})")
    return {"rows": scan.checksums(kept), "row_ids": tracked}


def verify_row_ids(source: cache.Source, table: Path) -> None:
    """Derives each row's id and commit version as the protocol says, to compare with Spark's."""
    settings, adds = scan.metadata(table)["configuration"], log.live(table)
    row_id, version = (
        settings[f"delta.rowTracking.materialized{what}ColumnName"]
        for what in ("RowId", "RowCommitVersion")
    )
    logged = {
        "filename": [str(log.locate(table, add["path"])) for add in adds],
        "base": [add["baseRowId"] for add in adds],
        "committed": [add["defaultRowCommitVersion"] for add in adds],
    }
    sql = f"""
        SELECT {_TRACKED} FROM (
            SELECT "{_stored_names(table)["id"]}" AS id,
                coalesce("{row_id}", base + file_row_number) AS row_id,
                coalesce("{version}", committed) AS row_commit_version
            FROM (
                FROM read_parquet(?, filename = true, file_row_number = true, union_by_name = true)
                UNION ALL BY NAME SELECT NULL::BIGINT AS "{row_id}", NULL::BIGINT AS "{version}"
            ) JOIN logged USING (filename)
        )
    """
    with cache.connect() as db:
        db.register("logged", pa.table(logged))
        found = db.execute(sql, [logged["filename"]]).fetchall()[0]
    verify.require(list(found) == source.expected["row_ids"], "row ids or commit versions changed")


def main() -> int:
    args = options.parser(__doc__).parse_args()
    plain, modern = PLAIN.source(args.scale), cache.cached("modern", args.scale, build)
    if args.prepare:
        print(plain.table, modern.table, sep="\n")
        return 0
    with cache.scratch() as scratch:
        bench = Bench(Maintainer.find(scratch), scratch, args)
        ours, before, after = Ours(bench.maintainer.binary), [], []
        for _ in range(args.runs):
            before.append(workloads.attempt(ours, plain, PLAIN.job)[0])
            with cache.fresh(modern) as table:
                after.append(ours.run(table, PLAIN.job))
                verify.rewritten(modern, table, PLAIN.job)
                verify_row_ids(modern, table)
    seconds = []
    for name, costs in (("Plain", before), ("Modern", after)):
        seconds.append(median(cost.seconds for cost in costs))
        cpu, peak = median(c.cpu_seconds for c in costs), median(c.peak_mib for c in costs)
        print(f"{name}: {seconds[-1]:.2f} s, {cpu:.2f} s of CPU, {peak:.0f} MiB")
    bench.limit("Time for the modern table, as a multiple", seconds[1] / seconds[0], 1.5)
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
