"""Queries, conditions and limits of the event store, against a model."""

import base64
import random

from archive import KIB, MIB
from driver import Driver, event
from event_model import Model, random_query, without_log_positions

TYPES = [f"Type{number}" for number in range(6)]
# Some are prefixes of others, as their keys then are.
TAGS = ["a", "a:1", "a:10", "ab", "é", "a b", "rare", "rarer"]
TAG_WEIGHTS = [30, 20, 10, 10, 5, 5, 0.5, 0.1]


def random_event(chance):
    [type_] = chance.choices(TYPES, [40, 20, 10, 5, 1, 0.1])
    tags = chance.choices(TAGS, TAG_WEIGHTS, k=chance.choice([0, 1, 1, 2, 2, 3, 6]))
    # Small events are copied under their tags, and large ones are not.
    [size] = chance.choices([0, 20, 300, 5 * KIB], [5, 80, 14, 1])
    return event(type_, *tags, data=chance.randbytes(size // 2).hex())


def random_selection(chance, model, limits):
    selection = {"backwards": chance.random() < 0.5, "limit": chance.choice(limits)}
    if chance.random() < 0.3:
        selection["stream"] = chance.choice([*TAGS, "unused"])
        last = model.version(selection["stream"], len(model))
    else:
        selection["query"] = random_query(chance, [*TYPES, "Unused"], [*TAGS, "unused"])
        last = len(model)
    return selection | {"start": chance.choice([0, 1, last, last + 1, chance.randint(0, last)])}


def assert_reads_agree(client, store, model, selection):
    answer = client.call("read", store=store, **selection)
    assert answer["head"] == len(model)
    is_equal = without_log_positions(answer["events"]) == model.read(len(model), **selection)
    assert is_equal, selection
    return answer["events"]


def test_random_queries_and_conditions_agree_with_the_model(site):
    site.dev("--partition-memory", "16M")
    chance, client = random.Random(1), Driver(site.spawn)
    models = {"s": Model(), "s/1": Model(), "r": Model()}
    outcomes = set()
    for _ in range(300):
        store, model = chance.choice(list(models.items()))
        conditions = {}
        if chance.random() < 0.7:
            conditions["fail_if"] = random_query(chance, TYPES, TAGS)
            conditions["after"] = max(len(model) - chance.choice([-1, 0, 1, 3, 20, 10**6]), 0)
        if chance.random() < 0.4:
            versions = {tag: model.version(tag, len(model)) for tag in chance.sample(TAGS, 2)}
            conditions["expect"] = {t: v + (chance.random() < 0.2) for t, v in versions.items()}
        events = [random_event(chance) for _ in range(chance.choice([1, 2, 30]))]
        status = client.attempt("append", store=store, events=events, **conditions)["status"]
        assert status == ("ok" if model.allows(len(model), **conditions) else "conflict")
        model.extend(events if status == "ok" else [])
        outcomes.add((status, *conditions))
        for _ in range(3):
            assert_reads_agree(client, store, model, random_selection(chance, model, [0, 1, 2, 50]))
    assert len(outcomes) == 7


def test_results_of_many_pages_agree_with_the_model(site):
    site.dev("--partition-memory", "16M")
    chance, client, model = random.Random(2), Driver(site.spawn), Model()
    for _ in range(3):
        events = [random_event(chance) for _ in range(10000)]
        client.append("s", events)
        site.append("between", b"record\n")
        model.extend(events)

    everything = assert_reads_agree(client, "s", model, {})
    logged = [record["position"] for record in site.records("events/s")]
    assert [each["log_position"] for each in everything] == logged
    either = {"items": [{"types": TYPES[1:3]}, {"tags": ["a", "a:1"]}]}
    for selection in (
        {"start": 777, "limit": 20000},
        {"backwards": True, "start": 25000},
        {"query": either},
        {"query": either, "backwards": True, "limit": 9000},
        {"stream": "a", "start": 1000},
        {"stream": "a:1", "backwards": True},
    ):
        assert len(assert_reads_agree(client, "s", model, selection)) > 8000
    for _ in range(60):
        assert_reads_agree(client, "s", model, random_selection(chance, model, [1, 100, 1500]))


def test_what_is_at_the_limits_is_stored_and_what_is_over_them_is_refused(cluster):
    client, chance = Driver(cluster.spawn), random.Random(3)
    store, longest = "s" * 247, "é" * 127 + "x"
    tags = [f"{number:0255}" for number in range(32)]
    large = [
        {"type": longest, "tags": tags, "data_base64": base64.b64encode(data).decode()}
        for data in (b"\xff" + chance.randbytes(4 * MIB - 1) for _ in range(4))
    ]
    many = [f"t{number}" for number in range(20000)]
    widest = {"items": [{"tags": [tag]} for tag in many]}
    assert client.append(store, large, fail_if=widest, key=longest) == 4
    model = Model(large)
    assert_reads_agree(client, store, model, {})
    assert_reads_agree(client, store, model, {"stream": tags[31], "backwards": True, "limit": 2})

    small = [event("T")]
    for complaint, request in [
        ("4 MiB", {"events": [event("T", data="x" * (4 * MIB + 1))]}),
        ("16 MiB", {"events": [*large, event("T", data="x")]}),
        ("limit of 32", {"events": [event("T", "one more", *tags)]}),
        ("limit of 40000", {"events": [event("T", *map(str, range(32)))] * 1251}),
        ("control characters", {"events": [event("a\tb")]}),
        ("needs an event", {"events": []}),
        ("limit of 20000", {"events": small, "fail_if": {"items": [{"types": [*many, "T"]}]}}),
        ("limit of 20000", {"events": small, "expect": dict.fromkeys([*many, "t"], 0)}),
        ("255", {"events": small, "key": longest + "x"}),
        ("247", {"events": small, "store": store + "s"}),
        ("empty", {"events": small, "store": ""}),
        ("key", {"events": small, "key": longest}),
    ]:
        answer = client.attempt("append", **{"store": store} | request)
        assert (answer["status"], complaint in answer["error"]) == ("invalid", True), answer
    assert client.append(store, small) == 5
