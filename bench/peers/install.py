"""Fetches and builds the peers and their drivers, under build/peers."""

import functools
import shutil
import subprocess
import sys
from pathlib import Path

from cluster import BUILD

PEERS = BUILD / "peers"
DRIVERS = Path(__file__).resolve().parents[1] / "drivers"


def tool(name: str, purpose: str) -> str:
    path = shutil.which(name)
    if not path:
        sys.exit(f"Install {name}, which is needed {purpose}, or leave that out with --systems.")
    return path


def run(*command: object) -> str:
    """Returns the output, and shows it only on failure."""
    words = [str(word) for word in command]
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        sys.exit(f"{done.stdout}\nFailed: {' '.join(words)}")
    return done.stdout.strip()


def go(*arguments: object) -> str:
    program = tool("go", "at version 1.26 or later for NATS, Valkey and etcd")
    return run(program, "-C", DRIVERS / "go", *arguments)


@functools.cache
def go_program(name: str, package: str) -> Path:
    """Builds at the version in go.mod. Go itself skips what is up to date."""
    go("build", "-buildvcs=false", "-o", PEERS / "bin" / name, package)
    return PEERS / "bin" / name


def go_driver() -> Path:
    return go_program("driver", ".")


def go_version(module: str) -> str:
    return go("list", "-m", "-f", "{{.Version}}", module).removeprefix("v")
