"""Writes the comparison as Markdown tables."""

import machine
from suite import MB, Rounds, Setting
from tables import Rows, cell, digits, spread, table, yes_or_no

from peers import cutlog, plots
from peers.compare import SYSTEMS, figure_name, install
from peers.loads import LOADS
from peers.measures import MEASURES, Measure, against_best, by_system, rate_if_behind
from peers.system import System


def noted_cell(rounds: Rounds, system: System, measure: Measure) -> str:
    text = cell(by_system(rounds, measure).get(system))
    if held := rate_if_behind(rounds, system, measure):
        text += f", held only {digits(held)}/s"
    fetched = spread(rounds, figure_name(system.name, measure.load, "from_disk_percent"))
    if fetched and fetched.median < 90:
        text += f", {100 - fetched.median:.0f}% from memory"
    return text


def highest_steal(rounds: Rounds, system: System) -> float:
    names = (n for n in rounds if n.startswith(f"{system.name}/") and n.endswith("/steal_percent"))
    return max(max(rounds[name]) for name in names)


def figure_rows(rounds: Rounds, systems: list[System]) -> Rows:
    yield ["", *(system.title for system in systems)]
    yield ["An answered record is", *(system.durability for system in systems)]
    for measure in MEASURES:
        if by_system(rounds, measure):
            cells = (noted_cell(rounds, system, measure) for system in systems)
            yield [f"{measure.title}, {measure.unit}", *cells]
    yield ["Highest CPU steal", *(f"{highest_steal(rounds, system):.1f}%" for system in systems)]


def ratio_rows(rounds: Rounds) -> Rows:
    yield ["Figure", "Against", "Which is", "cutlog over that", "Goal", "Met"]
    for measure in MEASURES:
        if measure.goal and (best := against_best(rounds, measure)):
            peer, ratio = best
            is_met = ratio <= measure.goal if measure.is_latency else ratio >= measure.goal
            yield [
                measure.title,
                "the fastest peer" if measure.any_peer else "the best that syncs",
                peer.title,
                f"{ratio:.2f}",
                f"{'at most' if measure.is_latency else 'at least'} {measure.goal}",
                yes_or_no(is_met and not rate_if_behind(rounds, cutlog.SYSTEM, measure)),
            ]


def disk_rows(rounds: Rounds) -> Rows:
    columns = {
        "MB/s": ("bytes_per_s", 1 / MB),
        "Copies written": ("copies", 1),
        "The disk, MB/s": ("disk_mb_per_s", 1),
        "Share of the disk, %": ("disk_percent", 1),
        "Peak of a node, MiB": ("peak_mib", 1),
    }
    yield ["Record", "Log", *columns]
    for load in LOADS.values():
        for state, name in (("growing", load.name), ("with `--retain`", f"{load.name}-retain")):
            cells = [
                cell(spread(rounds, figure_name(cutlog.SYSTEM.name, name, quantity), scale))
                for quantity, scale in columns.values()
            ]
            if all(cells):
                yield [f"{load.size:,} B", state, *cells]


def hardware_and_versions(setting: Setting, systems: list[str]) -> str:
    lines = (machine.describe(setting.directory), *install(*systems))
    return "## Hardware and versions\n\n" + "".join(f"- {line}\n" for line in lines)


def write(setting: Setting, rounds: Rounds) -> None:
    systems = [system for system in SYSTEMS.values() if system.name in setting.systems]
    count = len(next(iter(rounds.values())))
    text = (
        "# cutlog beside its peers\n\n"
        f"Each figure is a median, with the lowest and highest. Rounds: {count}.\n\n"
        + table("Figures", figure_rows(rounds, systems))
        + table("Ratios of the medians", ratio_rows(rounds))
        + table("cutlog and the disk", disk_rows(rounds))
        + hardware_and_versions(setting, setting.systems)
    )
    (setting.output / "peers.md").write_text(text)
    plots.write(setting.output, rounds)
    print(f"\n{text}\nThe table, the plots and the raw figures are in {setting.output}")
