"""The figures on which systems are compared, and cutlog's ratio to the best peer on each."""

from dataclasses import dataclass

from suite import MB, Rounds
from tables import Spread, spread

from peers import cutlog
from peers.compare import SYSTEMS, figure_name
from peers.loads import LOADS
from peers.system import System

# A system that acknowledges less than this share of an open loop's rate has not held it.
HELD_SHARE = 0.95


@dataclass(frozen=True)
class Measure:
    title: str
    load: str
    quantity: str
    unit: str
    scale: float
    goal: float | None = None  # For cutlog's figure over the best peer's.
    any_peer: bool = False  # Whether peers that do not sync count for the best.

    @property
    def is_latency(self) -> bool:
        return self.quantity.endswith("_us")


def rate(title: str, load: str, goal: float, any_peer: bool = False) -> Measure:
    if load.endswith("4k"):
        return Measure(title, load, "records_per_s", "MB/s", 4096 / MB, goal, any_peer)
    return Measure(title, load, "records_per_s", "k records/s", 1e-3, goal, any_peer)


def latency(title: str, load: str, quantity: str, goal: float | None = None) -> Measure:
    return Measure(title, load, quantity, "ms", 1e-3, goal)


# Each group is one plot.
GROUPS = {
    "throughput": [
        rate("Append 128 B", "append-128", 2, any_peer=True),
        rate("Append 4 KiB", "append-4k", 2, any_peer=True),
        rate("Read 128 B", "read-128", 1.5, any_peer=True),
        rate("Read 4 KiB", "read-4k", 1.5, any_peer=True),
    ],
    "latency": [
        latency("50,000/s, append p50", "steady", "p50_us"),
        latency("50,000/s, append p99", "steady", "p99_us", 0.5),
        latency("50,000/s, delivery p50", "steady", "delivery_p50_us"),
        latency("50,000/s, delivery p99", "steady", "delivery_p99_us", 0.5),
        latency("One in flight, p50", "single", "p50_us", 1.25),
        latency("One in flight, p99", "single", "p99_us"),
    ],
    "producers": [
        rate("1,000 producers, one client", "shared", 2),
        rate("1,000 producers, a client each", "separate", 2),
    ],
}
MEASURES = [measure for group in GROUPS.values() for measure in group]


def by_system(rounds: Rounds, measure: Measure) -> dict[System, Spread]:
    return {
        system: found
        for name, system in SYSTEMS.items()
        if (
            found := spread(
                rounds, figure_name(name, measure.load, measure.quantity), measure.scale
            )
        )
    }


def rate_if_behind(rounds: Rounds, system: System, measure: Measure) -> float | None:
    offered = LOADS[measure.load].rate if measure.load in LOADS else None
    held = spread(rounds, figure_name(system.name, measure.load, "records_per_s"))
    return held.median if offered and held and held.median < HELD_SHARE * offered else None


def against_best(rounds: Rounds, measure: Measure) -> tuple[System, float] | None:
    """The best peer, and the ratio of cutlog's median to that peer's."""
    medians = {system: found.median for system, found in by_system(rounds, measure).items()}
    ours = medians.pop(cutlog.SYSTEM, None)
    peers = [system for system in medians if system.syncs or measure.any_peer]
    if ours is None or not peers:
        return None
    best = (min if measure.is_latency else max)(peers, key=lambda system: medians[system])
    return best, ours / medians[best]
