"""Writes the figures of trials.py as Markdown tables."""

from suite import Rounds, Setting
from tables import Rows, cells, publish, rows_of, table, yes_or_no

from partitions.trials import SMALL_MEMORY, STORES, UNDISTURBED, WRITERS

OUTAGE_GOAL_MS, PAUSE_GOAL_MS = 1000, 200
PAUSE = {"pause": "Longest call, ms"}


def plain_rows(rounds: Rounds, part: str, columns: dict[str, str]) -> Rows:
    yield ["", *columns.values()]
    for row in rows_of(rounds, part):
        yield cells(rounds, part, row, columns)


def failures(rounds: Rounds, part: str, row: str) -> int:
    return int(sum(rounds[f"{part}/{row}/failures"]))


def counted_rows(rounds: Rounds, part: str, columns: dict[str, str]) -> Rows:
    heading, *body = plain_rows(rounds, part, columns)
    yield [*heading, "Failures in all"]
    for row in body:
        yield [*row, str(failures(rounds, part, row[0]))]


def failover_rows(rounds: Rounds) -> Rows:
    columns = {"outage": "Until an append is answered, ms"} | PAUSE
    heading, *body = counted_rows(rounds, "failover", columns)
    yield [*heading, "Goal", "Met in every trial"]
    for row in body:
        is_met = max(rounds[f"failover/{row[0]}/outage"]) < OUTAGE_GOAL_MS
        yield [*row, f"under {OUTAGE_GOAL_MS:,} ms", yes_or_no(is_met)]


def change_rows(rounds: Rounds) -> Rows:
    columns = {"seconds": "Took, s", "rate": "Appends/s"} | PAUSE
    heading, *body = counted_rows(rounds, "changes", columns)
    yield [*heading, "Goal", "Met in every trial"]
    for row in sorted(body, key=lambda row: row[0] != UNDISTURBED):
        is_met = max(rounds[f"changes/{row[0]}/pause"]) <= PAUSE_GOAL_MS
        is_met &= failures(rounds, "changes", row[0]) == 0
        goal = [f"no failure, at most {PAUSE_GOAL_MS} ms", yes_or_no(is_met)]
        yield [*row, *(["", ""] if row[0] == UNDISTURBED else goal)]


def write(setting: Setting, rounds: Rounds) -> None:
    spreading = {"seconds": "Until on different servers, s"} | PAUSE
    lookups = {
        "cold": "Cold, ms",
        "disk": "Cold, kB from disk",
        "warm": "Again, ms",
        "network": "Again, kB on loopback",
    }
    tagging = {"rate": "Records/s", "catch-up": "Index catches up after, s"}
    fairness = {"rate": "Appends/s", "p50": "p50, ms", "p99": "p99, ms"} | PAUSE
    fairness["memory"] = "Largest node's peak, MiB"
    publish(
        setting,
        "partitions",
        f"Trials: {setting.trials}, with {WRITERS} writers. Failovers and changes have {STORES} "
        f"stores, with {setting.stored:,} events beforehand. Rounds of the rest: {setting.rounds}.",
        table("Losing the owner", failover_rows(rounds)),
        table("Changes under load", change_rows(rounds)),
        table("Spreading unaided", counted_rows(rounds, "spreading", spreading)),
        table("Reading by tag", plain_rows(rounds, "lookups", lookups)),
        table(f"Appending {setting.tagged:,} records", plain_rows(rounds, "tagging", tagging)),
        table(
            f"Fairness, with --partition-memory {SMALL_MEMORY}",
            counted_rows(rounds, "fairness", fairness),
        ),
    )
