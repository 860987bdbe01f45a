"""Concurrent clients that read, decide and append on a few stores, and record what happens."""

import itertools
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from driver import Driver, event
from event_model import random_query
from harness import wait_until
from linearizability import check_history

TYPES = ["Opened", "Paid", "Closed"]
TAGS = [f"account:{number}" for number in range(5)]
IMPATIENCE = 0.2


def kind_of(operation):
    request = operation["request"]
    return next((key for key in ("fail_if", "expect") if key in request), operation["call"])


class Client:
    def __init__(self, workload, name, driver):
        self.workload, self.name, self.driver = workload, name, driver
        self.chance = random.Random(name)
        self.serials = itertools.count()
        self.store = None

    def call(self, call, **request):
        answer = self.driver.attempt(call, store=self.store, **request)
        operation = answer | {"call": call, "request": request, "client": self.name}
        self.workload.histories[self.store].append(operation)
        return operation

    def append(self, *tags, **conditions):
        def new_event():
            all_tags = sorted({*tags, *self.chance.sample(TAGS, self.chance.randrange(2))})
            data = f"{self.name}.{next(self.serials)}"
            return event(self.chance.choice(TYPES), *all_tags, data=data)

        events = [new_event() for _ in range(self.chance.randint(1, 3))]
        self.call("append", events=events, **conditions)

    def decide_by_query(self):
        query = random_query(self.chance, TYPES, TAGS)
        read = self.call("read", query=query, backwards=True, limit=3)
        if read["status"] == "ok":
            self.append(fail_if=query, after=read["head"])

    def decide_by_versions(self):
        versions = {}
        for stream in self.chance.sample(TAGS, self.chance.randint(1, 3)):
            last = self.call("read", stream=stream, backwards=True, limit=1).get("events")
            versions[stream] = last[0]["version"] if last else 0
        # One that runs ahead is refused at first, and may hold a moment later.
        versions[stream] += self.chance.random() < 0.1
        self.append(*versions, expect=versions)

    def browse(self):
        start = self.chance.randint(1, len(self.workload.histories[self.store]) // 2 + 1)
        self.call("read", query=random_query(self.chance, TYPES, TAGS), start=start, limit=5)

    def run(self):
        steps = [self.decide_by_query, self.decide_by_versions, self.browse, self.append]
        while not self.workload.is_stopping.is_set():
            self.store = self.chance.choice(list(self.workload.histories))
            self.chance.choice(steps)()


class EventWorkload:
    """Use it in a `with`, which ends by checking the history of each store.

    Patient clients must get an answer to every call. Impatient ones give up in any outage.
    """

    def __init__(self, site, stores, patient=4, impatient=0):
        self.histories = {store: [] for store in stores}
        self.is_stopping = threading.Event()
        self.reader = Driver(site.spawn)
        self._clients = [Client(self, f"patient{n}", Driver(site.spawn)) for n in range(patient)]
        for number in range(impatient):
            self._clients.append(Client(self, f"hasty{number}", Driver(site.spawn, IMPATIENCE)))
        self._pool = ThreadPoolExecutor(len(self._clients))

    def __enter__(self):
        self._runs = [self._pool.submit(client.run) for client in self._clients]
        return self

    def __exit__(self, failure, *_):
        self.is_stopping.set()
        for client in self._clients if failure else []:
            client.driver.process.kill()
        self._pool.shutdown()
        if not failure:
            self._check()

    def operations(self):
        return [operation for history in self.histories.values() for operation in list(history)]

    def outcomes(self):
        return Counter((kind_of(operation), operation["status"]) for operation in self.operations())

    def wait_for_progress(self, appends=5):
        """Until each store has acknowledged that many more."""
        marks = {store: len(history) for store, history in self.histories.items()}

        def has_progressed(store):
            self._raise_failures()
            since = self.histories[store][marks[store] :]
            return sum(op["call"] == "append" and op["status"] == "ok" for op in since) >= appends

        wait_until(lambda: all(map(has_progressed, marks)))

    def _raise_failures(self):
        for run in self._runs:
            if run.done():
                run.result()

    def _check(self):
        self._raise_failures()
        for operation in self.operations():
            outages = ("unknown", "unavailable") if "hasty" in operation["client"] else ()
            assert operation["status"] in ("ok", "conflict", *outages), operation
        for store, history in self.histories.items():
            check_history(history, self.reader.read(store))
