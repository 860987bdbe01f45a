"""Figures as Markdown tables."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from suite import Rounds

Rows = Iterator[Sequence[str]]


@dataclass(frozen=True)
class Spread:
    median: float
    lowest: float
    highest: float


def spread(rounds: Rounds, name: str, scale: float = 1) -> Spread | None:
    values = [value * scale for value in rounds.get(name, [])]
    return Spread(statistics.median(values), min(values), max(values)) if values else None


def digits(value: float) -> str:
    """Three significant ones."""
    return f"{float(f'{value:.3g}'):,.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"


def table(title: str, rows: Rows) -> str:
    """Empty if there is nothing below the heading row."""
    heading, *body = rows
    lines = (f"| {' | '.join(row)} |\n" for row in (heading, ["---"] * len(heading), *body))
    return f"## {title}\n\n{''.join(lines)}\n" if body else ""


def cell(found: Spread | None) -> str:
    if not found:
        return ""
    if found.lowest == found.highest:
        return digits(found.median)
    return f"{digits(found.median)} ({digits(found.lowest)} to {digits(found.highest)})"


def yes_or_no(is_met: bool) -> str:
    return "yes" if is_met else "no"
