"""The checker of histories accepts what is linearizable, and rejects each kind of thing that is
not."""

import pytest
from driver import event
from linearizability import Violation, check_history

OF_X = {"items": [{"tags": ["x"]}]}


def stored(*events):
    return [each | {"position": at + 1} for at, each in enumerate(events)]


def operation(call, began, ended, status, request, **answer):
    times = {"began": began, "ended": ended}
    return {"call": call, "status": status, "request": request, **times, **answer}


def append(began, ended, status, events, head=0, **conditions):
    return operation("append", began, ended, status, {"events": events, **conditions}, head=head)


def read(began, ended, head, events, **selection):
    return operation("read", began, ended, "ok", selection, head=head, events=events)


A, B, C = event("T", "x", data="a"), event("T", "y", data="b"), event("T", "x", "y", data="c")
D, E, F, G = (event("T", "x", data=data) for data in "defg")
FINAL = stored(A, B, C, D, E)
HISTORY = {
    "first": append(0, 10, "ok", [A], 1, expect={"x": 0, "y": 0}),
    "pair": append(20, 40, "ok", [B, C], 3, fail_if=OF_X, after=1),
    "early read": read(21, 24, 1, FINAL[:1]),
    "refusal": append(25, 28, "conflict", [F], fail_if=OF_X, after=1),
    "late read": read(30, 35, 3, [FINAL[2], FINAL[0]], query=OF_X, backwards=True),
    "lands late": append(50, 55, "unknown", [E]),
    "never lands": append(50, 55, "unknown", [G]),
    "stream read": read(60, 65, 3, [FINAL[2] | {"version": 2}], stream="y", start=2),
    "overtaker": append(70, 80, "ok", [D], 4, expect={"x": 2, "y": 2}),
}


def asking(name, **changes):
    return {name: HISTORY[name] | {"request": HISTORY[name]["request"] | changes}}


def answered(name, **changes):
    return {name: HISTORY[name] | changes}


def refused(began, ended, **conditions):
    return {"another": append(began, ended, "conflict", [event("T", data="h")], **conditions)}


DOCTORED = [
    ("not dense", {}, [*FINAL[:4], E | {"position": 6}]),
    ("stored twice", {}, stored(A, B, C, D, E, E)),
    ("nobody appended", {}, stored(A, B, C, D, E, event("T", data="z"))),
    ("acknowledged append is lost", {}, stored(A, B, C, E)),
    ("refused append is stored", {}, stored(A, B, C, D, E, F)),
    ("refused append is stored", answered("lands late", status="unavailable"), FINAL),
    ("not stored as sent", {}, stored(A, B, D, C, E)),
    ("not stored as sent", {}, stored(A, B, C, D, E | {"tags": []})),
    ("not stored as sent", asking("lands late", events=[E, event("T", data="z")]), FINAL),
    ("wrong head", answered("pair", head=2), FINAL),
    ("ordered before what preceded", answered("lands late", status="ok", head=5, ended=66), FINAL),
    ("against its condition", asking("pair", after=0), FINAL),
    ("against its condition", asking("overtaker", expect={"x": 2, "y": 1}), FINAL),
    ("against its condition", asking("lands late", expect={"x": 2}), FINAL),
    ("never justified", answered("refusal", began=12, ended=15), FINAL),
    ("never justified", refused(42, 45, expect={"x": 2, "y": 2}), FINAL),
    ("never justified", refused(0, 99, fail_if={"items": [{"types": ["U"]}]}), FINAL),
    ("stale", answered("early read", began=42, ended=45), FINAL),
    # Before the append has ended, but after a read or a refusal has shown it.
    ("stale", answered("early read", began=36, ended=38) | answered("refusal", ended=39), FINAL),
    ("stale", answered("early read", began=29, ended=30), FINAL),
    ("saw the future", answered("late read", began=12, ended=15), FINAL),
    ("saw the future", answered("late read", head=6), FINAL),
    ("part of an append", answered("early read", head=2, events=FINAL[:2]), FINAL),
    ("differs from the store", answered("late read", events=[FINAL[2]]), FINAL),
    ("differs from the store", answered("stream read", events=[FINAL[2] | {"version": 1}]), FINAL),
]


def test_the_checker_accepts_a_true_history_and_rejects_each_doctored_one():
    check_history(HISTORY.values(), FINAL)
    for complaint, changes, final in DOCTORED:
        with pytest.raises(Violation, match=complaint):
            check_history((HISTORY | changes).values(), final)
