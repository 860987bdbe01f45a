"""The loads that every system is given."""

from dataclasses import dataclass

SECONDS = 3
WARM_UP_SECONDS = 0.5
OVERRUN_SECONDS = 2  # A sustained load outlasts its last sample by about this.


@dataclass(frozen=True)
class Load:
    name: str
    size: int = 128
    clients: int = 1
    in_flight: int | None = None  # For each client. None is as many as the system likes.
    rate: int | None = None  # Records a second, in an open loop with one follower.
    read_back: str | None = None  # The name under which reading the result is reported.


# Deleting gigabytes causes stalls for seconds, so the loads that mind them most come well after
# the previous system's large ones.
LOADS = {
    load.name: load
    for load in (
        Load("separate", clients=1000, in_flight=1),
        Load("shared", in_flight=1000),
        Load("single", in_flight=1),
        Load("steady", rate=50_000),
        Load("append-128", read_back="read-128"),
        Load("append-4k", size=4096, read_back="read-4k"),
    )
}
