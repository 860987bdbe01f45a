"""Writes the sustained case as Markdown tables and a plot, from every run that has left a file."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from suite import GB, MB, Rounds, Setting
from tables import Rows, digits, table, yes_or_no

from peers import cutlog, plots
from peers.compare import SYSTEMS
from peers.report import hardware_and_versions
from peers.sustained import FLAT_OUT, Run, run_path
from peers.system import Result

SECONDS_NEEDED = 300
ARCHIVED_PERCENT_NEEDED = 90
# How far the second half's peak may pass the first's. Both are sawteeth, of an extent or more.
LAG_GROWTH_MAX, DISK_GROWTH_MAX = 1.25, 1.1
LAST_SECONDS = 60
SMOOTHING_SECONDS = 5
PEER_LINES = ["-", "--", ":", "-."]

Quantity = Callable[[Run, Result], float]


def rate(run: Run, sample: Result) -> float:
    now = sample["seconds"]
    return run.bytes_per_s(now - SMOOTHING_SECONDS / 2, now + SMOOTHING_SECONDS / 2) / MB


def disk(_: Run, sample: Result) -> float:
    return sample["disk"] / GB


def lag(run: Run, sample: Result) -> float:
    return sample["lag"] * run.size / GB


def lag_seconds(run: Run, sample: Result) -> float:
    """The age of the oldest record that waits, from the last sample that did not have it."""
    before = (s["seconds"] for s in run.samples if s["records"] < sample["position"])
    return max(sample["seconds"] - max(before, default=0), 0)


def peaks(run: Run, quantity: Quantity) -> tuple[float, float]:
    """In the first half, and in the second."""
    first, second = (
        max(quantity(run, s) for s in run.samples if (s["seconds"] > run.seconds / 2) == is_late)
        for is_late in (False, True)
    )
    return first, second


def archived_percent(run: Run) -> float:
    last = run.samples[-1]
    waiting = min(last["lag"], run.retained / run.size)  # Any more than that have expired.
    return 100 * last["records_ever"] / max(last["records"] - waiting, 1)


def rates(run: Run) -> dict[str, float]:
    spans = {"whole run": 0, "last minute": run.seconds - LAST_SECONDS}
    return {name: run.bytes_per_s(start, run.seconds) / MB for name, start in spans.items()}


def figure_rows(runs: list[Run]) -> Rows:
    yield [
        *("Record", "System", "MB/s", "MB/s, last minute", "Appended, GB", "Retains, GB"),
        *("Peak disk, GB", "Final disk, GB", "CPU steal", "Run"),
    ]
    for run in runs:
        last = run.samples[-1]
        sizes = (last["records"] * run.size / GB, run.retained / GB)
        figures = (*rates(run).values(), *sizes, max(peaks(run, disk)), disk(run, last))
        yield [
            *(f"{run.size:,} B", SYSTEMS[run.system].title, *map(digits, figures)),
            *(f"{run.steal_percent:.1f}%", f"{run.seconds:.0f} s from {run.started}"),
        ]


def archiver_rows(ours: list[Run]) -> Rows:
    halved = {"Lag, GB": lag, "Lag, s": lag_seconds, "Disk, GB": disk}
    yield [
        *("Record", "Reached extents, %", *(f"{name}: each half's peak" for name in halved)),
        *("Extents' disk over their bytes", "Peak of a node, MiB"),
    ]
    for run in ours:
        last = run.samples[-1]
        yield [
            *(f"{run.size:,} B", digits(archived_percent(run))),
            *(", then ".join(map(digits, peaks(run, quantity))) for quantity in halved.values()),
            *(digits(last["disk_bytes"] / max(last["bytes"], 1)), digits(last["peak_mib"])),
        ]


def verdicts(run: Run, peers: list[Run]) -> Iterator[tuple[str, str, str, bool]]:
    """Each is a figure's name, its value, its goal, and whether that is met."""
    yield (
        "Seconds",
        f"{run.seconds:.0f}",
        f"at least {SECONDS_NEEDED}",
        run.seconds >= SECONDS_NEEDED,
    )
    share, needed = archived_percent(run), ARCHIVED_PERCENT_NEEDED
    yield "Reached extents, %", digits(share), f"at least {needed}", share >= needed
    for name, quantity, limit in (("lag", lag, LAG_GROWTH_MAX), ("disk", disk, DISK_GROWTH_MAX)):
        first, second = peaks(run, quantity)
        growth = second / first if first else float("inf")
        title = f"Peak {name}, the second half's over the first's"
        yield title, f"{growth:.2f}", f"at most {limit}", growth <= limit
    for peer in peers:
        ratios = [rates(run)[span] / max(theirs, 1e-9) for span, theirs in rates(peer).items()]
        title = f"Rate over that of {SYSTEMS[peer.system].title}: whole run, last minute"
        yield title, ", ".join(f"{ratio:.2f}" for ratio in ratios), "above 1", min(ratios) > 1


def verdict_rows(ours: list[Run], runs: list[Run]) -> Rows:
    yield ["Record", "Figure", "cutlog", "Goal", "Met"]
    for run in ours:
        peers = [other for other in runs if other.size == run.size and other is not run]
        for *cells, is_met in verdicts(run, peers):
            yield [f"{run.size:,} B", *cells, yes_or_no(is_met)]


def plot(path: Path, runs: list[Run]) -> None:
    panels = {"appends, MB/s": rate, "the archiver's lag, GB": lag, "disk of three nodes, GB": disk}
    sizes = sorted({run.size for run in runs})
    peers = [name for name, system in SYSTEMS.items() if system.syncs and system != cutlog.SYSTEM]
    styles = dict(zip(peers, PEER_LINES, strict=True))
    figure = Figure(figsize=(9, 1.8 * len(panels) + 0.6))
    grid = figure.subplots(len(panels), len(sizes), sharex="col", squeeze=False)
    legend = {}
    for row, (title, quantity) in zip(grid, panels.items(), strict=True):
        for axes, size in zip(row, sizes, strict=True):
            for run in runs:
                if run.size == size and (quantity is not lag or "lag" in run.samples[0]):
                    system = SYSTEMS[run.system]
                    (legend[system.title],) = axes.plot(
                        [sample["seconds"] for sample in run.samples],
                        [quantity(run, sample) for sample in run.samples],
                        styles.get(run.system, "-"),
                        color=plots.colour(system),
                        lw=1.1,
                    )
            plots.set_title(axes, f"{size:,} B: {title}")
            axes.set(xlim=0, ylim=0, xlabel="seconds" if quantity is disk else "")
            axes.spines[["top", "right"]].set_visible(False)
    plots.save(figure, path, legend)


def write(setting: Setting, _: Rounds) -> None:
    paths = (run_path(setting, system, load) for load in FLAT_OUT for system in SYSTEMS.values())
    runs = [Run(**json.loads(path.read_text())) for path in paths if path.exists()]
    if not runs:
        raise SystemExit("sustained needs a flat-out load, and a system that syncs")
    ours = [run for run in runs if run.system == cutlog.SYSTEM.name]
    text = (
        "# Sustained appends, with retention\n\n"
        + table("Figures", figure_rows(runs))
        + table("cutlog's archiver", archiver_rows(ours))
        + table("Against the goals", verdict_rows(ours, runs))
        + hardware_and_versions(setting, list(dict.fromkeys(run.system for run in runs)))
    )
    (setting.output / "sustained.md").write_text(text)
    with matplotlib.rc_context(plots.STYLE):
        plot(setting.output / "sustained.svg", runs)
    print(f"\n{text}\nThe tables, the plot and the samples are in {setting.output}")
