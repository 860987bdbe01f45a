"""What the comparison needs from a system, and the steps that all systems share."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from machine import Steal, bytes_fetched, evict
from suite import Setting

from peers.loads import Load

Result = dict[str, float]


@dataclass(frozen=True)
class System:
    name: str
    title: str
    durability: str  # What holds of a record when its append is answered.
    syncs: bool


@dataclass(frozen=True)
class Flow:
    """A load that is running, on a log with retention."""

    data: Path
    retained: float  # Bytes of records.
    progress: Callable[[], Result]  # Has at least `records`: how many have been acknowledged.


@dataclass(frozen=True)
class Product:
    """Systems that differ only in their settings."""

    systems: list[System]
    install: Callable[[], str]  # Returns the versions. Does nothing the second time.
    # Yields each system, the name of a load or of its reading back, and the figures.
    measure: Callable[[Setting, list[System], list[Load]], Iterator[tuple[System, str, Result]]]
    sustain: Callable[[Setting, System, Load], AbstractContextManager[Flow]]


def with_steal(measure: Callable[[], Result]) -> Result:
    steal = Steal()
    return measure() | {"steal_percent": steal.percent()}


def read_cold(data: Path, pids: list[int], size: float, read: Callable[[], Result]) -> Result:
    """Reads `size` bytes of records, and notes how much the servers fetched from the disk."""
    evict(data)
    before = bytes_fetched(pids)
    return with_steal(read) | {"from_disk_percent": 100 * (bytes_fetched(pids) - before) / size}
