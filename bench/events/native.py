"""Appends, loads and replays through the C drivers.

A figure is named COMMAND/WAY/CALLERS/COLUMN, size/SYSTEM/WHEN/COLUMN or memory/SYSTEM/COMMAND.
All the reads come before any append, so both systems read the very same events.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from cluster import build, program_figures
from machine import bytes_fetched, disk_use, family_memory
from peers.system import Result
from suite import GB, MB, Figures, Setting

from events.contest import CUTLOG, POSTGRES, Contest, contest, in_turn

DRIVERS = {CUTLOG: "bench_events_cutlog", POSTGRES: "bench_events_postgres"}
EVENTS_EACH = 100
READERS, WRITERS, MANY = (1, 64), (1, 64, 256, 1024), 64
SCHEMES = ("locked", "horizon", "unordered")
SURVEYED_WRITERS, COMMIT_DELAYS = (4, 16, 64, 256, 1024), (100, 1000)
SURVEY_SHARE = 0.15  # Of a full measurement's time.
MEMORY_SECONDS = 2

TABLE = """
    CREATE TABLE events (position int8 NOT NULL, version int4 NOT NULL, stream text NOT NULL,
                         type text NOT NULL, data bytea NOT NULL);
    CREATE SEQUENCE positions;
    CREATE EXTENSION pg_prewarm"""
INDEXES = (
    "ALTER TABLE events ADD PRIMARY KEY (position)",
    "CREATE UNIQUE INDEX versions ON events (stream, version)",
    "VACUUM (FREEZE, ANALYZE) events",
)
COVERING = """
    CREATE INDEX covering ON events (stream, version) INCLUDE (position, type, data)
    WITH (fillfactor = 100)"""
PREWARM = """
    SELECT pg_prewarm(indexrelid) FROM pg_index WHERE indrelid = 'events'::regclass;
    SELECT pg_prewarm('events')"""
# The schemes share a table, and each should add to the end of its index.
FOLLOW_ON = "SELECT setval('positions', max(position)) FROM events"


@dataclass(frozen=True)
class Case:
    system: str
    command: str
    way: str
    callers: int = 1
    commit_delay: int = 0  # Microseconds.


@dataclass
class Bench:
    setting: Setting
    both: Contest

    def drive(self, system: str, command: str, *args: object, **variables: str) -> Result:
        state = self.setting.directory / f"{system}.state"
        variables |= self.both.environment(system)
        return program_figures(DRIVERS[system], command, state, *args, **variables)

    def fill(self, system: str, events_each: int) -> Result:
        way = "shared" if system == CUTLOG else "copy"
        return self.drive(system, "fill", way, self.setting.aggregates, events_each)

    def run(self, case: Case, share: float = 1) -> Result:
        milliseconds = max(int(self.setting.case_seconds * share * 1000), 1)
        shape = () if case.command == "replay" else (case.callers, milliseconds)
        if case.way in SCHEMES:
            self.both.postgres.sql(FOLLOW_ON)
        options = f"-c commit_delay={case.commit_delay}"
        return self.drive(case.system, case.command, case.way, *shape, PGOPTIONS=options)

    def memory(self, case: Case) -> Figures:
        """Has a run of its own, since asking is costly and the connections must be open."""
        with ThreadPoolExecutor() as pool:
            load = pool.submit(self.run, case, MEMORY_SECONDS / self.setting.case_seconds)
            time.sleep(MEMORY_SECONDS / 2)
            used = family_memory(self.both.pids(case.system))
            load.result()
        yield f"memory/{case.system}/{case.command}", used / MB

    def figures(self, case: Case, name: str = "") -> Figures:
        # A process inherits the counts of the children that have ended.
        pids = self.both.pids(case.system)
        before = bytes_fetched(pids)
        result = self.both.alone(case.system, lambda: self.run(case))
        result["fetched"] = (bytes_fetched(pids) - before) / MB
        row = f"{case.command}/{name or case.way}/{case.callers}"
        print(f"{case.system}, {row}: {result['rate']:,.0f} a second", flush=True)
        yield from ((f"{row}/{column}", value) for column, value in result.items())

    def sizes(self, system: str, when: str) -> Figures:
        total = disk_use(self.both.cluster.data if system == CUTLOG else self.both.postgres.data)
        yield f"size/{system}/{when}/all", total / GB
        if system == POSTGRES:
            logs = self.both.postgres.data.glob("*/pg_wal")
            yield f"size/{system}/{when}/wal", sum(map(disk_use, logs)) / GB


def prepare(bench: Bench) -> Figures:
    """Also measures PostgreSQL's loads as they are without the covering index."""
    both, postgres = bench.both, bench.both.postgres
    postgres.sql(TABLE)
    for system in (POSTGRES, CUTLOG):
        filled = bench.fill(system, EVENTS_EACH)
        print(f"{system} was filled in {filled['seconds']:.0f} s", flush=True)
    yield "size/data", filled["bytes"] / GB
    postgres.sql(*INDEXES, PREWARM)
    postgres.checkpoint()
    for system in DRIVERS:
        both.settle(system)
    yield from bench.sizes(POSTGRES, "filled")
    for readers in READERS:
        yield from bench.figures(Case(POSTGRES, "load", "select", readers), "plain")
    postgres.sql(COVERING)
    plan = postgres.sql(
        "EXPLAIN SELECT position, data, version, type FROM events WHERE stream = 'account:0' "
        "ORDER BY version"
    )
    if "Index Only Scan using covering" not in plan:
        raise RuntimeError(f"PostgreSQL does not use the covering index:\n{plan}")
    postgres.checkpoint()
    both.settle(POSTGRES)
    yield from bench.sizes(POSTGRES, "filled, with the covering index")
    yield from bench.sizes(CUTLOG, "filled")


