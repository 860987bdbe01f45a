"""A pytest plugin for test_python*.py. They share a cluster, and keep apart by name."""

import shutil
import uuid

import pytest
from harness import Site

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
