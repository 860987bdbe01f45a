import contextlib
import shutil

import pytest

pytest.register_assert_rewrite("archive", "driver", "event_workload", "partitions", "workload")

from cluster import Cluster  # noqa: E402
from harness import Site  # noqa: E402
from workload import Workload  # noqa: E402

# These need the Python package, and `./dev.sh test-python` names them.
collect_ignore_glob = ["test_python*.py"]


def pytest_addoption(parser):
    parser.addoption(
        "--text-mb", type=int, default=100, help="megabytes of C headers in the main job"
    )


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    site.close()
    shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.fixture
def cluster(site):
    site.dev()
    return site


@pytest.fixture
def new_cluster(site):
    """A function that takes the options of `Cluster`, and returns one that is running."""
    with contextlib.ExitStack() as cleanup:

        def create(start=True, **options):
            cluster = Cluster(site, **options)
            cleanup.callback(cluster.close)
            if start:
                cluster.start()
            return cluster

        yield create


@pytest.fixture
def new_workload(site):
    """A function that takes the arguments of `Workload`, and returns one that is progressing."""
    with contextlib.ExitStack() as cleanup:

        def create(cluster, **options):
            workload = Workload(cluster, **options)
            cleanup.callback(workload.stop)
            workload.wait_for_progress()
            return workload

        yield create
