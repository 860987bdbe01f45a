"""cutlog and PostgreSQL side by side, taking turns: one is measured while the other is quiet."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cluster import Cluster, dev_cluster
from machine import await_true, family_cpu_seconds, guarded
from peers.system import Result
from suite import Setting

from events.postgres import Postgres, postgres_pair

CUTLOG, POSTGRES = "cutlog", "PostgreSQL"
QUIET_SHARE = 0.05  # Of one core.
QUIET_SECONDS, SETTLE_SECONDS_MAX, TRIES = 1, 300, 3


def in_turn(number: int) -> list[str]:
    """Who goes first changes with each round."""
    return [CUTLOG, POSTGRES] if number % 2 else [POSTGRES, CUTLOG]


@dataclass
class Contest:
    cluster: Cluster
    postgres: Postgres

    def pids(self, system: str) -> list[int]:
        return self.cluster.pids if system == CUTLOG else self.postgres.pids

    def environment(self, system: str) -> dict[str, str]:
        return {"CUTLOG_URL": self.cluster.url} if system == CUTLOG else self.postgres.environment

    def is_quiet(self, system: str) -> bool:
        before = family_cpu_seconds(self.pids(system))
        time.sleep(QUIET_SECONDS)
        return family_cpu_seconds(self.pids(system)) - before <= QUIET_SHARE * QUIET_SECONDS

    def settle(self, system: str) -> None:
        """Gets done now what it would otherwise do in the other's turn."""
        if system == CUTLOG:
            self.cluster.run("topic", "archive")
        else:
            self.postgres.catch_up()
        await_true(f"{system} to be quiet", lambda: self.is_quiet(system), SETTLE_SECONDS_MAX)
        os.sync()

    def alone(self, system: str, measure: Callable[[], Result]) -> Result:
        """Measures again if the other system was busy. The figures say if it still was."""
        other = POSTGRES if system == CUTLOG else CUTLOG
        for _ in range(TRIES):
            start, before = time.monotonic(), family_cpu_seconds(self.pids(other))
            result = measure()
            spent = family_cpu_seconds(self.pids(other)) - before
            share = spent / max(time.monotonic() - start, QUIET_SECONDS)
            if share <= QUIET_SHARE:
                break
            print(f"{other} took {share:.0%} of a core in the turn of {system}", flush=True)
            self.settle(other)
        return result | {"other's percent": 100 * share}


@contextmanager
def contest(setting: Setting) -> Iterator[Contest]:
    with (
        guarded(setting.directory),
        postgres_pair(setting) as postgres,
        dev_cluster(setting.directory, setting.port) as cluster,
    ):
        yield Contest(cluster, postgres)
