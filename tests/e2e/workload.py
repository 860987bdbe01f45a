"""Paced producers and a subscriber, and the check that the log kept its promises to them."""

import contextlib
import os
import subprocess
import threading

from harness import PATIENCE, json_lines, wait_until

# Longer than any wait of the test's, so that a client gives up only when it is told to.
TIMEOUT = ("--timeout", f"{10 * PATIENCE}s")


def line(producer, number):
    """Up to a few sectors, so that a torn write can split it, and short enough to pipe whole."""
    return f"{producer} {number} ".ljust(number * 397 % 1500, "abcdefg"[number % 7])


def _whole_lines(process):
    return process.out.read_bytes().split(b"\n")[:-1]


def _last_position(process):
    lines = _whole_lines(process)[-1:]
    return json_lines(lines[0])[0]["position"] if lines else 0


class Workload:
    """Use the fixture `new_workload`. Producer P appends numbered lines to the topic `load-P`.

    producers    How many. The processes are `self.producers` and `self.subscriber`.
    rate         Lines a second from each, for as long as it takes them.
    append_args  A function from a producer's number to more arguments, such as `--shard`.
    may_fail     Whether a producer may end with an error, which leaves its last lines unknown.

    The test may append to other topics, but must not trim.
    """

    def __init__(self, cluster, producers=3, rate=100, append_args=lambda _: (), may_fail=False):
        self._site, self._may_fail = cluster.site, may_fail
        self.subscriber = cluster.client("read", "--follow", "--json", *TIMEOUT)
        self.producers = [
            cluster.client(
                "append", f"load-{p}", "--json", *TIMEOUT, *append_args(p), stdin=subprocess.PIPE
            )
            for p in range(producers)
        ]
        for producer in self.producers:
            os.set_blocking(producer.stdin.fileno(), False)
        self._sent = [0] * producers
        self._stopping = threading.Event()
        self._feeder = threading.Thread(target=self._feed, args=(1 / rate,), daemon=True)
        self._feeder.start()

    def wait_for_progress(self):
        """Waits until a line that each producer sent after now is acknowledged and delivered."""
        # One more, because the feeder counts a line after sending it.
        marks = [sent + 1 for sent in self._sent]
        for producer, mark in zip(self.producers, marks, strict=True):
            wait_until(lambda p=producer, m=mark: self._has_failed(p) or len(_whole_lines(p)) > m)
        assert not all(map(self._has_failed, self.producers)), "every producer has failed"
        self._wait_for_delivery(max(map(_last_position, self.producers)))

    def check(self):
        """Waits for progress, ends the load, and checks it all. Returns the log's records."""
        self.wait_for_progress()
        self.stop()
        for producer in self.producers:
            assert producer.wait(PATIENCE) == 0 or self._has_failed(producer)

        records = self._site.records(*TIMEOUT)
        positions = [record["position"] for record in records]
        assert positions == list(range(1, len(records) + 1)), "there is a gap or a repeat"
        times = [record["time"] for record in records]
        assert times == sorted(times), "time went back"
        for p in range(len(self.producers)):
            self._check_producer(p, [r for r in records if r["topic"] == f"load-{p}"])
        # It read through the faults, so this also shows that no position changed.
        self._wait_for_delivery(len(records))
        delivered = json_lines(b"\n".join(_whole_lines(self.subscriber)))
        assert delivered[: len(records)] == records, "the subscriber saw another log"
        return records

    def stop(self):
        self._stopping.set()
        self._feeder.join()
        for producer in self.producers:
            producer.stdin.close()

    def _feed(self, period):
        while not self._stopping.wait(period):
            for p, producer in enumerate(self.producers):
                with contextlib.suppress(BlockingIOError, BrokenPipeError):
                    os.write(producer.stdin.fileno(), f"{line(p, self._sent[p])}\n".encode())
                    self._sent[p] += 1

    def _has_failed(self, producer):
        if producer.poll() is None:
            return False
        assert self._may_fail, f"a producer ended: {producer.err.read_text()}"
        return True

    def _wait_for_delivery(self, position):
        reader = self.subscriber
        wait_until(lambda: reader.poll() is not None or _last_position(reader) >= position)
        assert reader.poll() is None, f"the subscriber ended: {reader.err.read_text()}"

    def _check_producer(self, p, stored):
        producer, sent = self.producers[p], self._sent[p]
        expected = [line(p, number) for number in range(min(len(stored), sent))]
        assert [r["data"] for r in stored] == expected, "lines are lost, repeated or out of order"
        acknowledged = [ack["position"] for ack in json_lines(b"\n".join(_whole_lines(producer)))]
        positions = [record["position"] for record in stored[: len(acknowledged)]]
        assert positions == acknowledged, "acknowledged lines are lost or have moved"
        assert producer.returncode != 0 or len(acknowledged) == sent
        assert self._site.records(f"load-{p}", *TIMEOUT) == stored, "a read by topic differs"
