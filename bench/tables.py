"""Figures as Markdown tables."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import machine
from suite import Rounds, Setting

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


def rows_of(rounds: Rounds, name: str) -> list[str]:
    parts = (figure.split("/") for figure in rounds)
    return list(dict.fromkeys(row for found, row, _ in parts if found == name))


def cells(rounds: Rounds, name: str, row: str, columns: dict[str, str]) -> list[str]:
    return [row, *(cell(spread(rounds, f"{name}/{row}/{column}")) for column in columns)]


def verdict(ratio: float, goal: float | None) -> list[str]:
    """The cells under Ratio, Goal and Met."""
    return [f"{ratio:.2f}", *([f"at least {goal}", yes_or_no(ratio >= goal)] if goal else ["", ""])]


def publish(setting: Setting, suite: str, conditions: str, *tables: str) -> None:
    text = (
        f"# {suite.capitalize()}\n\n"
        "Each figure is a median, with the lowest and highest. "
        f"{conditions} {machine.describe(setting.directory)}.\n\n{''.join(tables)}"
    )
    (setting.output / f"{suite}.md").write_text(text)
    print(f"\n{text}The tables and the raw figures are in {setting.output}")
