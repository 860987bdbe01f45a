"""Real cutlog processes, on loopback ports and in directories of the test's own."""

import contextlib
import itertools
import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

BUILD = Path(os.environ.get("CUTLOG_BUILD", Path(__file__).parents[2] / "build"))
CUTLOG = str(BUILD / "cutlog")
PATIENCE = 120

# Below the ephemeral range, so that no outgoing connection takes one while a node is down.
FIRST_PORT, PORT_BLOCKS, PORTS_A_BLOCK = 10000, 1000, 20
_turns = itertools.count(os.getpid())


def free_ports(count=16):
    """Each of pytest-xdist's workers has a share of its own."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    share = PORT_BLOCKS // int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    while True:
        first = FIRST_PORT + (worker * share + next(_turns) % share) * PORTS_A_BLOCK
        try:
            for port in range(first, first + count):
                socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return first


def wait_until(condition, period=0.01):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(period)
    return result


def run(*args, stdin=b"", status=0, **options):
    result = subprocess.run(
        [CUTLOG, *map(str, args)],
        input=stdin,
        capture_output=True,
        timeout=PATIENCE,
        check=False,
        **options,
    )
    assert status is None or result.returncode == status, result.stderr.decode()
    return result


def error_of(*args, status=1, **options):
    result = run(*args, status=status, **options)
    assert result.stdout == b""
    return result.stderr.decode()


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def flip(file, at):
    with file.open("r+b") as out:
        out.seek(at)
        byte = out.read(1)[0]
        out.seek(at)
        out.write(bytes([byte ^ 4]))


def has_ended(pid):
    """Its files are closed too: a zombie's other threads may still hold them."""
    try:
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2]
        return state.startswith("Z") and len(os.listdir(f"/proc/{pid}/task")) == 1
    except (FileNotFoundError, ProcessLookupError):
        return True


class Site:
    """A directory, some ports, and the processes started there."""

    def __init__(self, directory):
        self.directory = directory
        self.data = directory / "data"
        self.port = free_ports()
        self.url = ",".join(f"127.0.0.1:{self.port + i}" for i in range(3))
        self.processes = []
        self._numbers = itertools.count()

    def spawn(self, *args, environment=None, program=CUTLOG, **options):
        """Its output goes to the files `.out` and `.err` of the process, unless redirected."""
        stem = self.directory / f"process-{next(self._numbers)}"
        out, err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with out.open("wb") as stdout, err.open("wb") as stderr:
            process = subprocess.Popen(
                [program, *map(str, args)],
                env=self.environment() | (environment or {}),
                **{"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr, **options},
            )
        process.out, process.err = out, err
        self.processes.append(process)
        return process

    def environment(self):
        return {**os.environ, "CUTLOG_URL": self.url}

    def await_output(self, process, file, text):
        wait_until(lambda: text in file.read_text() or process.poll() is not None)
        assert text in file.read_text(), process.err.read_text()
        return process

    def dev(self, *args):
        self.supervisor = self.spawn("dev", "--data", self.data, "--port", self.port, *args)
        return self.await_output(self.supervisor, self.supervisor.out, "ready")

    def serve(self, *args):
        process = self.spawn("serve", *args)
        return self.await_output(process, process.err, "listening")

    def restart_node(self, node):
        return self.serve("--config", self.data / "cutlog.conf", "--node", node)

    def run(self, *args, **options):
        return run(*args, env=self.environment(), **options)

    def error_of(self, *args, **options):
        return error_of(*args, env=self.environment(), **options)

    def answer(self, *args):
        return json_lines(self.run(*args, "--json").stdout)

    def run_program(self, program):
        """Runs another program of the build against the cluster, and returns its output."""
        result = subprocess.run(
            [BUILD / program],
            env=self.environment(),
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def append(self, topic, data, *args):
        lines = self.run("append", topic, "--json", *args, stdin=data).stdout
        return [line["position"] for line in json_lines(lines)]

    def read(self, *args):
        return self.run("read", *args).stdout

    def records(self, *args):
        return json_lines(self.read("--json", *args))

    def status(self):
        return json.loads(self.run("status", "--json", "--timeout", f"{PATIENCE}s").stdout)

    def shards(self):
        return self.answer("shard", "list")

    def kill_nodes(self, *ids):
        pids = [n["pid"] for n in self.status()["nodes"] if n["up"] and (not ids or n["id"] in ids)]
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: all(map(has_ended, pids)))

    def stop_dev(self):
        self.supervisor.terminate()
        assert self.supervisor.wait(PATIENCE) == 0

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
            for pipe in filter(None, (process.stdin, process.stdout)):
                with contextlib.suppress(BrokenPipeError):
                    pipe.close()
        for process in self.processes:
            log = process.err.read_text(errors="replace")
            for sign in ("Sanitizer", "runtime error", "internal check failed", "the fault shim"):
                assert sign not in log, log
