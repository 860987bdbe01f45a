"""pip builds the package from the source alone."""

import importlib.metadata
import json
import subprocess
import sys
from pathlib import Path

from harness import PATIENCE

import cutlog

ROOT = Path(__file__).resolve().parents[2]


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, timeout=5 * PATIENCE, **options)


def test_the_package_under_test_was_installed_from_the_checkout_and_stands_alone():
    origin = json.loads(importlib.metadata.distribution("cutlog").read_text("direct_url.json"))
    assert origin["url"] == (ROOT / "client/python").as_uri()
    assert (Path(cutlog.__file__).parent / "py.typed").exists()
    libraries = output_of("ldd", cutlog._native.__file__)
    assert "libisal" in libraries
    assert "libcutlog" not in libraries
    assert "rocksdb" not in libraries


def test_it_installs_from_a_git_url(shared, tmp_path, name):
    repository, target = tmp_path / "cutlog.git", tmp_path / "installed"
    output_of("git", "init", "--quiet", "--bare", repository)
    git = ["git", f"--git-dir={repository}", f"--work-tree={ROOT}"]
    output_of(*git, "add", ".", cwd=ROOT)
    author = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
    output_of(*git, *author, "commit", "--no-gpg-sign", "--no-verify", "-m", "The working tree")

    url = f"git+{repository.as_uri()}#subdirectory=client/python"
    quickly = "--config-settings=setup-args=-Doptimization=0"
    output_of(sys.executable, "-m", "pip", "install", quickly, "--target", target, url)
    code = f"import cutlog; cutlog.connect().append({name!r}, b'installed')"
    # -S leaves every other package out of reach.
    output_of(sys.executable, "-S", "-c", code, cwd=target, env=shared.environment())
    assert shared.read(name) == b"installed\n"
