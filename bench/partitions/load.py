"""Steady appends from load.c, and what became of them."""

import os
import statistics
import struct
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from cluster import BUILD, Cluster
from peers.servers import running

MILLISECOND = 1e6

Period = tuple[int, int]  # On the clock of now(), which is also the driver's.
now = time.monotonic_ns


class Call(NamedTuple):
    sent_at: int
    answered_at: int
    status: int


@dataclass
class Record:
    calls: list[Call] = field(default_factory=list)  # Filled when the load ends.

    def during(self, period: Period) -> list[Call]:
        """Those that were in flight at any time in it."""
        start, end = period
        return [call for call in self.calls if call.answered_at >= start and call.sent_at <= end]

    def figures(self, period: Period) -> dict[str, float]:
        calls = self.during(period)
        waits = sorted((call.answered_at - call.sent_at) / MILLISECOND for call in calls)
        failures = sum(call.status != 0 for call in calls)
        return {
            "rate": (len(calls) - failures) * 1e9 / (period[1] - period[0]),
            "p50": statistics.median(waits),
            "p99": waits[int(len(waits) * 0.99)],
            "pause": waits[-1],
            "failures": failures,
        }


def wait(seconds: float) -> Period:
    start = now()
    time.sleep(seconds)
    return start, now()


@contextmanager
def appending(
    cluster: Cluster, prefix: str, stores: int, writers: int, stored: int = 0
) -> Iterator[Record]:
    command = [BUILD / "bench_load", "run", prefix, stores, writers, stored]
    environment = os.environ | {"CUTLOG_URL": cluster.url}
    record = Record()
    with running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as driver:
        assert driver.stdin
        assert driver.stdout
        with open(driver.stdout.fileno(), "rb", closefd=False) as output:
            if not output.readline():
                raise RuntimeError("the load did not start")
            yield record
            driver.stdin.close()
            timings = output.read()
        if driver.wait() != 0:
            raise RuntimeError("the load failed")
    record.calls = list(map(Call._make, struct.iter_unpack("3Q", timings)))