def reads(bench: Bench, system: str) -> Figures:
    if system == POSTGRES:
        bench.both.postgres.sql(PREWARM)
        loads, replays = "select", ["copy", "pages"]
    else:
        bench.run(Case(system, "replay", "shared"))
        loads, replays = "shared", ["shared"]
    yield from bench.memory(Case(system, "load", loads, MANY))  # It also warms the caches.
    for readers in reversed(READERS):
        yield from bench.figures(Case(system, "load", loads, readers))
    for way in replays:
        yield from bench.figures(Case(system, "replay", way))


def prepare_appends(bench: Bench) -> None:
    """A page's first change after a checkpoint is logged whole. The extra events pay for that."""
    bench.both.postgres.sql("DROP INDEX covering")
    bench.both.postgres.checkpoint()
    for system in DRIVERS:
        bench.fill(system, 1)
    for system in DRIVERS:
        bench.both.settle(system)


def survey(bench: Bench, scheme: str) -> list[Case]:
    """Finds in short runs how many writers PostgreSQL gains from, and the best commit_delay."""
    rates: dict[Case, float] = {}

    def best() -> Case:
        return max(rates, key=lambda case: rates[case])

    def attempt(writers: int, delay: int) -> None:
        case = Case(POSTGRES, "append", scheme, writers, delay)
        rates[case] = bench.run(case, SURVEY_SHARE)["rate"]
        print(f"Survey, {scheme}, {writers} writers, delay {delay}: {rates[case]:,.0f}", flush=True)

    for writers in SURVEYED_WRITERS:
        attempt(writers, 0)
        if writers >= MANY and best().callers < writers:
            break
    for delay in COMMIT_DELAYS if scheme != "locked" else ():  # It commits one at a time.
        attempt(best().callers, delay)
    top = best()
    counts = {top.callers, *(count for count in WRITERS if count <= max(top.callers, MANY))}
    return [Case(POSTGRES, "append", scheme, count, top.commit_delay) for count in sorted(counts)]


def measure(setting: Setting) -> Figures:
    build(*DRIVERS.values())
    with contest(setting) as both:
        bench = Bench(setting, both)
        yield from prepare(bench)
        for number in range(setting.rounds):
            for system in in_turn(number):
                yield from reads(bench, system)

        prepare_appends(bench)
        cases = [Case(CUTLOG, "append", "shared", writers) for writers in WRITERS]
        cases += [Case(CUTLOG, "append", way, MANY) for way in ("threads", "separate")]
        for scheme in SCHEMES:
            cases += survey(bench, scheme)
            yield f"delay/{scheme}", cases[-1].commit_delay
        for number in range(setting.rounds):
            for system in in_turn(number):
                for case in cases:
                    if case.system == system:
                        yield from bench.figures(case)
                way = "shared" if system == CUTLOG else "unordered"
                yield from bench.memory(Case(system, "append", way, MANY))
                both.settle(system)

        # Every acknowledged event must be there, and no other.
        bench.run(Case(CUTLOG, "replay", "shared"))
        bench.run(Case(POSTGRES, "replay", "copy"))
