"""The tables and the chart of docs/performance.md."""

from __future__ import annotations

import math
import re
import statistics
from html import escape
from pathlib import Path

from timing import Result

PAGE = Path(__file__).parents[1] / "docs/performance.md"
CHARTED = ("overhead", "models", "workloads", "training", "kernels")
SLOW, VERY_SLOW = 1.5, 3


def figure(value: float, unit: str) -> str:
    if unit != "s":
        return f"{value:.0f} {unit}"
    scale, name = (1e6, "µs") if value < 999e-6 else (1e3, "ms") if value < 0.999 else (1, "s")
    return f"{value * scale:.3g} {name}"


def cell(result: Result) -> str:
    ours, theirs = (figure(value, result.unit) for value in (result.ours, result.peers[result.best_peer]))
    return f"**{result.ratio:.2f}** {ours}; {result.best_peer} {theirs}"


def table(suite: str, runs: dict[str, list[Result]]) -> str:
    """Return a row for each piece of work, and a column for each run."""
    rows = list(zip(*runs.values(), strict=True))
    note = ""
    if suite == "every_op":
        slow = sorted((row for row in rows if row[0].ratio > SLOW), key=lambda row: -row[0].ratio)
        median = statistics.median(row[0].ratio for row in rows)
        note = f"Of {len(rows)} ops, whose median ratio is {median:.2f}, these {len(slow)} are above {SLOW}"
        note += f", and {sum(row[0].ratio > VERY_SLOW for row in slow) or 'none'} of them above {VERY_SLOW}.\n\n"
        rows = slow
    lines = [["Work", *runs], ["---"] * (1 + len(runs)), *([row[0].work, *map(cell, row)] for row in rows)]
    if suite == "kernels":
        means = (statistics.geometric_mean(result.ratio for result in run) for run in runs.values())
        lines.append(["Geometric mean", *(f"**{mean:.2f}**" for mean in means)])
    return note + "\n".join(f"| {' | '.join(line)} |" for line in lines)


def section(suite: str) -> re.Pattern[str]:
    return re.compile(rf"(?<=<!-- {suite} -->\n).*?(?=<!-- end -->)", re.S)


def write(suite: str, text: str) -> None:
    page, found = section(suite).subn(lambda _: text + "\n", PAGE.read_text(), count=1)
    if not found:
        raise LookupError(f"{PAGE} has no <!-- {suite} --> section")
    PAGE.write_text(page)
    tables = "".join(match[0] for name in CHARTED if (match := section(name).search(page)))
    rows = re.findall(r"^\| (.+?) \| \*\*([\d.]+)\*\* .*?; (\D+) \d", tables, re.M)
    PAGE.with_suffix(".svg").write_text(
        chart([(f"{work} / {peer}", float(ratio)) for work, ratio, peer in rows if peer != "all"])
    )


def chart(rows: list[tuple[str, float]]) -> str:
    """Draw each ratio as a bar from 1, on a logarithmic scale."""
    middle, octave, top, step = 760, 75, 44, 16
    height = top + step * len(rows) + 10
    parts = [f'<rect width="940" height="{height}" fill="white"/>']
    parts.append(f'<text x="{middle}" y="16" text-anchor="end">Ratio to the peer, on one thread: less is better</text>')
    for ratio in (0.0625, 0.125, 0.25, 0.5, 1, 2, 4):
        x = middle + octave * math.log2(ratio)
        parts.append(f'<path d="M{x} {top - 4}V{height - 6}" stroke="{"#333" if ratio == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{x}" y="{top - 10}" text-anchor="middle">{ratio:g}</text>')
    for number, (label, ratio) in enumerate(rows):
        y, length = top + step * number, octave * math.log2(min(max(ratio, 0.0625), 4))
        parts.append(f'<text x="450" y="{y + 10}" text-anchor="end">{escape(label)}</text>')
        colour = "#2a7ab0" if ratio <= 1 else "#d9662b"
        parts.append(f'<path d="M{middle} {y + 6}h{length:.1f}" stroke="{colour}" stroke-width="11"/>')
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 940 {height}" font-family="sans-serif" font-size="11">'
    )
    return "\n".join([head, *parts, "</svg>\n"])
