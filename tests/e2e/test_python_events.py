"""The blocking Python client, on event stores, and its answers to bad input."""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import PATIENCE

import cutlog
from cutlog import Condition, Event, InvalidError, Match, Record


def numbers(events):
    return [event.number for event in events]


@pytest.fixture
def filled(store):
    events = [("A", ["x"]), ("B", ["x", "y"]), ("A", ["y"]), ("B", []), ("A", ["x"])]
    assert store.append(Event(kind, b"data", tags) for kind, tags in events) == 5
    return store


def test_reads_take_a_query_bounds_and_a_direction(filled):
    assert next(filled.read(start=2))[:4] == ("B", b"data", ("x", "y"), 2)
    assert numbers(filled.read(Match(["A"], ["x"]))) == [1, 5]
    assert numbers(filled.read([Match(["B"]), Match(tags=["y"])])) == [2, 3, 4]
    assert numbers(filled.read(start=4, limit=2, backwards=True)) == [4, 3]
    for nothing in ({"limit": 0}, {"start": 0, "backwards": True}, {"start": 6}):
        reader = filled.read(**nothing)
        assert (reader.all(), reader.head) == ([], 5)
    assert filled.head() == 5


def test_streams_have_versions(filled):
    assert [(e.number, e.version) for e in filled.read_stream("x", start=2)] == [(2, 2), (5, 3)]
    assert (filled.version("x"), filled.version("z")) == (3, 0)
    with pytest.raises(cutlog.ConflictError, match="at version 3"):
        filled.append(Event("C", tags=["x"]), expected={"y": 2, "x": 2})
    assert filled.append(Event("C", tags=["x"]), expected={"y": 2, "x": 3}) == 6


def test_conditions(filled):
    for failing in (Condition(Match(tags=["y"]), after=2), Condition([], after=4)):
        with pytest.raises(cutlog.ConflictError):
            filled.append(Event("C"), failing)
    assert filled.append(Event("C"), Condition(Match(tags=["y"]), after=3)) == 6


def test_an_idempotency_key_stores_once(store):
    assert [store.append(Event("A"), idempotency_key="k") for _ in range(2)] == [1, 1]
    with pytest.raises(InvalidError):
        store.append(Event("B"), idempotency_key="k")


def test_upstream_positions_only_rise(store):
    assert store.upstream_position("up") is None
    store.append([], upstream=("up", 7))
    with pytest.raises(cutlog.ConflictError):
        store.append(Event("A"), upstream=("up", 7))
    assert (store.upstream_position("up"), store.head()) == (7, 0)
    with pytest.raises(cutlog.ConflictError):
        store.append(Event("A"), upstream=("up", 7, 9))
    store.append([], upstream=("up", 8, 9))
    assert store.upstream_position("up") == 9


def test_the_latest_snapshot_is_kept(filled):
    assert filled.load_snapshot("x") is None
    filled.save_snapshot("x", 4, b"new\0")
    filled.save_snapshot("x", 2, b"old")
    assert filled.load_snapshot("x") == cutlog.Snapshot(4, b"new\0")


def test_long_reads_cross_pages(store):
    for _ in range(2):
        store.append([Event("A", bytes(200), ["x"])] * 10_000)
    assert numbers(store.read()) == list(range(1, 20_001))
    assert numbers(store.read_stream("x", backwards=True).all()) == list(range(20_000, 0, -1))


def test_subscriptions_catch_up_and_follow(filled):
    with filled.subscribe(Match(["B"]), start=3) as typed, filled.subscribe_to_stream("y") as y:
        assert next(typed).number == 4
        filled.append([Event("A"), Event("B", tags=["y"])])
        assert next(typed).number == 7
        assert [next(y).version for _ in range(3)] == [1, 2, 3]
        assert typed.take(timeout=0) == []


def test_partitions_are_listed(client, filled):
    events = [each for each in client.partitions() if each.table == "events"]
    assert (events[0].low, events[-1].high) == ("", "")
    assert events[0].owner in range(3)
    assert events[0].target in (None, *range(3))


def test_bad_input_is_refused_with_the_reason(client, store):
    for call, kind, reason in [
        (lambda: client.append("a\0b", b""), InvalidError, "topic cannot contain a NUL"),
        (lambda: client.send("t", b"", ["\0"]), InvalidError, "tag cannot contain a NUL"),
        (lambda: client.append("\ud800", b""), InvalidError, "UTF-8"),
        (lambda: client.append(b"t", b""), TypeError, "topic must be a str, not bytes"),
        (lambda: client.append("t", "text"), TypeError, "data must be bytes, not str"),
        (lambda: client.append("t", 3), TypeError, "data must be bytes, not int"),
        (lambda: client.append("t", b"", "tag"), TypeError, "list in which each is a tag"),
        (lambda: client.send("t", bytes(2**22 + 1)), InvalidError, "4 MiB"),
        (lambda: client.append("t", b"", shard=-1), InvalidError, "numbered from 0"),
        (lambda: client.append("t", b"", shard=99), InvalidError, "no shard 99"),
        (lambda: client.append_batch([b""]), TypeError, "must be a Record"),
        (lambda: client.append_batch([Record("", b"")]), InvalidError, "empty"),
        (lambda: client.read("t", start=-1), InvalidError, "from 0 to"),
        (lambda: client.read("t", since=5), TypeError, "must be a datetime"),
        (lambda: client.read_at(["1"]), TypeError, "position must be an int"),
        (lambda: client.consume(None, "t"), TypeError, "name must be a str"),
        (lambda: client.store("a\0").head(), InvalidError, "store's name cannot contain a NUL"),
        (lambda: client.store(None).head(), TypeError, "store's name must be a str"),
        (lambda: store.append([]), InvalidError, "needs an event"),
        (lambda: store.append(Event(1)), TypeError, "type must be a str"),
        (lambda: store.append(Event("A", tags=["t"] * 33)), InvalidError, "limit of 32"),
        (lambda: store.append(Event("A"), Match()), TypeError, "must be a Condition"),
        (lambda: store.append(Event("A"), Condition(None)), TypeError, "needs a query"),
        (lambda: store.append(Event("A"), expected=3), TypeError, "mapping"),
        (lambda: store.append(Event("A"), expected={"s": -1}), InvalidError, "version"),
        (lambda: store.append(Event("A"), idempotency_key="\0"), InvalidError, "NUL"),
        (lambda: store.append(Event("A"), upstream="up"), TypeError, "name, position"),
        (lambda: store.read(Match(types="A")), TypeError, "list in which each is a type"),
        (lambda: store.read(["A"]), TypeError, "must be a Match"),
        (lambda: store.read(limit=-1), InvalidError, "limit"),
        (lambda: store.read_stream(None), TypeError, "stream must be a str"),
        (lambda: cutlog.connect("127.0.0.1:1\0"), InvalidError, "URL cannot contain a NUL"),
        (lambda: cutlog.Client(timeout=0), InvalidError, "above 0"),
    ]:
        with pytest.raises(kind, match=reason):
            call()
    assert store.append(Event("A")) == 1


def test_the_bank_example(shared):
    example = Path(__file__).parents[2] / "examples" / "bank.py"
    output = subprocess.check_output(
        [sys.executable, example], env=shared.environment(), text=True, timeout=PATIENCE
    )
    assert output.splitlines() == [
        "3 of 8 racing transfers of 30 went through",
        "alice has 15 and bob has 85",
        "two racing projections raised 3 alerts",
    ]
