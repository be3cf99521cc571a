"""Draws the results as SVG. Each workload has its own linear scale, and each bar its figure."""

from collections.abc import Iterator, Sequence
from html import escape

from bench.race.results import MEMORY, WALL, Measure, Race

_COLOURS = {"maintainer": "#0b62b0", "delta-rs": "#e08a1e", "Spark": "#7d6aa8", "floor": "#b4b9be"}
_WIDTH, _TOP, _LINE, _GAP = 900, 40, 16, 14
_PANELS = {WALL: 210, MEMORY: 560}  # where the bars start
_LONGEST = 260


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def _drawn(race: Race) -> list[str]:
    """Leaves out the efforts that are not the default."""
    return [engine for engine in race.entries if engine in _COLOURS]


def _bars(race: Race, measure: Measure, top: int) -> Iterator[str]:
    values = {engine: race.entries[engine].median(measure) for engine in _drawn(race)}
    if measure == WALL:
        values["floor"] = race.floor_seconds
    left, most = _PANELS[measure], max((value or 0 for value in values.values()), default=0)
    for n, (engine, value) in enumerate(values.items()):
        y = top + n * _LINE
        if measure == WALL:
            yield _text(left - 8, y + 10, engine, 'text-anchor="end" fill="#57606a"')
        if value is None:
            why = race.entries[engine].failure.partition(":")[0]
            yield _text(left, y + 10, why[:40], 'font-style="italic"')
            continue
        width = max(_LONGEST * value / (most or 1), 1)
        colour = _COLOURS[engine]
        yield f'<rect x="{left}" y="{y}" width="{width:.1f}" height="12" fill="{colour}"/>'
        yield _text(left + width + 6, y + 10, measure.show(value))


def svg(races: Sequence[Race]) -> str:
    bold, y = 'font-weight="bold" font-size="13"', _TOP
    shapes = [_text(x, 22, f"{m.title} (shorter is better)", bold) for m, x in _PANELS.items()]
    for race in races:
        shapes.append(f'<path d="M12 {y - _GAP // 2}H{_WIDTH - 12}" stroke="#d8dee4"/>')
        shapes.append(_text(12, y + 11, race.workload, bold))
        for measure in _PANELS:
            shapes += _bars(race, measure, y)
        y += (len(_drawn(race)) + 1) * _LINE + _GAP
    shapes.append(_text(12, y + 8, "Each workload has its own scale.", 'fill="#57606a"'))
    size = f'width="{_WIDTH}" height="{y + 20}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {_WIDTH} {y + 20}"'
            ' font-family="sans-serif" font-size="12" fill="#1f2328">',
            f'<rect {size} fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )
