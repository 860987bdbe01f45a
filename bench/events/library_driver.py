"""Times the eventsourcing library on the persistence module that the environment names.

    library_driver.py STATE fill AGGREGATES EVENTS
    library_driver.py STATE insert|save|select|get THREADS SECONDS
    library_driver.py STATE replay

STATE is a file that keeps each aggregate's version between runs. Prints "name<TAB>value" lines.
"""

import json
import random
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import NAMESPACE_URL, UUID, uuid5

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event
from eventsourcing.persistence import StoredEvent

PAGE, TEMPLATES, HELD_BY_EACH, UNCOUNTED_SHARE = 1000, 1000, 20, 0.05
BLANK_ID = "x" * 32

Call = Callable[[], None]


class Account(Aggregate):
    def __init__(self) -> None:
        self.balance = self.deposits = 0

    @event("Deposited")
    def deposit(self, transaction_id: str, amount: int, currency: str, counterparty: str) -> None:
        self.balance += amount
        self.deposits += 1


class Bank(Application[UUID]):
    pass


def new_id() -> str:
    return f"{random.getrandbits(128):032x}"


def deposit(account: Account, transaction_id: str) -> None:
    counterparty = f"merchant-{random.randrange(5000)}"
    account.deposit(transaction_id, random.randrange(100_000), "EUR", counterparty)


def expect(what: str, found: int, expected: int) -> None:
    if found != expected:
        raise RuntimeError(f"{what}: {found}, not {expected}")


class Workload:
    def __init__(self, versions: list[int]) -> None:
        self.bank, self.versions = Bank(), versions
        self.ids = [uuid5(NAMESPACE_URL, str(number)) for number in range(len(versions))]
        # Made beforehand, so that the recorder's figures leave the mapper out.
        account = Account()
        for _ in range(TEMPLATES):
            deposit(account, BLANK_ID)
        self.opening, *self.templates = map(
            self.bank.mapper.to_stored_event, account.collect_events()
        )

    def next_event(self, number: int) -> StoredEvent:
        self.versions[number] += 1
        version = self.versions[number]
        like = self.opening if version == 1 else random.choice(self.templates)
        state = like.state.replace(BLANK_ID.encode(), new_id().encode())
        return StoredEvent(self.ids[number], version, like.topic, state)

    def fill(self, passes: int) -> None:
        for _ in range(passes):
            order = random.sample(range(len(self.ids)), len(self.ids))
            for at in range(0, len(order), PAGE):
                self.bank.recorder.insert_events(list(map(self.next_event, order[at : at + PAGE])))

    def replay(self) -> float:
        start, count, last = time.monotonic(), 0, 0
        while page := self.bank.recorder.select_notifications(last + 1, PAGE):
            for notification in page:
                count += notification.id > last and notification.state.endswith(b"}")
                last = notification.id
        expect("whole events in order", count, sum(self.versions))
        return count / (time.monotonic() - start)

    # Each of these makes a thread's call, on aggregates that are that thread's alone.

    def insert(self, own: range) -> Call:
        def call() -> None:
            self.bank.recorder.insert_events([self.next_event(random.choice(own))])

        return call

    def save(self, own: range) -> Call:
        numbers = random.sample(own, min(HELD_BY_EACH, len(own)))
        held = [(number, self.load(number)) for number in numbers]

        def call() -> None:
            number, account = random.choice(held)
            deposit(account, new_id())
            self.bank.save(account)
            self.versions[number] += 1

        return call

    def select(self, own: range) -> Call:
        def call() -> None:
            number = random.choice(own)
            events = self.bank.recorder.select_events(self.ids[number])
            whole = sum(each.state.endswith(b"}") for each in events)
            expect("whole events", whole, self.versions[number])

        return call

    def get(self, own: range) -> Call:
        def call() -> None:
            self.load(random.choice(own))

        return call

    def load(self, number: int) -> Account:
        account: Account = self.bank.repository.get(self.ids[number])
        expect("deposits", account.deposits, self.versions[number] - 1)
        return account


def time_calls(calls: list[Call], seconds: float) -> dict[str, float]:
    counted_from = time.monotonic() + seconds * UNCOUNTED_SHARE
    counted_until = counted_from + seconds

    def loop(call: Call) -> list[float]:
        waits = []
        while (start := time.monotonic()) < counted_until:
            call()
            if counted_from <= (end := time.monotonic()) < counted_until:
                waits.append((end - start) * 1000)
        return waits

    with ThreadPoolExecutor(len(calls)) as pool:
        waits = sorted(wait for found in pool.map(loop, calls) for wait in found)
    p50, p99 = (waits[int(len(waits) * share)] for share in (0.5, 0.99))
    return {"rate": len(waits) / seconds, "p50": p50, "p99": p99}


def main(state: str, command: str, *args: str) -> None:
    versions = [0] * int(args[0]) if command == "fill" else json.loads(Path(state).read_text())
    work, figures = Workload(versions), dict[str, float]()
    try:
        if command == "fill":
            work.fill(int(args[1]))
        elif command == "replay":
            figures["rate"] = work.replay()
        else:
            makers = {
                make.__name__: make for make in (work.insert, work.save, work.select, work.get)
            }
            threads = int(args[0])
            calls = [makers[command](range(i, len(versions), threads)) for i in range(threads)]
            figures = time_calls(calls, float(args[1]))
    finally:
        work.bank.close()
    Path(state).write_text(json.dumps(versions))
    for name, value in figures.items():
        print(f"{name}\t{value}")


if __name__ == "__main__":
    main(*sys.argv[1:])
