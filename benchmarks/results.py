"""Timed calls set against each other, as a table and a chart."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from html import escape
from pathlib import Path

from benchmarks.harness import Timing, print_table


@dataclass(frozen=True)
class Comparison:
    what: str
    ours: Timing
    against: str
    theirs: Timing
    in_chart: bool = False

    @property
    def ratio(self) -> float:
        return self.ours.p50 / self.theirs.p50


def in_turn(
    calls: Mapping[str, Callable[[int], float]], *, rounds: int, warm_up: int = 20
) -> dict[str, Timing]:
    """Each call takes the round's number and gives its own time, which may be another process's.

    The order rotates, so that no call always follows the same one.
    """
    times: dict[str, list[float]] = {name: [] for name in calls}
    names = list(calls)
    for number in range(warm_up + rounds):
        order = names[number % len(names) :] + names[: number % len(names)]
        for name in order if number // len(names) % 2 else order[::-1]:
            times[name].append(calls[name](number))
    return {name: Timing(taken[warm_up:]) for name, taken in times.items()}


def print_comparisons(comparisons: list[Comparison]) -> None:
    print_table(
        ["recalld", "p50 ms", "p99 ms", "Against", "p50 ms", "p99 ms", "Ratio"],
        [
            (
                row.what,
                *(f"{ms:.2f}" for ms in (row.ours.p50, row.ours.p99)),
                row.against,
                *(f"{ms:.2f}" for ms in (row.theirs.p50, row.theirs.p99)),
                f"{row.ratio:.2f}",
            )
            for row in comparisons
        ],
    )


def draw_chart(comparisons: list[Comparison], path: Path) -> None:
    """A pair of bars for each comparison, as SVG."""
    left, width, pitch = 250, 330, 46
    scale = width / max(max(row.ours.p50, row.theirs.p50) for row in comparisons)
    shapes = [
        '<text x="12" y="22" font-weight="bold">Median milliseconds; shorter is better</text>'
    ]
    for number, row in enumerate(comparisons):
        top = 40 + number * pitch
        shapes.append(f'<text x="12" y="{top + 22}">{escape(row.what.replace("`", ""))}</text>')
        bars = [(row.ours, "recalld", "#1f6feb"), (row.theirs, row.against, "#a8b1bb")]
        for line, (timing, name, colour) in enumerate(bars):
            y, length = top + 18 * line, timing.p50 * scale
            label = escape(f"{timing.p50:.1f} {name.replace('`', '')}")
            shapes.append(
                f'<rect x="{left}" y="{y}" width="{length:.0f}" height="16" fill="{colour}"/>'
                f'<text x="{left + length + 6:.0f}" y="{y + 13}">{label}</text>'
            )
    height = 44 + pitch * len(comparisons)
    path.write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{height}"'
        ' font-family="sans-serif" font-size="13">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )
