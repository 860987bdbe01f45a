"""Talks to a driver: a program that puts loads on a peer through the peer's own client.

A job is a line of KEY=VALUE words, and its answer is a line of JSON. Every job has `log`, `size`,
and the peer's tuning, which its driver interprets. The tuning's `memory_gib` is used here: it is
how much memory the load is expected to take, page cache included.

op=append  Creates the log, and appends for `warm_up` and then `seconds`, with the `clients`,
           `in_flight` and `rate` of a Load. Answers as `cutlog bench append --json` does; a closed
           loop adds `stored`, the number of records in the log.
op=read    Reads the log, and fails unless it has `stored` records. Answers with records_per_s.
op=start   As append, but answers at once and goes on in the background. The log keeps `retain`
           bytes: the driver trims it every `trim_period` seconds, or else the server does.
op=count   Answers with `records`, the number that have been acknowledged since the start.
op=finish  Waits for the end of what was started.
op=drop    Deletes the log.
"""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from machine import warm_memory

from peers.install import go_driver
from peers.loads import OVERRUN_SECONDS, SECONDS, WARM_UP_SECONDS, Load
from peers.servers import Servers, running
from peers.system import Flow, Result, read_cold, with_steal

# Go programs collect garbage less often with these, and there is memory to spare.
GO_MEMORY = ["GOGC=800", "GOMEMLIMIT=4GiB"]

Job = Mapping[str, object]
Tuning = Mapping[str, Job]  # By the name of a load, or of its reading back.


@dataclass
class Driver:
    process: subprocess.Popen[str]
    servers: Servers
    logs: int = 0

    def ask(self, op: str, job: Job) -> Result:
        assert self.process.stdin
        assert self.process.stdout
        words = (f"{key}={value}" for key, value in job.items() if value is not None)
        print(f"op={op}", *words, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise RuntimeError(f"the driver failed to {op}: {job}")
        result: Result = json.loads(answer)
        return result

    def signal_all(self, number: int) -> None:
        for pid in (*self.servers.pids, self.process.pid):
            os.kill(pid, number)

    def prepare(self, load: Load, tuning: Job) -> dict[str, object]:
        self.logs += 1
        job = {
            "log": f"log{self.logs}",
            "size": load.size,
            "clients": load.clients,
            "in_flight": load.in_flight,
            "rate": load.rate,
            "memory_gib": 0.25 if load.rate else 1,
            "warm_up": WARM_UP_SECONDS,
            "seconds": SECONDS,
            **tuning,
        }
        os.sync()
        warm_memory(int(float(str(job["memory_gib"])) * 2**30))
        return job

    def measure(self, load: Load, tuning: Tuning) -> Iterator[tuple[str, Result]]:
        job = self.prepare(load, tuning[load.name])
        result = with_steal(lambda: self.ask("append", job))
        stored = result.pop("stored", 0)
        yield load.name, result
        if load.read_back:
            job |= {"stored": int(stored), **tuning[load.read_back]}
            data, pids, size = self.servers.data, self.servers.pids, stored * load.size
            yield load.read_back, read_cold(data, pids, size, lambda: self.ask("read", job))
        self.ask("drop", job)

    @contextmanager
    def sustain(self, load: Load, tuning: Job, seconds: float, retained: int) -> Iterator[Flow]:
        lasting = {"warm_up": 0, "seconds": seconds + OVERRUN_SECONDS, "retain": retained}
        job = self.prepare(load, {**tuning, **lasting})
        self.ask("start", job)
        yield Flow(self.servers.data, retained, lambda: self.ask("count", job))
        self.ask("finish", job)
        self.ask("drop", job)


@contextmanager
def driving(servers: Servers, command: Sequence[object]) -> Iterator[Driver]:
    pipe = subprocess.PIPE
    with running([*command, *servers.addresses], stdin=pipe, stdout=pipe) as process:
        yield Driver(process, servers)


@contextmanager
def driving_in_go(servers: Servers, peer: str) -> Iterator[Driver]:
    with driving(servers, ["env", *GO_MEMORY, go_driver(), peer]) as driver:
        yield driver
