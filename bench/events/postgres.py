"""A PostgreSQL primary and its synchronous standby, on loopback."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from machine import await_true, memory_bytes
from peers.install import run
from peers.servers import HOST, await_port, client_port, running
from suite import Setting

USER = "postgres"
MIB = 2**20
SHARED_MIB = {"primary": memory_bytes() // 3 // MIB, "standby": memory_bytes() // 20 // MIB}
TUNING = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "max_connections": 1100,
    "fsync": "on",
    "synchronous_commit": "on",
    "synchronous_standby_names": "standby",
    "effective_cache_size": f"{memory_bytes() * 3 // 4 // MIB}MB",
    "maintenance_work_mem": "1GB",
    "work_mem": "64MB",
    "wal_buffers": "64MB",
    "min_wal_size": "4GB",
    "max_wal_size": "4GB",
    "checkpoint_timeout": "1h",
    "random_page_cost": 1.1,
    "effective_io_concurrency": 200,
    "jit": "off",
}


def program(name: str) -> Path:
    return Path(run("pg_config", "--bindir"), name)


@dataclass
class Postgres:
    data: Path
    environment: dict[str, str]  # For libpq. The standby's port is the next.
    pids: list[int]

    def sql(self, *statements: str, on_standby: bool = False) -> str:
        command = [str(program("psql")), "-XAtq", "--set=ON_ERROR_STOP=1"]
        command += [f"--port={int(self.environment['PGPORT']) + on_standby}"]
        command += [f"--command={statement}" for statement in statements]
        environment = os.environ | self.environment
        return subprocess.check_output(command, env=environment, text=True).strip()

    def is_synchronous(self) -> bool:
        state = "SELECT sync_state FROM pg_stat_replication"
        return self.sql("SHOW fsync", "SHOW synchronous_commit", state) == "on\non\nsync"

    def catch_up(self) -> None:
        if not self.is_synchronous():
            raise RuntimeError("PostgreSQL has no synchronous standby")
        end = self.sql("SELECT pg_current_wal_flush_lsn()")
        is_level = f"SELECT replay_lsn >= '{end}' FROM pg_stat_replication"
        await_true("the standby to catch up", lambda: self.sql(is_level) == "t", 600, 0.2)

    def checkpoint(self) -> None:
        self.sql("CHECKPOINT")
        self.catch_up()
        self.sql("CHECKPOINT", on_standby=True)


def make_directory(data: Path) -> dict[str, Any]:
    """Returns the options that run a program as its owner: PostgreSQL refuses to be root."""
    data.mkdir(mode=0o700)
    if os.geteuid() != 0:
        return {"cwd": data}
    data.parent.chmod(0o711)
    shutil.chown(data, USER, USER)
    owner: dict[str, Any] = {"user": USER, "group": USER, "extra_groups": []}
    if subprocess.run(["test", "-w", data], **owner).returncode != 0:
        sys.exit(f"The user {USER} cannot reach {data}: try --directory /var/tmp.")
    return owner | {"cwd": data}


def start(stack: ExitStack, server: Postgres, role: str, owner: dict[str, Any]) -> None:
    port = int(server.environment["PGPORT"]) + len(server.pids)
    socket.create_server((HOST, port)).close()  # Never load a server that is not ours.
    settings = TUNING | {"port": port, "cluster_name": role}
    settings["shared_buffers"] = f"{SHARED_MIB[role]}MB"
    command = [program("postgres"), "-D", role, *(f"--{k}={v}" for k, v in settings.items())]
    log = stack.enter_context((server.data / f"{role}.log").open("w"))
    process = stack.enter_context(running(command, stderr=log, **owner))
    # Unlike a kill, this also ends its children and frees its shared memory.
    stack.callback(process.wait)
    stack.callback(process.send_signal, signal.SIGQUIT)
    await_port(process, port)
    is_ready = [str(program("pg_isready")), "--quiet", f"--host={HOST}", f"--port={port}"]
    await_true(f"the {role}", lambda: subprocess.run(is_ready).returncode == 0)
    server.pids.append(process.pid)


@contextmanager
def postgres_pair(setting: Setting) -> Iterator[Postgres]:
    """Their data is deleted afterwards. Shows their logs on any failure."""
    data, password = setting.directory / "postgres", secrets.token_hex()
    environment = {
        "PGHOST": HOST,
        "PGPORT": str(client_port(setting, 0)),
        "PGUSER": USER,
        "PGPASSWORD": password,
        "PGDATABASE": "postgres",
        "PGSSLMODE": "disable",
        "PGGSSENCMODE": "disable",
    }
    server = Postgres(data, environment, [])
    with ExitStack() as stack:
        stack.callback(os.sync)
        stack.callback(shutil.rmtree, data, ignore_errors=True)
        owner = make_directory(data)

        def prepare(name: str, options: str) -> None:
            command = [str(program(name)), *options.split()]
            variables = os.environ | environment
            subprocess.run(command, env=variables, stdout=subprocess.DEVNULL, check=True, **owner)

        try:
            (data / "password").write_text(password)
            (data / "password").chmod(0o644)
            prepare("initdb", f"-D primary -U {USER} --pwfile=password -A md5 -E UTF8 --locale=C")
            start(stack, server, "primary", owner)
            prepare("pg_basebackup", "-D standby -R --checkpoint=fast --create-slot --slot=standby")
            start(stack, server, "standby", owner)
            await_true("a synchronous standby", server.is_synchronous)
            yield server
        except Exception:
            for path in sorted(data.glob("*.log")):
                print(f"The {path.stem}:\n{path.read_text()[-2000:]}", file=sys.stderr)
            raise
