"""The daily tasks on a real cluster, and what it answers to a stranger and in safe mode."""

import pyarrow as pa
from deltalake import write_deltalake

from harness import rs
from harness.daily_tasks import OLD, YOUNG, undo_expire_and_erase


def test_a_refused_job_says_why_and_the_next_one_works(plain, run, tmp_path):
    plain.add_small_table(tmp_path / "guarded")

    def compact(user, code):
        store = {"prefix": "hdfs://lake", "endpoint": plain.endpoint, "user": user}
        policy = {"stores": [store], "tables": [{"path": "hdfs://lake/guarded"}]}
        return run(policy, "compact", "hdfs://lake/guarded", code=code)

    assert "Permission denied: user=stranger" in compact("stranger", code=1)
    plain.control("enter-safe-mode")
    try:
        assert "when HDFS has left safe mode" in compact("maintainer", code=1)
    finally:
        plain.control("leave-safe-mode")
    (table,) = compact("maintainer", code=0)
    assert table["jobs"][0]["versions"] == [3]

    # A webhdfs:// location needs no entry in `stores`, and may be a glob.
    namenode = plain.endpoint.split(",")[int(plain.control("active"))].replace("http", "webhdfs")
    (table,) = run({"tables": [{"path": f"{namenode}/guard*"}]}, "run", "--dry-run")
    assert table["version"] == 3


def test_daily_tasks(plain, run, tmp_path, tmp_path_factory):
    write_deltalake(tmp_path / "daily", pa.table({"id": [OLD, YOUNG]}))
    plain.add_small_table(tmp_path / "daily")
    store = {"prefix": "hdfs://lake", "endpoint": plain.endpoint, "user": "maintainer"}
    policy = {"stores": [store], "tables": [{"path": "hdfs://lake/daily"}]}

    def do(command, *flags):
        return run(policy, command, "hdfs://lake/daily", *flags)[0]

    def download():
        return plain.download("daily", tmp_path_factory.mktemp("copy"))

    undo_expire_and_erase(do, download)
    assert rs.ids(download()) == [YOUNG]
