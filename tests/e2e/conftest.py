import shutil

import pytest
from harness import Site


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
