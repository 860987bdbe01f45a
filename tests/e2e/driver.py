"""A client of the library that lasts for many calls: the other end of driver.c."""

import json
import subprocess

from harness import BUILD, PATIENCE

STATUSES = ["ok", "invalid", "unavailable", "unknown", "trimmed", "damaged", "not found", "full"]
STATUSES += ["conflict"]


def event(type_, *tags, data=""):
    return {"type": type_, "tags": list(tags), "data": data}


class Driver:
    """`spawn` is `Site.spawn` or `Cluster.client`. It belongs to one thread at a time."""

    def __init__(self, spawn, timeout=PATIENCE / 2):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = spawn(int(timeout * 1000), program=BUILD / "tests" / "driver", **pipes)

    def send(self, call, **request):
        self.process.stdin.write(json.dumps({"call": call, **request}).encode() + b"\n")
        self.process.stdin.flush()

    def receive(self):
        """`began` and `ended` are by a clock that all drivers share."""
        line = self.process.stdout.readline()
        assert line, self.process.err.read_text()
        answer = json.loads(line)
        return answer | {"status": STATUSES[answer["status"]]}

    def attempt(self, call, **request):
        self.send(call, **request)
        return self.receive()

    def call(self, call, **request):
        answer = self.attempt(call, **request)
        assert answer["status"] == "ok", answer["error"]
        return answer

    def append(self, store, events, **conditions):
        return self.call("append", store=store, events=events, **conditions)["head"]

    def read(self, store, **selection):
        return self.call("read", store=store, **selection)["events"]
