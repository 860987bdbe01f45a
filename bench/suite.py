"""What a suite is: a function that measures once, and yields named figures. run.py lists them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

MB, GB = 1e6, 1e9

Figures = Iterator[tuple[str, float]]
Rounds = dict[str, list[float]]  # Each figure's values, in the order measured.


@dataclass(eq=False)
class Setting:
    directory: Path  # For data, on the disk to test. Deleted after the last round.
    port: int  # The first of 100 that are free.
    output: Path  # For tables and plots.
    systems: list[str]
    loads: list[str]
    jvm_warm_up: float
    seconds: float  # Of a sustained run,
    retained: int  # and the bytes of records that it keeps.
    archived: int  # Bytes of records, for each case of extents.
    rounds: int  # For a suite that runs its own.
    case_seconds: float  # Of each measurement of event stores.
    aggregates: int
    python_aggregates: int
    parts: list[str]  # Of the partitions suite,
    trials: int  # how often it tries the short ones,
    stored: int  # the events in its stores beforehand,
    tagged: int  # and the records in its larger log.
    lasting: ExitStack = field(default_factory=ExitStack)  # Closed after the last round.


@dataclass
class Suite:
    measure: Callable[[Setting], Figures]
    # Writes files from all the rounds, in place of the plain list of figures.
    report: Callable[[Setting, Rounds], None] | None = None
    is_default: bool = True
    has_one_round: bool = False
