"""What the eventsourcing library's own cases leave out: PostgreSQL's semantics, and whole apps."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from eventsourcing import persistence
from eventsourcing.application import Application
from eventsourcing.dcb.api import DCBEvent
from eventsourcing.dcb.application import DCBApplication
from eventsourcing.domain import Aggregate
from eventsourcing.persistence import IntegrityError, StoredEvent
from eventsourcing.system import ProcessApplication, SingleThreadedRunner, System
from harness import free_ports

from cutlog.eventsourcing import CutlogApplicationRecorder


@pytest.fixture
def recorder(store):
    return CutlogApplicationRecorder(store)


def stored(originator_id, *versions):
    return [StoredEvent(originator_id, version, "topic", b"%d" % version) for version in versions]


@pytest.mark.parametrize(
    "appends",
    [
        [[1], [2, 3], [4], [5]],
        [[0], [1], [2, 3]],
        [[4], [5], [6, 7]],
        [[2], [4], [5], [8]],
        [[1, 2, 5], [3], [6], [7]],
        [[7], [1], [2], [3]],
        [[3, 2, 1], [4]],
        [[2], [3], [-1]],
    ],
    ids=str,
)
def test_selections_are_by_version_whatever_the_order_of_appends(recorder, appends):
    for versions in appends:
        recorder.insert_events(stored("a", *versions))
    every = sorted(itertools.chain(*appends))
    for version in every:
        with pytest.raises(IntegrityError):
            recorder.insert_events(stored("b", 1) + stored("a", version))
    assert recorder.max_notification_id() == len(every)
    bounds = [None, 0, 2, 5, 9]
    for gt, lte, desc, limit in itertools.product(bounds, bounds, [False, True], [None, 0, 1, 2]):
        within = [v for v in every if (gt is None or v > gt) and (lte is None or v <= lte)]
        wanted = stored("a", *sorted(within, reverse=desc)[:limit])
        assert recorder.select_events("a", gt=gt, lte=lte, desc=desc, limit=limit) == wanted


def test_racing_writers_store_each_version_once(recorder):
    def insert(version):
        try:
            recorder.insert_events(stored("a", version))
        except IntegrityError:
            return None
        return version

    versions = list(range(30)) * 3
    random.Random(1).shuffle(versions)
    with ThreadPoolExecutor(6) as pool:
        winners = [version for version in pool.map(insert, versions) if version is not None]
    assert sorted(winners) == list(range(30))
    assert recorder.select_events("a") == stored("a", *range(30))


def test_the_end_of_a_long_sequence_is_read_alone(recorder, monkeypatch):
    recorder.insert_events(stored("events", *range(1, 501)))
    recorder.insert_events(stored("snapshots", *range(10, 5000, 10)))
    read_stream, fetched = recorder.store.read_stream, []

    def count(*args, **options):
        fetched.extend(read_stream(*args, **options))
        return read_stream(*args, **options)

    monkeypatch.setattr(recorder.store, "read_stream", count)
    assert recorder.select_events("events", gt=498) == stored("events", 499, 500)
    assert recorder.select_events("events", gt=100, lte=101) == stored("events", 101)
    assert recorder.select_events("snapshots", desc=True, limit=1) == stored("snapshots", 4990)
    assert len(fetched) < 10


def test_ids_keep_their_type_and_a_uuid_equals_its_text(recorder):
    ids = [uuid4(), str(uuid4()), "1:a", "id:a", "a", "é"]
    recorder.insert_events([stored(each, 1)[0] for each in ids])
    assert [n.originator_id for n in recorder.select_notifications(None, 10)] == ids
    assert [len(recorder.select_events(str(each))) for each in ids] == [1] * 6
    with pytest.raises(IntegrityError):
        recorder.insert_events(stored(str(ids[0]), 1))


def test_failures_are_the_librarys_errors(client, recorder, eventsourcing_environment):
    with pytest.raises(persistence.DataError, match="NUL"):
        recorder.insert_events(stored("a\0", 1))
    with pytest.raises(persistence.OperationalError):
        Application(env={"CUTLOG_URL": f"127.0.0.1:{free_ports()}"})
    with pytest.raises(OSError, match="CUTLOG_TIMEOUT"):
        Application(env={"CUTLOG_TIMEOUT": "soon"})
    client.close()
    with pytest.raises(persistence.InterfaceError):
        recorder.max_notification_id()


class Upstream(Application):
    pass


class Downstream(ProcessApplication):
    def policy(self, domain_event, processing_event):
        processing_event.collect_events(Aggregate(), Aggregate())


def test_a_system_has_a_store_for_each_application_and_resumes(eventsourcing_environment):
    for count in (1, 2):
        runner = SingleThreadedRunner(System([[Upstream, Downstream]]))
        runner.start()
        runner.get(Upstream).save(Aggregate())
        recorder = runner.get(Downstream).recorder
        assert recorder.max_tracking_id("Upstream") == count
        assert recorder.max_notification_id() == 2 * count
        runner.stop()


def test_a_dcb_application_finds_its_factory(eventsourcing_environment, client, name):
    with DCBApplication() as application:
        application.recorder.append([DCBEvent("A", b"data", ["x"])])
    assert next(client.store(f"{name}/dcbapplication_dcb").read())[:3] == ("A", b"data", ("x",))


def test_a_duplicate_is_found_in_a_save_that_is_out_of_order(recorder):
    recorder.insert_events(stored("a", 6))
    with pytest.raises(IntegrityError):
        recorder.insert_events(stored("a", 5, 6, 4))
