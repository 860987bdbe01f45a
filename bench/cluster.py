"""A local cluster to measure, and what the kernel knows of its nodes."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from machine import proc_field

BUILD = Path(__file__).resolve().parents[1] / "build"
CUTLOG = str(BUILD / "cutlog")
START_SECONDS = 60


def build(*programs: str) -> None:
    subprocess.run(["ninja", "-C", BUILD, *programs], stdout=sys.stderr, check=True)


def program_figures(program: str, *args: object, **environment: str) -> dict[str, float]:
    """Runs one of the C benchmarks."""
    command = [str(BUILD / program), *map(str, args)]
    output = subprocess.check_output(command, env=os.environ | environment, text=True)
    lines = (line.split("\t") for line in output.splitlines())
    return {name: float(value) for name, value in lines}


@dataclass
class Cluster:
    url: str
    pids: list[int]
    log: Path
    data: Path

    def command(self, *args: object) -> list[str]:
        return [CUTLOG, *map(str, args), "--url", self.url]

    def run(self, *args: object) -> float:
        """Returns the seconds that it took."""
        start = time.monotonic()
        subprocess.run(self.command(*args), stdout=subprocess.DEVNULL, check=True)
        return time.monotonic() - start

    def bytes_printed(self, *args: object) -> int:
        with subprocess.Popen(self.command(*args), stdout=subprocess.PIPE) as program:
            return int(subprocess.check_output(["wc", "-c"], stdin=program.stdout))

    def calls(self, *args: object) -> dict[str, float]:
        return program_figures("bench_calls", *args, CUTLOG_URL=self.url)

    def json(self, *args: object) -> Any:
        return json.loads(subprocess.check_output(self.command(*args, "--json")))

    def json_lines(self, *args: object) -> list[Any]:
        output = subprocess.check_output(self.command(*args, "--json"))
        return [json.loads(line) for line in output.splitlines()]

    def bytes_written(self) -> list[int]:
        return [proc_field(pid, "io", "write_bytes") for pid in self.pids]

    def largest_mib(self, field: str) -> float:
        return max(proc_field(pid, "status", field) for pid in self.pids) / 1024

    def cpu_seconds(self) -> list[float]:
        return [
            sum(
                int(t.read_text().split()[0]) for t in Path(f"/proc/{pid}/task").glob("*/schedstat")
            )
            / 1e9
            for pid in self.pids
        ]


@contextmanager
def dev_cluster(directory: Path, port: int, *options: object) -> Iterator[Cluster]:
    """Fresh nodes, by default three. Their data is deleted afterwards."""
    data = directory / "cluster"
    command = [CUTLOG, "dev", "--data", str(data), "--port", str(port), *map(str, options)]
    log = directory / "cluster.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as dev,
    ):
        try:
            assert dev.stdout
            ready = dev.stdout.readline()
            if not ready.startswith("ready"):
                raise RuntimeError(log.read_text())
            cluster = Cluster(ready.strip().partition("=")[2], [], log, data)
            cluster.pids = [node["pid"] for node in cluster.json("status")["nodes"]]
            yield cluster
        finally:
            dev.terminate()
            dev.wait()
            shutil.rmtree(data, ignore_errors=True)
            os.sync()


@contextmanager
def cluster_with_roles(directory: Path, port: int, roles: list[str]) -> Iterator[Cluster]:
    """A fresh node for each role. Their data is deleted afterwards."""
    data, log = directory / "cluster", directory / "cluster.log"
    config = data / "cutlog.conf"
    with ExitStack() as stack, log.open("w") as errors:
        data.mkdir()
        stack.callback(os.sync)
        stack.callback(shutil.rmtree, data)
        config.write_text(
            "".join(
                f'node {node} {{ address = "127.0.0.1:{port + node}" roles = {{{role}}} }}\n'
                for node, role in enumerate(roles)
            )
        )
        subprocess.run([CUTLOG, "init", "--config", config], capture_output=True, check=True)
        cluster = Cluster(f"127.0.0.1:{port}", [], log, data)
        for node in range(len(roles)):
            command = [CUTLOG, "serve", "--config", str(config), "--node", str(node)]
            process = stack.enter_context(subprocess.Popen(command, stderr=errors))
            stack.callback(process.kill)
            cluster.pids.append(process.pid)
        deadline = time.monotonic() + START_SECONDS
        while log.read_text().count("listening") < len(roles):
            if time.monotonic() > deadline:
                raise RuntimeError(log.read_text())
            time.sleep(0.05)
        yield cluster
