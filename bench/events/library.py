"""The eventsourcing library on its own PostgreSQL module and on cutlog's.

A figure is named COMMAND/WAY/THREADS/COLUMN.
"""

import functools
import sys
from pathlib import Path

from cluster import BUILD, program_figures
from peers.install import PEERS, run
from peers.system import Result
from suite import Figures, Rounds, Setting
from tables import Rows, cell, publish, spread, table, verdict

from events.contest import CUTLOG, POSTGRES, Contest, contest, in_turn
from events.native import EVENTS_EACH
from events.native_report import conditions

ENVIRONMENT = PEERS / "python"
PACKAGES = ("eventsourcing==9.5.6", "psycopg[binary,pool]==3.2.*")
DRIVER = Path(__file__).with_name("library_driver.py")
GOAL, THREADS = 2, 16

FUNCTIONS = f"{POSTGRES} with its functions"
READS = {"select": [1], "get": [1], "replay": [1]}
WRITES = {"insert": [1, THREADS], "save": [1, THREADS]}
TITLES = {
    "insert": "`insert_events`",
    "select": f"`select_events` of {EVENTS_EACH}",
    "replay": "`select_notifications`, events",
    "save": "`Application.save`",
    "get": f"`repository.get` of {EVENTS_EACH}",
}
TUNE = (
    "VACUUM (FREEZE, ANALYZE) bank_events",
    "CREATE EXTENSION pg_prewarm",
    "SELECT pg_prewarm(oid) FROM pg_class WHERE relname LIKE 'bank_events%' AND relkind <> 'S'",
)


def install() -> None:
    if not (ENVIRONMENT / "bin/pip").exists():
        run(sys.executable, "-m", "venv", ENVIRONMENT)
    run(ENVIRONMENT / "bin/pip", "install", *PACKAGES, BUILD.parent / "client/python")


def drive(setting: Setting, both: Contest, way: str, *args: object) -> Result:
    system = CUTLOG if way == CUTLOG else POSTGRES
    given = both.environment(system)
    if system == CUTLOG:
        variables = given | {"PERSISTENCE_MODULE": "cutlog.eventsourcing"}
    else:
        variables = given | {
            "PERSISTENCE_MODULE": "eventsourcing.postgres",
            "POSTGRES_DBNAME": given["PGDATABASE"],
            "POSTGRES_POOL_SIZE": str(THREADS),
            "POSTGRES_ENABLE_DB_FUNCTIONS": "yes" if way == FUNCTIONS else "no",
            **{
                f"POSTGRES_{key}": given[f"PG{key}"] for key in ("HOST", "PORT", "USER", "PASSWORD")
            },
        }
    state = setting.directory / f"{system}.versions"
    return program_figures(str(ENVIRONMENT / "bin/python"), DRIVER, state, *args, **variables)


def turn(setting: Setting, both: Contest, system: str, cases: dict[str, list[int]]) -> Figures:
    for way in [system, FUNCTIONS] if system == POSTGRES and cases is WRITES else [system]:
        for command, counts in cases.items():
            for threads in counts:
                args = (command, threads, setting.case_seconds)
                result = both.alone(system, functools.partial(drive, setting, both, way, *args))
                row = f"{command}/{way}/{threads}"
                print(f"{row}: {result['rate']:,.0f} a second", flush=True)
                yield from ((f"{row}/{column}", value) for column, value in result.items())
    both.settle(system)


def measure(setting: Setting) -> Figures:
    install()
    with contest(setting) as both:
        for system in (POSTGRES, CUTLOG):
            drive(setting, both, system, "fill", setting.python_aggregates, EVENTS_EACH)
        # No checkpoint follows, so that the appends need not log whole pages.
        both.postgres.sql(*TUNE)
        for system in (POSTGRES, CUTLOG):
            both.settle(system)
        for cases in (READS, WRITES):
            for number in range(setting.rounds):
                for system in in_turn(number):
                    yield from turn(setting, both, system, cases)
        for system in (POSTGRES, CUTLOG):  # Every acknowledged event must be there, and no other.
            drive(setting, both, system, "replay")


def rows(rounds: Rounds) -> Rows:
    columns = {"rate": "A second", "p50": "p50, ms", "p99": "p99, ms"}
    yield ["", "Threads", "Module", *columns.values(), "cutlog's ratio", "Goal", "Met"]
    for command, title in TITLES.items():
        for threads in (READS | WRITES)[command]:
            ours = spread(rounds, f"{command}/{CUTLOG}/{threads}/rate")
            for way in (CUTLOG, POSTGRES, FUNCTIONS):
                found = [spread(rounds, f"{command}/{way}/{threads}/{name}") for name in columns]
                if ours and found[0]:
                    ratio = ours.median / found[0].median
                    judged = [""] * 3 if way == CUTLOG else verdict(ratio, GOAL)
                    yield [title, str(threads), way, *map(cell, found), *judged]


def write(setting: Setting, rounds: Rounds) -> None:
    publish(
        setting,
        "events-python",
        f"{setting.python_aggregates:,} aggregates of {EVENTS_EACH} events, with "
        f"{' and '.join(PACKAGES)}. {conditions(setting, rounds)}",
        table("Through the eventsourcing library", rows(rounds)),
    )
