"""Checks a history of calls on one event store against the events that it ends with.

An operation is a driver's answer, with its `call` and `request`. Every appended event has data of
its own. The dense numbers fix the order of the appends, and a read names its head, so only a
refusal has a choice of moment. Each takes the earliest that it can, which leaves the most for the
rest. So one pass decides it, with no search.
"""

import heapq
from bisect import bisect_left, bisect_right
from itertools import accumulate

from event_model import Model, without_log_positions


class Violation(AssertionError):
    pass


def require(condition, complaint, culprit):
    if not condition:
        raise Violation(f"{complaint}: {culprit}")


def place_appends(operations, model):
    """For each operation that is in the store, by index: the heads just before and after it."""
    numbers = {}
    for event in model.events:
        require(event["data"] not in numbers, "an event is stored twice", event)
        numbers[event["data"]] = event["position"]
    places = {}
    for index, operation in enumerate(operations):
        sent = operation["request"].get("events", [])
        found = [numbers.pop(event["data"]) for event in sent if event["data"] in numbers]
        if not found:
            is_lost = sent and operation["status"] == "ok"
            require(not is_lost, "an acknowledged append is lost", operation)
            continue
        require(operation["status"] in ("ok", "unknown"), "a refused append is stored", operation)
        before, after = found[0] - 1, found[0] - 1 + len(sent)
        whole = [event | {"position": before + 1 + at} for at, event in enumerate(sent)]
        require(model.events[before:after] == whole, "an append is not stored as sent", operation)
        is_told_wrong = operation["status"] == "ok" and operation["head"] != after
        require(not is_told_wrong, "an append was told the wrong head", operation)
        places[index] = before, after
    require(not numbers, "nobody appended these", numbers)
    return places


class Checker:
    def __init__(self, operations, final):
        final = without_log_positions(final)
        self.model = Model(final)
        require(self.model.events == final, "the numbers are not dense", "the final read")
        self.operations = sorted(operations, key=lambda operation: operation["began"])
        self.places = place_appends(self.operations, self.model)
        self.heads = sorted({0} | {after for _, after in self.places.values()})
        self.beginnings = [operation["began"] for operation in self.operations]
        befores = [self.places.get(at, [len(final)])[0] for at in range(len(operations) + 1)]
        self.ceilings = list(accumulate(reversed(befores), min))[::-1]

    def ceiling(self, operation):
        """The highest head that has no append which began after this ended."""
        return self.ceilings[bisect_right(self.beginnings, operation["ended"])]

    def check_append(self, operation, floor, before, after):
        require(before >= floor, "an append is ordered before what preceded it", operation)
        holds = self.model.allows(before, **operation["request"])
        require(holds, "an append was accepted against its condition", operation)
        return after

    def check_refusal(self, operation, floor):
        first, end = (
            bisect_left(self.heads, floor),
            bisect_right(self.heads, self.ceiling(operation)),
        )
        request = operation["request"]
        head = next((h for h in self.heads[first:end] if not self.model.allows(h, **request)), None)
        require(head is not None, "a refusal was never justified", operation)
        return head

    def check_read(self, operation, floor):
        head = operation["head"]
        require(head >= floor, "a read is stale", operation)
        require(head <= self.ceiling(operation), "a read saw the future", operation)
        is_whole = self.heads[bisect_left(self.heads, head)] == head
        require(is_whole, "a read saw part of an append", operation)
        expected = self.model.read(head, **operation["request"])
        is_right = without_log_positions(operation["events"]) == expected
        require(is_right, "a read differs from the store at its head", operation)
        return head

    def check(self):
        floor, under_way = 0, []  # The floor is the highest head of any operation that has ended.
        for index, operation in enumerate(self.operations):
            while under_way and under_way[0][0] < operation["began"]:
                floor = max(floor, heapq.heappop(under_way)[1])
            if index in self.places:
                head = self.check_append(operation, floor, *self.places[index])
            elif operation["status"] == "conflict":
                head = self.check_refusal(operation, floor)
            elif operation["status"] == "ok":
                head = self.check_read(operation, floor)
            else:
                continue
            # One with no known outcome may take effect at any later time.
            if operation["status"] != "unknown":
                heapq.heappush(under_way, (operation["ended"], head))


def check_history(operations, final):
    Checker(operations, final).check()
