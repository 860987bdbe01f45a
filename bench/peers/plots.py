"""Draws the comparison as SVG: a bar for each median, and a line from lowest to highest."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from suite import Rounds
from tables import digits

from peers import cutlog
from peers.measures import GROUPS, Measure, by_system, rate_if_behind
from peers.system import System

OURS, SYNCS, DOES_NOT = "#0b63b6", "#69727d", "#c5cbd3"
# A bar is cut off at this multiple of the median bar, so that one stall cannot flatten the rest.
LONGEST_LATENCY = 5
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "cutlog",  # With no date, this makes the same figures give the same file.
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
}


def colour(system: System) -> str:
    return OURS if system == cutlog.SYSTEM else SYNCS if system.syncs else DOES_NOT


def set_title(axes: Any, title: str) -> None:
    axes.set_title(title, loc="left", size=9, weight="bold")


def save(figure: Any, path: Path, legend: dict[str, Any]) -> None:
    figure.legend(legend.values(), legend, loc="lower center", ncol=len(legend), frameon=False)
    figure.tight_layout(rect=(0, 0.3 / figure.get_figheight(), 1, 1))
    figure.savefig(path, metadata={"Date": None})


def draw(axes: Any, rounds: Rounds, measure: Measure) -> None:
    bars = by_system(rounds, measure)
    limit = max(bar.highest for bar in bars.values())
    if measure.is_latency:
        medians = sorted(bar.median for bar in bars.values())
        limit = min(limit, LONGEST_LATENCY * medians[len(medians) // 2])
    for row, (system, bar) in enumerate(bars.items()):
        axes.barh(row, min(bar.median, limit), height=0.7, color=colour(system))
        axes.hlines(row, min(bar.lowest, limit), min(bar.highest, limit), color="black", lw=0.8)
        note = ", behind" if rate_if_behind(rounds, system, measure) else ""
        note += ", cut off" if bar.median > limit else ""
        label_at = min(bar.highest, limit) + 0.02 * limit
        axes.text(label_at, row, digits(bar.median) + note, va="center")
    axes.set_yticks(range(len(bars)), [system.title for system in bars])
    axes.set(xticks=[], xlim=(0, 1.25 * limit), ylim=(len(bars) - 0.5, -0.5))
    set_title(axes, f"{measure.title}, {measure.unit}")
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def plot(path: Path, rounds: Rounds, measures: list[Measure]) -> None:
    rows = (len(measures) + 1) // 2
    figure = Figure(figsize=(9, 1.8 * rows + 0.3))
    for number, measure in enumerate(measures):
        axes = figure.add_subplot(rows, 2, number + 1)
        draw(axes, rounds, measure)
        axes.tick_params(labelleft=number % 2 == 0)
    kinds = {
        "cutlog, which syncs": OURS,
        "A peer that syncs": SYNCS,
        "A peer that does not": DOES_NOT,
    }
    save(figure, path, {kind: Patch(color=shade) for kind, shade in kinds.items()})


def write(directory: Path, rounds: Rounds) -> None:
    with matplotlib.rc_context(STYLE):
        for name, group in GROUPS.items():
            path = directory / f"peers-{name}.svg"
            path.unlink(missing_ok=True)  # An earlier run's plot would not match the table.
            if measures := [measure for measure in group if by_system(rounds, measure)]:
                plot(path, rounds, measures)
