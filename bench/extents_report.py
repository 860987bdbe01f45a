"""Writes the figures of extents.py as Markdown tables."""

import statistics

from extents import DEGRADED, RANDOM_SIZES
from suite import Rounds, Setting
from tables import Rows, cells, publish, rows_of, table, yes_or_no

DISK_GOALS = {
    f"{nodes} nodes, {kind}": goal
    for nodes, goal in ((6, 1.55), (16, 1.38))
    for kind in RANDOM_SIZES
}
READ_GOAL, CODING_GOAL = 1, 0.8


def disk_rows(rounds: Rounds) -> Rows:
    columns = {
        "archiving": "`topic archive`, MB/s",
        "pieces": "Pieces over records",
        "directories": "Directories over records",
    }
    yield ["", *columns.values(), "Goal", "Met"]
    for row in rows_of(rounds, "disk"):
        used, goal = statistics.median(rounds[f"disk/{row}/directories"]), DISK_GOALS.get(row)
        verdict = [f"at most {goal}", yes_or_no(used <= goal)] if goal else ["", ""]
        yield [*cells(rounds, "disk", row, columns), *verdict]


def ratio_rows(rounds: Rounds, name: str, columns: dict[str, str], goal: float | None) -> Rows:
    """The ratio is the second column's over the first's, taken within each round."""
    yield ["", *columns.values(), "Ratio", *(["Goal", "Met"] if goal else [])]
    for row in rows_of(rounds, name):
        pairs = zip(*(rounds[f"{name}/{row}/{column}"] for column in columns), strict=True)
        ratio = statistics.median(second / first for first, second in pairs)
        verdict = [f"at least {goal}", yes_or_no(ratio >= goal)] if goal else []
        if row.endswith(DEGRADED):  # Decoding has no goal.
            verdict = [""] * len(verdict)
        yield [*cells(rounds, name, row, columns), f"{ratio:.2f}", *verdict]


def places(unit: str) -> dict[str, str]:
    return {"hot": f"Hot log, {unit}", "extents": f"Extents, {unit}"}


def small_rows(rounds: Rounds) -> Rows:
    columns = {
        f"{place} {unit}": title
        for unit, heading in (("ms", "ms"), ("MB", "MB from disk"))
        for place, title in places(heading).items()
    }
    yield ["All topics' records, and the topic read", *columns.values()]
    for row in rows_of(rounds, "small"):
        yield cells(rounds, "small", row, columns)


def write(setting: Setting, rounds: Rounds) -> None:
    coders = {"bare": "ISA-L, MB/s", "ours": "cutlog, MB/s"}
    publish(
        setting,
        "extents",
        f"Rounds: {len(next(iter(rounds.values())))}.",
        table("Disk", disk_rows(rounds)),
        table("Reading a topic", ratio_rows(rounds, "read", places("MB/s"), READ_GOAL)),
        table("Reading one position", ratio_rows(rounds, "point", places("ms"), None)),
        table("One topic of 10 records among 100,000", small_rows(rounds)),
        table("Coding, on one core", ratio_rows(rounds, "coding", coders, CODING_GOAL)),
    )
