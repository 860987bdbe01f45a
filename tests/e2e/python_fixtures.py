"""A pytest plugin for test_python*.py. They share a cluster, and keep apart by name."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import uuid
from pathlib import Path

import pytest
from harness import PATIENCE, Site, wait_until

import cutlog


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("shared"))
    try:
        site.dev()
        yield site
    finally:
        site.close()
        shutil.rmtree(site.directory, ignore_errors=True)


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture
def client(shared):
    with cutlog.connect(shared.url) as client:
        yield client


@pytest.fixture
def store(client, name):
    return client.store(name)


@pytest.fixture
def eventsourcing_environment(shared, name, monkeypatch):
    monkeypatch.setenv("PERSISTENCE_MODULE", "cutlog.eventsourcing")
    monkeypatch.setenv("CUTLOG_URL", shared.url)
    monkeypatch.setenv("CUTLOG_STORE_PREFIX", f"{name}/")


@pytest.fixture
def lone(site):
    """A node of the test's own. Within `lone.frozen()` it answers nothing."""
    site.dev("--nodes", 1)
    site.url = site.url.partition(",")[0]
    site.pid = site.status()["nodes"][0]["pid"]

    def is_stopped():
        threads = Path(f"/proc/{site.pid}/task").glob("*/stat")
        return all(stat.read_text().rpartition(") ")[2].startswith("T") for stat in threads)

    @contextlib.contextmanager
    def frozen():
        os.kill(site.pid, signal.SIGSTOP)
        try:
            wait_until(is_stopped)
            yield
        finally:
            os.kill(site.pid, signal.SIGCONT)

    site.frozen = frozen
    return site


@pytest.fixture
def script(name):
    """Runs code in a new interpreter, which must end well and quietly, and returns its output."""

    def run(site, code):
        result = subprocess.run(
            [sys.executable, "-c", f"import cutlog\nname = {name!r}\n{textwrap.dedent(code)}"],
            env=site.environment(),
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run
