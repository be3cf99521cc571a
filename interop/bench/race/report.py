"""The results as Markdown, and their place in docs/benchmarks.md."""

import os
import platform
import re
import subprocess
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from bench.race import cache, chart
from bench.race.engines import OURS, is_ours
from bench.race.results import CPU, MEASURES, MEMORY, READ, SIZE, WALL, Race
from harness import rs, spark

PAGE = Path(__file__).resolve().parents[3] / "docs" / "benchmarks.md"

_COLUMNS = (CPU, MEMORY, SIZE)


def _row(*cells: str) -> str:
    return f"| {' | '.join(cell.replace('|', '/') for cell in cells)} |"


def table(races: Sequence[Race]) -> str:
    titles = (WALL.title, "Multiple of ours", *(measure.title for measure in _COLUMNS))
    lines, notes = [_row("Workload", "Engine", *titles), "|---|---|" + "--:|" * len(titles)], []
    blank = [""] * len(_COLUMNS)
    for race in races:
        name, ours = f"`{race.workload}`", race.entries[OURS].median(WALL)

        def timed(seconds: float | None, ours: float | None = ours) -> tuple[str, str]:
            return WALL.show(seconds), f"{seconds / ours:.2f}" if seconds and ours else ""

        for engine, entry in race.entries.items():
            cells = [*timed(entry.median(WALL)), *(m.show(entry.median(m)) for m in _COLUMNS)]
            if entry.failure:
                cells = [entry.failure, "", *blank]
            lines.append(_row(name if engine == OURS else "", engine, *cells))
        lines.append(_row("", f"*Floor: {race.floor}*", *timed(race.floor_seconds), *blank))
        shares = [
            f"{READ.show(s)} after {n}"
            for n, e in race.entries.items()
            if (s := e.median(READ)) and (n == OURS or not is_ours(n))
        ]
        if shares:
            notes.append(f"\nOf {name}'s bytes, a point query reads {', '.join(shares)}.")
    return "\n".join(lines + notes)


def losses(races: Sequence[Race]) -> str:
    lines = []
    for race in races:
        ours = race.entries[OURS]
        if ours.failure:
            lines.append(f"- `{race.workload}`: `{OURS}` has no result ({ours.failure}).")
        for measure in MEASURES:
            for engine, entry in race.entries.items():
                theirs, own = entry.median(measure), ours.median(measure)
                if theirs and own and theirs < own and not is_ours(engine):
                    lines.append(
                        f"- `{race.workload}`, {measure.title.lower().replace('cpu', 'CPU')}:"
                        f" {measure.show(own)} against {engine}'s {measure.show(theirs)},"
                        f" or {own / theirs - 1:.1%} more."
                    )
    return "\n".join(lines) or "No peer is better on any measure."


def _first_line(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return (done.stdout or done.stderr).splitlines()[0].strip()


def setting(binary: Path, runs: dict[str, int]) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    disk = _first_line("findmnt", "--noheadings", "--output=FSTYPE", "--target", cache.FOLDER)
    engines = [_first_line(binary, "--version"), rs.engine()]
    if "Spark" in runs:
        engines.append(f"{spark.engine()}, on {_first_line('java', '--version')}")
    facts = {
        "Date": f"{datetime.now(UTC):%Y-%m-%d}",
        "Machine": f"{cache.CORES} cores of {(models or [platform.machine()])[0]}, {gib:.0f} GiB,"
        f" {disk}, Linux {platform.release().partition('-')[0]}",
        "Engines": "; ".join(engines),
        "Tables": f"DuckDB {version('duckdb')}, pyarrow {version('pyarrow')},"
        f" {_first_line('tpchgen-cli', '--version')}",
        "Runs": "; ".join(f"{count} for {engine}" for engine, count in runs.items()),
    }
    return "\n".join(f"- **{name}:** {fact}" for name, fact in facts.items())


def write(races: Sequence[Race], described: str, page: Path = PAGE) -> None:
    picture = page.with_suffix(".svg")
    sections = {
        "results": f"![Wall time and peak memory by workload]({picture.name})\n\n{table(races)}",
        "losses": losses(races),
        "setting": described,
    }
    text = page.read_text()
    for name, body in sections.items():
        begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
        text = f"{text[: text.index(begin)]}{begin}\n\n{body}\n\n{text[text.index(end) :]}"
    picture.write_text(chart.svg(races))
    page.write_text(text)
