"""The bare input, output and compression of each job, on one thread for each core."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from bench.limits import MIB
from bench.race.cache import CORES
from harness import log

T = TypeVar("T")


@dataclass(frozen=True)
class Floor:
    name: str
    seconds: Callable[[Path], float]  # given a copy of the table to spoil


def _timed(work: Callable[[int, Sequence[T]], None], items: Sequence[T]) -> float:
    start = time.perf_counter()
    with ThreadPoolExecutor(CORES) as threads:
        list(threads.map(lambda n: work(n, items[n::CORES]), range(CORES)))
    return time.perf_counter() - start


def _blocks(paths: Sequence[Path]) -> Iterator[bytes]:
    for path in paths:
        with path.open("rb", buffering=0) as file:
            while block := file.read(MIB):
                yield block


def _write(path: Path, blocks: Iterator[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(blocks)
        file.flush()
        os.fsync(file.fileno())


def _copy(table: Path) -> float:
    def work(n: int, paths: Sequence[Path]) -> None:
        _write(table / f"floor-{n}", _blocks(paths))

    return _timed(work, log.live_files(table))


def _snappy_blocks(table: Path) -> Iterator[tuple[bytes, int]]:
    """Yields the encoded pages without their footers, in Snappy blocks of 1 MiB."""
    pending = bytearray()
    for path in log.live_files(table):
        sink = pa.BufferOutputStream()
        pq.write_table(pq.ParquetFile(path).read(), sink, compression="none")
        whole = sink.getvalue().to_pybytes()
        pending += whole[: -8 - int.from_bytes(whole[-8:-4], "little")]
        while len(pending) >= MIB:
            yield pa.compress(pending[:MIB], "snappy", asbytes=True), MIB
            del pending[:MIB]
    yield pa.compress(pending, "snappy", asbytes=True), len(pending)


def _recompress(table: Path) -> float:
    def work(n: int, blocks: Sequence[tuple[bytes, int]]) -> None:
        snappy, zstd = pa.Codec("snappy"), pa.Codec("zstd", 1)
        _write(table / f"floor-{n}", (zstd.compress(snappy.decompress(*b)) for b in blocks))

    return _timed(work, list(_snappy_blocks(table)))


def _read_log(table: Path) -> float:
    def work(_: int, paths: Sequence[Path]) -> None:
        for _block in _blocks(paths):
            pass

    checkpoints = sorted(log.log_dir(table).glob("*.checkpoint.parquet"))[-1:]
    since = int(checkpoints[0].name[:20]) if checkpoints else -1
    commits = [log.commit_path(table, v) for v in log.versions(table) if v > since]
    return _timed(work, checkpoints + commits)


def _unlink(table: Path) -> float:
    dead = {
        remove["path"].partition("/")[2]
        for version in log.versions(table)
        for remove in log.actions(table, version, "remove")
    }

    def work(_: int, folders: Sequence[Path]) -> None:
        for folder in folders:
            opened = os.open(folder, os.O_RDONLY)
            for name in dead.intersection(os.listdir(opened)):  # noqa: PTH208
                os.unlink(name, dir_fd=opened)
            os.close(opened)

    return _timed(work, list(table.glob("*=*")))


COPY = Floor("copy", _copy)
RECOMPRESS = Floor("recompress", _recompress)
READ_LOG = Floor("read the log", _read_log)
UNLINK = Floor("list and unlink", _unlink)
