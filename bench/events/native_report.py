"""Writes the figures of native.py as Markdown tables."""

import statistics

from peers.install import run
from suite import MB, Rounds, Setting
from tables import Rows, cell, cells, digits, publish, spread, table, verdict

from events.contest import CUTLOG, POSTGRES
from events.native import EVENTS_EACH, MANY, READERS, SCHEMES, WRITERS
from events.postgres import MIB, SHARED_MIB, program

APPEND_GOAL, READ_GOAL = 10, 2
TITLES = {
    "shared": CUTLOG,
    "threads": f"{CUTLOG}, blocking threads",
    "separate": f"{CUTLOG}, a client each",
    "locked": f"{POSTGRES}, in order by a lock",
    "horizon": f"{POSTGRES}, in order by transaction id",
    "unordered": f"{POSTGRES}, in no order",
    "select": f"{POSTGRES}, covering index",
    "plain": f"{POSTGRES}, plain index, once",
    "copy": f"{POSTGRES}, binary COPY",
    "pages": f"{POSTGRES}, pages of 10,000",
}
LOOP_COLUMNS = {"rate": "A second", "p50": "p50, ms", "p99": "p99, ms"}
FETCHED = {"fetched": "MB from disk"}


def rates(rounds: Rounds, command: str, way: str) -> dict[int, float]:
    """The median for each number of callers."""
    return {
        int(name.split("/")[2]): statistics.median(values)
        for name, values in rounds.items()
        if name.startswith(f"{command}/{way}/") and name.endswith("/rate")
    }


def figure_rows(rounds: Rounds, command: str, callers: str, columns: dict[str, str]) -> Rows:
    yield ["", callers, *columns.values()]
    for way, title in TITLES.items():
        for count in sorted(rates(rounds, command, way)):
            found = (spread(rounds, f"{command}/{way}/{count}/{column}") for column in columns)
            yield [title, f"{count:,}", *map(cell, found)]


def compared(row: str, way: str, ours: float, theirs: float, goal: float | None) -> list[str]:
    return [row, TITLES[way], digits(ours), digits(theirs), *verdict(ours / theirs, goal)]


def append_ratios(rounds: Rounds, scheme: str) -> Rows:
    ours, theirs = rates(rounds, "append", "shared"), rates(rounds, "append", scheme)
    for count in WRITERS:
        if count in theirs:
            goal = APPEND_GOAL if count >= MANY else None
            yield compared(f"Appends, {count:,} each", scheme, ours[count], theirs[count], goal)
    for way in ("threads", "separate"):
        row = f"Appends, {MANY} each{TITLES[way].removeprefix(CUTLOG)}"
        yield compared(row, scheme, rates(rounds, "append", way)[MANY], theirs[MANY], APPEND_GOAL)
    best, their_best = (max(found, key=found.__getitem__) for found in (ours, theirs))
    row = f"Appends, best ({best:,}) against best ({their_best:,})"
    yield compared(row, scheme, ours[best], theirs[their_best], APPEND_GOAL)


def ratio_rows(rounds: Rounds) -> Rows:
    yield ["", "Against", f"{CUTLOG}, a second", f"{POSTGRES}, a second", "Ratio", "Goal", "Met"]
    for scheme in SCHEMES:
        yield from append_ratios(rounds, scheme)
    for way in ("select", "plain"):
        for count in READERS:
            ours, theirs = (rates(rounds, "load", each)[count] for each in ("shared", way))
            yield compared(f"Loads, {count} each", way, ours, theirs, READ_GOAL)
    replays = {way: rates(rounds, "replay", way)[1] for way in ("shared", "copy", "pages")}
    fastest = max("copy", "pages", key=replays.__getitem__)
    yield compared("Replay, events", fastest, replays["shared"], replays[fastest], READ_GOAL)


def disk_rows(rounds: Rounds) -> Rows:
    yield ["", "Copies", "GB in all", "Of which WAL"]
    for name in rounds:
        if name.startswith("size/") and name.endswith("/all"):
            _, system, when, _ = name.split("/")
            sizes = (spread(rounds, f"size/{system}/{when}/{part}") for part in ("all", "wal"))
            yield [f"{system}, {when}", "3" if system == CUTLOG else "2", *map(cell, sizes)]


def memory_rows(rounds: Rounds) -> Rows:
    yield ["", f"Private MB, {MANY} readers", f"Private MB, {MANY} writers", "Shared buffers, MB"]
    for system, shared in ((CUTLOG, ""), (POSTGRES, digits(sum(SHARED_MIB.values()) * MIB / MB))):
        yield [*cells(rounds, "memory", system, {"load": "", "append": ""}), shared]


def conditions(setting: Setting, rounds: Rounds) -> str:
    busiest = max(max(values) for name, values in rounds.items() if name.endswith("percent"))
    return (
        f"{run(program('postgres'), '--version')}. Rounds: {setting.rounds}, "
        f"of {setting.case_seconds:g} s for each case. "
        f"The idle system took at most {busiest:.1f}% of a core."
    )


def write(setting: Setting, rounds: Rounds) -> None:
    delays = ", ".join(f"{scheme} {rounds[f'delay/{scheme}'][0]:g}" for scheme in SCHEMES)
    publish(
        setting,
        "events",
        f"{setting.aggregates:,} aggregates of {EVENTS_EACH} events, with "
        f"{digits(rounds['size/data'][0])} GB of JSON. {conditions(setting, rounds)} "
        f"commit_delay, in µs: {delays}.",
        table("Goals", ratio_rows(rounds)),
        table("Conditional appends", figure_rows(rounds, "append", "Writers", LOOP_COLUMNS)),
        table("Loads", figure_rows(rounds, "load", "Readers", LOOP_COLUMNS | FETCHED)),
        table("Replay", figure_rows(rounds, "replay", "Readers", {"rate": "Events/s"} | FETCHED)),
        table("Disk", disk_rows(rounds)),
        table("Memory of all the servers, without the page cache", memory_rows(rounds)),
    )
