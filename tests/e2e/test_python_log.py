"""The blocking Python client, on the plain log."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from harness import free_ports

import cutlog
from cutlog import Record

# Which it is depends on whether the append had been sent.
TIMED_OUT = (cutlog.UnknownOutcomeError, cutlog.UnavailableError)


def data_of(records):
    return [record.data for record in records]


def test_records_come_back_as_they_were_appended(shared, client, name):
    first = client.append(name, b"a\0b", ["x", "é"])
    second = client.append_batch([Record(name, bytearray(b"")), Record(name, memoryview(b"c"))])
    records = list(client.read(name))
    assert [record[:4] for record in records] == [
        (name, b"a\0b", ("x", "é"), first),
        (name, b"", (), second),
        (name, b"c", (), second + 1),
    ]
    assert abs(records[0].time_ns / 1e9 - datetime.now(UTC).timestamp()) < 600
    assert client.tail() >= second + 1
    assert client.read_at([second + 1, first]) == [records[2], records[0]]
    assert client.read_at([]) == []
    assert shared.read(name) == b"a\0b\n\nc\n"


def test_reads_filter_by_tags_position_and_time(client, name):
    tags = [["a"], ["a", "b"], ["b"], ["a", "b"]]
    first = client.append_batch(Record(name, b"%d" % i, each) for i, each in enumerate(tags))
    assert data_of(client.read(name, tags=["a", "b"])) == [b"1", b"3"]
    assert data_of(client.read(name, start=first + 2)) == [b"2", b"3"]
    later = datetime.now(UTC) + timedelta(hours=1)
    assert client.read(name, since=later).all() == []
    assert len(client.read(name, until=later).all()) == 4
    assert client.read(name, until=datetime.fromtimestamp(0, UTC)).all() == []


def test_lookups_by_tag(client, name):
    first = client.append_batch(Record(name, b"%d" % i, [f"{name}{i % 2}"]) for i in range(5))
    odd = f"{name}1"
    assert client.next_by_tag(odd, first + 2).data == b"3"
    assert client.previous_by_tag(odd, first + 2, topic=name).data == b"1"
    assert client.last_by_tag(odd).position == first + 3
    assert client.next_by_tag(odd, first + 4) is None
    assert client.last_by_tag(odd, topic="another") is None


def test_pipelined_appends_keep_their_order_beyond_the_window(client, name):
    sent = [b"%08d" % i * 500 for i in range(6000)]
    pending = [client.send(name, data) for data in sent]
    client.flush()
    assert all(each.done() for each in pending)
    records = client.read(name).all()
    assert data_of(records) == sent
    assert [each.result() for each in pending] == [record.position for record in records]


def test_trims_are_reported_to_readers(lone):
    with cutlog.connect(lone.url) as client:
        first = client.append_batch(Record(topic, b"") for topic in "abab")
        client.trim("a", before=first + 1)
        with pytest.raises(cutlog.TrimmedError) as trimmed:
            client.read("a", start=first).all()
        assert trimmed.value.first_left == first + 1
        with pytest.raises(cutlog.TrimmedError):
            client.read_at([first])
        with pytest.raises(cutlog.NotFoundError):
            client.read_at([first + 10**6])
        reader = client.read(start=first)
        assert [record.topic for record in reader] == ["b", "a", "b"]
        assert reader.gaps == [range(first, first + 1)]


def test_a_subscription_waits_for_new_records(client, name):
    with client.subscribe(name) as records:
        assert records.take(timeout=0.01) == []
        assert not records.has_ended
        client.append(name, b"new")
        assert next(records).data == b"new"
    assert list(records) == []


def test_a_commit_covers_only_the_records_given(client, name):
    first = client.append_batch(Record(name, b"%d" % i) for i in range(4))
    with client.consume(name, name) as member, client.consume(name, name) as standby:
        assert next(member).data == b"0"
        member.commit()
        assert next(member).data == b"1"
        assert standby.take(timeout=0) == []
        assert (member.is_active, standby.is_active) == (True, False)
        member.close()
        assert next(standby).data == b"1"
        client.seek_consumer(name, first + 3)
        with pytest.raises(cutlog.ConflictError):
            standby.commit()
    with client.consume(name, name, follow=False, hold=True) as member:
        assert data_of(member) == [b"3"]
        with pytest.raises(cutlog.ConflictError):
            client.trim(name, before=first + 4)
        member.commit()
    with client.consume(name, name, follow=False) as member:
        assert member.all() == []
    client.delete_consumer(name)
    with client.consume(name, name, follow=False) as member:
        assert len(member.all()) == 4


def test_threads_share_a_client(client, name):
    with ThreadPoolExecutor(8) as pool:
        positions = list(pool.map(lambda i: client.append(name, b"%d" % i), range(200)))
    assert data_of(client.read_at(positions)) == [b"%d" % i for i in range(200)]


def test_a_failed_pipeline_stops_until_it_is_flushed(lone):
    with cutlog.connect(lone.url, timeout=0.3) as client, lone.frozen():
        lost = client.send("t", b"lost")
        with pytest.raises(TIMED_OUT):
            lost.result()
        with pytest.raises(cutlog.UnavailableError, match="earlier failure"):
            client.send("t", b"behind")
        with pytest.raises(TIMED_OUT):
            client.flush()
        client.send("t", b"taken again")
        with pytest.raises(TIMED_OUT):
            client.close()


def test_connect_fails_at_once_and_a_client_when_first_used():
    url = f"127.0.0.1:{free_ports()}"
    with pytest.raises(cutlog.UnavailableError, match=url):
        cutlog.connect(url)
    client = cutlog.Client(url)
    with pytest.raises(cutlog.UnavailableError):
        client.tail()
