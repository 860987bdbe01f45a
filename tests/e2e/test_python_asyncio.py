"""The asyncio client."""

import asyncio
import functools
import threading

import pytest
from harness import PATIENCE

import cutlog
from cutlog import Condition, Event, Match, Record, aio


def in_a_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), PATIENCE))

    return run


async def cancel_once_started(coroutine):
    task = asyncio.ensure_future(coroutine)
    await asyncio.sleep(0)
    assert task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@in_a_loop
async def test_the_log(shared, name):
    async with await aio.connect(shared.url) as client:
        first = await client.append_batch([Record(name, b"0"), Record(name, b"1", [name])])
        sent = await client.send(name, b"2", [name])
        await client.flush()
        assert [record.data async for record in await client.read(name)] == [b"0", b"1", b"2"]
        assert (await client.last_by_tag(name)).position == await sent <= await client.tail()
        assert [await client.next_by_tag(name, first)] == await client.read_at([first + 1])
        await client.trim(name, before=first + 2)
        assert [record.data for record in await (await client.read(name)).all()] == [b"2"]
        with pytest.raises(cutlog.InvalidError, match="reserved"):
            await client.append("$t", b"")
    with pytest.raises(cutlog.ClosedError):
        await client.append(name, b"")


@in_a_loop
async def test_an_event_store(shared, name):
    async with aio.Client(shared.url) as client:
        store = client.store(name)
        unique = Condition(Match(tags=["x"]))
        outcomes = await asyncio.gather(
            *(store.append(Event("A", tags=["x"]), unique) for _ in range(3)),
            return_exceptions=True,
        )
        assert [type(each) for each in outcomes] == [int, *[cutlog.ConflictError] * 2]
        await store.append(Event("B", tags=["x"]), expected={"x": 1}, upstream=("up", 4))
        reader = await store.read(backwards=True)
        assert ([event.type async for event in reader], reader.head) == (["B", "A"], 2)
        assert (await store.version("x"), await store.upstream_position("up")) == (2, 4)
        await store.save_snapshot("x", 2, b"state")
        assert await store.load_snapshot("x") == (2, b"state")
        assert "events" in {each.table for each in await client.partitions()}


@in_a_loop
async def test_appends_beyond_the_window_keep_their_order_and_need_no_threads(shared, name):
    async with await aio.connect(shared.url) as client:
        store = client.store(name)
        threads = threading.active_count()
        heads = await asyncio.gather(*(store.append(Event("A", bytes(500))) for _ in range(6000)))
        assert heads == list(range(1, 6001))
        assert threading.active_count() <= threads
        assert len(await (await store.read()).all()) == 6000


@in_a_loop
async def test_a_cancelled_wait_loses_no_event(shared, name):
    async with await aio.connect(shared.url) as client:
        store = client.store(name)
        async with await store.subscribe() as events:
            for number in range(1, 6):
                await cancel_once_started(anext(events))
                await store.append(Event("A"))
                assert (await anext(events)).number == number
            await cancel_once_started(store.read())
            await cancel_once_started(store.append(Event("B")))
            assert (await anext(events)).type == "B"


@in_a_loop
async def test_a_commit_after_a_cancelled_wait_skips_no_record(shared, name):
    async with await aio.connect(shared.url) as client:
        await client.append(name, b"handled")
        async with await client.consume(name, name) as member:
            assert (await anext(member)).data == b"handled"
            await cancel_once_started(anext(member))
            await client.append(name, b"not handled")
            await member.commit()
        async with await client.consume(name, name) as member:
            assert (await anext(member)).data == b"not handled"


@in_a_loop
async def test_closing_ends_subscriptions_and_waits_for_calls(shared, name):
    client = await aio.connect(shared.url)
    await client.store(name).head()
    waiting = asyncio.ensure_future((await client.subscribe(name)).all())
    appending = asyncio.ensure_future(client.store(name).append(Event("A")))
    await asyncio.sleep(0)
    await client.close()
    assert (await waiting, await appending) == ([], 1)


@in_a_loop
async def test_appends_that_fail_do_not_stop_later_ones(lone):
    async with await aio.connect(lone.url, timeout=0.5) as client:
        with lone.frozen():
            big = [asyncio.ensure_future(client.append("t", bytes(2**22))) for _ in range(6)]
            for failure in await asyncio.gather(*big, return_exceptions=True):
                assert isinstance(failure, cutlog.UnknownOutcomeError | cutlog.UnavailableError)
        for attempt in range(PATIENCE):  # The node has a backlog, and the timeout is short.
            try:
                await client.append("t", b"%d" % attempt)
                break
            except (cutlog.UnknownOutcomeError, cutlog.UnavailableError) as error:
                failure = error
            assert "earlier failure" not in str(failure)
        else:
            raise failure


def test_a_client_serves_one_loop_after_another(shared, name):
    client = aio.Client(shared.url)
    assert [asyncio.run(client.store(name).append(Event("A"))) for _ in range(2)] == [1, 2]
    asyncio.run(client.close())


@in_a_loop
async def test_a_full_window_does_not_block_the_loop(lone):
    async with await aio.connect(lone.url, timeout=10 * PATIENCE) as client:
        await client.append("t", b"first")
        with lone.frozen():
            big = [asyncio.ensure_future(client.append("t", bytes(2**22))) for _ in range(5)]
            await cancel_once_started(client.append("t", b"never sent"))
            assert not any(task.done() for task in big)
        await asyncio.gather(*big)
        assert await client.append("t", b"last") > big[-1].result()
        assert len(await (await client.read("t")).all()) == 7
