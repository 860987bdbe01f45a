"""The Python clients through forks, signals, closing and the interpreter's exit."""

import gc
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PATIENCE, wait_until

import cutlog
from cutlog import Event, Record


def test_a_client_works_in_a_forked_child_and_still_in_the_parent(shared, script):
    output = script(
        shared,
        """
        import asyncio, os, sys, warnings
        from cutlog import Event, aio
        warnings.simplefilter("ignore", DeprecationWarning)
        client, later = cutlog.connect(), aio.Client()
        store = client.store(name)
        asyncio.run(later.store(name).append(Event("parent")))
        client.send(name, b"once")
        member = client.consume(name, name)
        next(member)
        if os.fork() == 0:
            store.append(Event("child"))
            asyncio.run(later.store(name).append(Event("child")))
            client.append(name, b"child")
            try:
                next(member)
            except cutlog.InvalidError as error:
                print(error)
            member.close()
            client.close()
            sys.exit()
        assert os.wait()[1] == 0
        store.append(Event("parent"))
        print(*(event.type for event in store.read()), next(member).data)
        member.commit()
        """,
    )
    assert output.splitlines() == [
        "this was begun before a fork: begin it again in the child",
        "parent child child parent b'child'",
    ]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing(shared, script, method):
    output = script(
        shared,
        f"""
        import multiprocessing
        store = cutlog.connect().store(name)
        store.append(cutlog.Event("A"))
        with multiprocessing.get_context({method!r}).Pool(2) as pool:
            print(sorted(pool.map(store.append, [cutlog.Event("B")] * 4)))
        """,
    )
    assert output == "[2, 3, 4, 5]\n"


def test_ctrl_c_interrupts_every_wait_and_the_exit_is_prompt(lone, script):
    output = script(
        lone,
        f"""
        import asyncio, os, pathlib, signal
        from cutlog import Event, aio
        client = cutlog.connect(timeout=1000)
        store = client.store("s")
        client.append("t", b"")
        records, events = client.subscribe("idle"), store.subscribe()
        member = client.consume("c", "t")
        next(member)
        later = asyncio.run(aio.connect(timeout=1000))
        os.kill({lone.pid}, signal.SIGSTOP)
        threads = list(pathlib.Path("/proc/{lone.pid}/task").glob("*/stat"))
        while not all(") T " in stat.read_text() for stat in threads):
            pass

        def fill_the_window():
            while True:
                store.append(Event("A", bytes(2**22)))

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        waits = [
            lambda: client.append("t", b""), client.tail, lambda: client.read("t"),
            lambda: next(records), lambda: next(events), lambda: next(member), member.commit,
            store.head, lambda: store.load_snapshot("a"), fill_the_window, fill_the_window,
            lambda: asyncio.run(later.tail()),
        ]
        for wait in waits:
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.1)
                wait()
            except KeyboardInterrupt:
                print("interrupted")
        """,
    )
    assert output.split() == ["interrupted"] * 12


def test_the_exit_flushes_and_ignores_open_readers(shared, script, client, name):
    script(
        shared,
        """
        import threading
        client = cutlog.connect()
        idle = client.store(name).subscribe(), client.consume(name, name)
        for reader in client.subscribe("idle"), client.store(name).subscribe():
            threading.Thread(target=reader.all, daemon=True).start()
        dropped = cutlog.connect()
        for i in range(2000):
            dropped.send(name, bytes(4000))
        del dropped
        """,
    )
    assert len(client.read(name).all()) == 2000


def test_closing_ends_other_threads_calls(shared, name):
    client = cutlog.connect(shared.url)
    store = client.store(name)
    readers = [client.subscribe(name), client.consume(name, name), store.subscribe()]
    all_busy = threading.Barrier(3)

    def keep_calling(call):
        call()
        all_busy.wait(PATIENCE)
        while True:
            call()

    with ThreadPoolExecutor(5) as pool:
        waiting = [pool.submit(reader.all) for reader in readers]
        calling = [pool.submit(keep_calling, call) for call in (client.tail, store.head)]
        all_busy.wait(PATIENCE)
        client.close()
        assert [each.result(PATIENCE) for each in waiting] == [[], [], []]
        assert [type(each.exception(PATIENCE)) for each in calling] == [cutlog.ClosedError] * 2
    client.close()


def test_a_read_cut_short_by_closing_does_not_look_complete(client, name):
    client.append_batch([Record(name, b"")] * 5000)
    reader = client.read(name)
    next(reader)
    client.close()
    with pytest.raises(cutlog.ClosedError):
        reader.all()


def test_clients_release_their_files_when_closed_or_dropped(shared, name):
    def open_files():
        gc.collect()
        return len(os.listdir("/proc/self/fd"))

    before = open_files()
    for closes in (True, False):
        client = cutlog.connect(shared.url)
        client.store(name).append(Event("A"))
        readers = [client.subscribe(name), client.store(name).subscribe()]
        assert open_files() > before
        if closes:
            client.close()
        else:
            del client, readers
        wait_until(lambda: open_files() <= before)
