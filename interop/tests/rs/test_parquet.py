"""Other readers accept our Parquet, whatever its codec, its size and its inputs."""

import pytest

from harness import disk, duck, log, parquet, rs
from harness.maintainer import COMPACT, ZORDER
from scenarios import rs as scenarios
from scenarios import rs_large

CODECS = {
    "snappy": "SNAPPY",
    "zstd": "ZSTD",
    "gzip": "GZIP",
    "lz4_raw": "LZ4_RAW",
    "none": "UNCOMPRESSED",
}
NEWER_ENCODINGS = {
    "DELTA_BINARY_PACKED",
    "DELTA_BYTE_ARRAY",
    "DELTA_LENGTH_BYTE_ARRAY",
    "BYTE_STREAM_SPLIT",
}
MIB = 1 << 20


@pytest.fixture(scope="module")
def many_pages(tmp_path_factory):
    path = tmp_path_factory.mktemp("many-pages")
    rs_large.many_pages(path)
    return path


def rewrite_and_compare(maintainer, table, *job):
    """Returns the new files, once all three readers have found the old rows in them."""
    rows, before = rs.read(table), log.live_files(table)
    maintainer.rewrite(table, *job)
    after = log.live_files(table)
    assert rs.read(table).equals(rows)
    assert duck.differing_ids(before, after) == []
    assert sum(parquet.read(path).num_rows for path in after) == rows.num_rows
    return after


@pytest.mark.parametrize("codec", CODECS)
def test_codec_on_every_type(maintainer, tmp_path, codec):
    scenarios.all_types(tmp_path)
    rows, before = rs.rows(tmp_path), log.live_files(tmp_path)

    maintainer.rewrite(tmp_path, *COMPACT, "--compression", codec)

    (after,) = log.live_files(tmp_path)
    assert duck.codecs([after]) == {CODECS[codec]}
    assert rs.rows(tmp_path) == rows
    assert duck.differing_ids(before, [after]) == []
    assert [repr(row) for row in parquet.read(after).sort_by("id").to_pylist()] == rows


@pytest.mark.parametrize("codec", CODECS)
def test_codec_on_many_pages(maintainer, many_pages, tmp_path, codec):
    table = disk.copy(many_pages, tmp_path)
    (after,) = rewrite_and_compare(maintainer, table, *COMPACT, "--compression", codec)
    assert duck.codecs([after]) == {CODECS[codec]}


def test_dictionaries_and_row_groups(maintainer, many_pages, tmp_path):
    table = disk.copy(many_pages, tmp_path)
    (after,) = rewrite_and_compare(maintainer, table, *COMPACT)

    assert len(parquet.row_groups(after)) > 1
    first = {chunk.path_in_schema: chunk for chunk in reversed(parquet.chunks(after))}
    assert first["few"].has_dictionary_page
    for name in ("drifting", "noise"):
        # A dictionary that never gave way would hold most of these columns' bytes.
        dictionary = first[name].data_page_offset - parquet.span(first[name]).start
        assert dictionary < first[name].total_compressed_size / 3, name


@pytest.mark.parametrize("job", [COMPACT, ZORDER], ids=" ".join)
def test_several_output_files_can_be_filtered(maintainer, many_pages, tmp_path, job):
    table = disk.copy(many_pages, tmp_path)
    after = rewrite_and_compare(maintainer, table, *job, "--full", "--target-size", "20MiB")

    assert len(after) > 1
    edges = {
        bound
        for path in after
        for chunk in parquet.chunks(path)
        if chunk.path_in_schema == "id"
        for bound in (chunk.statistics.min, chunk.statistics.max)
    }
    # The strides land inside pages, which delta-rs skips by the page index.
    for value in sorted(edges | set(range(54_321, 1_200_000, 199_999))):
        assert rs.ids(table, f"id = {value}") == duck.ids(after, f"id = {value}") == [value]
    where = "drifting = '777777' AND sparse > 1000"
    assert rs.ids(table, where) == duck.ids(after, where) == [777_777]


def test_large_row_groups_are_copied_whole(maintainer, tmp_path):
    rs_large.large_row_groups(tmp_path)
    large = [path for path in log.live_files(tmp_path) if path.stat().st_size > 8 * MIB]
    assert [len(parquet.row_groups(path)) for path in large] == [1, 1]

    (after,) = rewrite_and_compare(maintainer, tmp_path, *COMPACT)

    def stored(path):
        content = path.read_bytes()
        return {hash(content[parquet.span(chunk)]) for chunk in parquet.chunks(path)}

    assert duck.codecs([after]) == {"ZSTD"}
    assert stored(large[0]) | stored(large[1]) <= stored(after)
    # Copied pages have moved, so a stale page index would send a filter to the wrong bytes.
    for value in (0, 100, 234_567, 400_150, 654_321, 800_299):
        assert rs.ids(tmp_path, f"id = {value}") == duck.ids([after], f"id = {value}") == [value]


@pytest.mark.parametrize("job", [COMPACT, ZORDER], ids=" ".join)
@pytest.mark.parametrize("effort", ["fast", "balanced"])
def test_newer_encodings_are_written_only_as_the_inputs_allow(maintainer, tmp_path, job, effort):
    table = tmp_path / "table"
    rs_large.newer_encodings(table)
    rows, before = rs.rows(table), log.live_files(table)
    assert parquet.encodings(before) >= NEWER_ENCODINGS

    maintainer.rewrite(table, *job, "--effort", effort)

    after = log.live_files(table)
    assert rs.rows(table) == rows
    assert duck.differing_ids(before, after) == []
    written = parquet.encodings(after) & NEWER_ENCODINGS
    assert "BYTE_STREAM_SPLIT" not in written
    assert bool(written) == (effort == "balanced")


def test_pages_have_checksums(maintainer, tmp_path):
    scenarios.checkpoint(tmp_path)
    maintainer.rewrite(tmp_path, *COMPACT, "--compression", "none")
    (path,) = log.live_files(tmp_path)
    parquet.read(path)

    # pyarrow also accepts pages with no checksum, so only damage shows that there is one.
    intact = path.read_bytes()
    for chunk in parquet.chunks(path):
        damaged = bytearray(intact)
        damaged[parquet.span(chunk).stop - 1] ^= 1
        path.write_bytes(damaged)
        with pytest.raises(OSError, match="checksum"):
            parquet.read(path)
