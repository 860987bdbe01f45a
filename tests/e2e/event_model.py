"""What an event store must answer, worked out the plain way."""

from bisect import bisect_right
from collections import defaultdict
from itertools import islice


def matches(query, event):
    items = query.get("items")
    return not items or any(
        (not item.get("types") or event["type"] in item["types"])
        and all(tag in event["tags"] for tag in item.get("tags", []))
        for item in items
    )


def without_log_positions(events):
    return [{key: value for key, value in e.items() if key != "log_position"} for e in events]


class Model:
    """One store. The methods that take a `head` look at it as it was then."""

    def __init__(self, events=()):
        self.events = []
        self._streams = defaultdict(list)
        self.extend(events)

    def __len__(self):
        return len(self.events)

    def extend(self, events):
        for event in events:
            self.events.append(event | {"position": len(self.events) + 1})
            for tag in set(event["tags"]):
                self._streams[tag].append(len(self.events))

    def version(self, stream, head):
        return bisect_right(self._streams[stream], head)

    def allows(self, head, fail_if=None, after=0, expect=None, **_):
        since = self.events[after:head] if fail_if is not None else []
        return not any(matches(fail_if, event) for event in since) and all(
            self.version(stream, head) == version for stream, version in (expect or {}).items()
        )

    def read(self, head, query=None, stream=None, start=0, limit=0, backwards=False, **_):
        last = self.version(stream, head) if stream else head
        steps = range(min(start or last, last), 0, -1) if backwards else range(start or 1, last + 1)
        if stream:
            found = (self.events[self._streams[stream][v - 1] - 1] | {"version": v} for v in steps)
        else:
            found = (self.events[n - 1] for n in steps if matches(query or {}, self.events[n - 1]))
        return list(islice(found, limit or None))


def random_query(chance, types, tags):
    def item():
        return {
            "types": chance.sample(types, chance.choice([0, 0, 1, 2])),
            "tags": chance.sample(tags, chance.choice([0, 1, 1, 1, 2])),
        }

    return {"items": [item() for _ in range(chance.choice([0, 1, 1, 1, 2, 3]))]}
