"""Readers that are overtaken, and consumers that are killed."""

import signal
import subprocess

from harness import PATIENCE, wait_until


def numbered(first, end):
    return b"".join(b"%099d\n" % number for number in range(first, end))


def test_a_reader_that_a_trim_overtakes_gets_a_prefix_and_then_an_error(cluster):
    count = 1000000
    cluster.run("append", "t", stdin=numbered(1, count + 1))
    reader = cluster.spawn("read", "t", stdout=subprocess.PIPE)
    output = reader.stdout.read(100)
    cluster.run("trim", "--before", count)
    # Once a server has served this, it knows of the trim.
    assert cluster.read("t", "--from", count) == numbered(count, count + 1)
    output += reader.stdout.read()
    assert reader.wait(PATIENCE) == 1
    assert output == numbered(1, len(output) // 100 + 1)
    assert f"the first position left is {count}" in reader.err.read_text()


def test_consumers_that_are_killed_200_times_miss_nothing(cluster):
    """Forty at once, as each kill costs a wait for the takeover."""
    names, rounds, step = [f"consumer-{n}" for n in range(40)], 5, 200
    seen = {name: set() for name in names}

    def collect(name, text):
        numbers = [int(line) for line in text.split(b"\n")[:-1]]
        assert numbers == sorted(numbers)
        assert not numbers or numbers[0] <= len(seen[name]), "the position ran ahead of the output"
        seen[name].update(numbers)

    for turn in range(rounds):
        members = {n: cluster.spawn("read", "t", "--follow", "--consumer", n) for n in names}
        cluster.append("t", numbered(turn * step, turn * step + step // 2))
        for member in members.values():
            wait_until(lambda m=member: m.out.stat().st_size > 0)
        producer = cluster.spawn("append", "t", stdin=subprocess.PIPE)
        for n, (name, member) in enumerate(members.items()):
            first = turn * step + step // 2
            share = [first + step // 2 * k // len(names) for k in (n, n + 1)]
            producer.stdin.write(numbered(*share))
            producer.stdin.flush()
            member.send_signal(signal.SIGKILL)
            member.wait()
            collect(name, member.out.read_bytes())
        producer.stdin.close()
        assert producer.wait(PATIENCE) == 0

    for name in names:
        collect(name, cluster.read("t", "--consumer", name))
        assert seen[name] == set(range(rounds * step))
