"""Looks inside Parquet files with pyarrow."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq


def read(path: Path) -> pa.Table:
    """Reads every page, and checks those that have a checksum."""
    return pq.ParquetFile(path, page_checksum_verification=True).read()


def row_groups(path: Path) -> list[Any]:
    footer = pq.read_metadata(path)
    return [footer.row_group(i) for i in range(footer.num_row_groups)]


def chunks(path: Path) -> list[Any]:
    return [group.column(i) for group in row_groups(path) for i in range(group.num_columns)]


def span(chunk: Any) -> slice:
    """Returns where a column chunk's pages lie in its file."""
    start = chunk.dictionary_page_offset or chunk.data_page_offset
    return slice(start, start + chunk.total_compressed_size)


def encodings(files: list[Path]) -> set[str]:
    return {name for path in files for chunk in chunks(path) for name in chunk.encodings}


def field_ids(path: Path) -> set[tuple[int, ...]]:
    """Returns, for each leaf, the field ids on the way to it. A missing id is -1."""

    def walk(field: pa.Field, above: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        here = (*above, int((field.metadata or {}).get(b"PARQUET:field_id", -1)))
        if field.type.num_fields == 0:
            yield here
        for i in range(field.type.num_fields):
            yield from walk(field.type.field(i), here)

    return {ids for field in pq.read_schema(path) for ids in walk(field, ())}
