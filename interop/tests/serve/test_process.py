"""The real process: its signals, and what delta-rs reads afterwards."""

import json
import signal

import pyarrow as pa
from deltalake import write_deltalake

from harness import log, rs
from harness.serve import eventually, serving


def test_it_follows_its_policy_and_stops_cleanly(maintainer, tmp_path):
    table, policy = tmp_path / "lake" / "t", tmp_path / "policy.yaml"
    policy.write_text("audit: {path: audit}\ntables: [{path: lake/*, schedule: '@every 1s'}]")
    with serving(maintainer, policy) as service:
        for i in range(5):
            write_deltalake(table, pa.table({"id": [i]}), mode="append")
        eventually(lambda: service.metrics().get("maintainer_job_added_files_total"), "a merge")

        policy.write_text("tables: [{path: lake/*, shedule: '@every 1s'}]")
        service.process.send_signal(signal.SIGHUP)
        assert "shedule" in eventually(lambda: service.status().get("policy_error"), "the error")
        assert service.metrics()["maintainer_policy_valid"] == 0
        service.stop()
    assert len(log.live(table)) == 1
    assert rs.ids(table) == list(range(5))
    lines = [json.loads(path.read_text()) for path in tmp_path.glob("audit/*/*.jsonl")]
    ends = {line["job"]: line["result"] for line in lines if line["event"] == "end"}
    assert ends["compact"]["versions"] == [5]


def test_a_kept_version_outlives_vacuum(maintainer, tmp_path):
    table, policy = tmp_path / "t", tmp_path / "policy.yaml"
    for i in range(4):
        write_deltalake(table, pa.table({"id": [i]}), mode="overwrite")
        maintainer.checkpoint(table)
    policy.write_text("defaults: {vacuum: {keep_versions: [1]}}")
    for job in ("vacuum", "clean-log"):
        maintainer.run(
            table, job, "--config", str(policy), "--retain", "0", "--allow-short-retention"
        )
    assert log.versions(table) == [1, 2, 3]
    assert len(log.data_files(table)) == 2
    assert rs.read(table, at=1)["id"].to_pylist() == [1]
    assert rs.ids(table) == [3]
