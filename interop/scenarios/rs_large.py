"""Tables that are too large to be fixtures, or that delta-rs takes over from pyarrow."""

import random
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import WriterProperties, convert_to_deltalake, write_deltalake

from scenarios import rs_rows


def _noise(rng: random.Random, rows: int, width: int) -> pa.Array:
    """Returns distinct values that do not compress."""
    data = pa.py_buffer(rng.randbytes(rows * width))
    return pa.Array.from_buffers(pa.binary(width), rows, [None, data]).cast(pa.binary())


def _rows(start: int, count: int) -> pa.Table:
    rng = random.Random(start)
    ids = pa.arange(start, start + count)
    few = pc.bit_wise_and(ids, 15)
    absent = pc.equal(pc.bit_wise_and(ids, 7), 3)
    # Lists of 0 to 3 elements, so that pages of values and pages of rows end in different places.
    ends = pc.cumulative_sum(pc.bit_wise_and(ids, 3)).cast(pa.int32())
    offsets = pa.concat_arrays([pa.array([0], pa.int32()), ends])
    return pa.table(
        {
            "id": ids,
            "few": few.cast(pa.string()),
            # Repeats at first and then stops, so a dictionary that began well has to give way.
            "drifting": pc.if_else(pc.less(ids, 50_000), few, ids).cast(pa.string()),
            "noise": _noise(rng, count, 24),
            "sparse": pc.if_else(absent, None, pc.divide(ids.cast(pa.float64()), 7.0)),
            "flag": absent,
            "list": pa.ListArray.from_arrays(offsets, pa.arange(0, ends[-1].as_py())),
            "struct": pa.StructArray.from_arrays([few.cast(pa.int32())], ["n"], mask=absent),
        }
    )


def many_pages(path: Path) -> None:
    """1.2 million rows in small row groups, all of which have to be encoded again."""
    properties = WriterProperties(compression="SNAPPY", max_row_group_size=30_000)
    for start in range(0, 1_200_000, 100_000):
        write_deltalake(path, _rows(start, 100_000), mode="append", writer_properties=properties)


def large_row_groups(path: Path) -> None:
    """Two files of one zstd row group over 8 MiB, between three tiny ones."""
    properties, start = WriterProperties(compression="ZSTD"), 0
    for count in (100, 400_000, 100, 400_000, 100):
        write_deltalake(path, _rows(start, count), mode="append", writer_properties=properties)
        start += count


def newer_encodings(path: Path) -> None:
    """V2 pages in each encoding that older readers lack."""
    names = ["id", "note", "bool", "int", "long", "float", "double", "dec38", "string", "binary"]
    delta = dict.fromkeys(("id", "int", "long"), "DELTA_BINARY_PACKED")
    delta["list_of_lists.list.element.list.element"] = "DELTA_BINARY_PACKED"
    delta |= dict.fromkeys(("note", "dec38", "binary"), "DELTA_BYTE_ARRAY")
    delta |= {"string": "DELTA_LENGTH_BYTE_ARRAY", "bool": "RLE"}
    split = dict.fromkeys(("int", "long", "float", "double"), "BYTE_STREAM_SPLIT")
    path.mkdir()
    for i, encodings in enumerate((delta, split)):
        pq.write_table(
            rs_rows.all_types(range(i * 3000, (i + 1) * 3000)).select([*names, "list_of_lists"]),
            path / f"part-{i}.parquet",
            data_page_version="2.0",
            data_page_size=1024,
            write_batch_size=300,
            row_group_size=2000,
            use_dictionary=False,
            column_encoding=encodings,
            write_page_checksum=True,
        )
    convert_to_deltalake(path)
