"""The test cases that ship in the eventsourcing library, unchanged, on cutlog's recorders."""

import pytest
from eventsourcing.dcb import tests as dcb_cases
from eventsourcing.tests import application as application_cases
from eventsourcing.tests import persistence as cases
from eventsourcing.utils import Environment

from cutlog.eventsourcing import (
    CutlogAggregateRecorder,
    CutlogApplicationRecorder,
    CutlogDCBRecorder,
    CutlogFactory,
    CutlogProcessRecorder,
    CutlogTrackingRecorder,
)


class OnCutlog:
    @pytest.fixture(autouse=True)
    def _connect(self, store, eventsourcing_environment):
        self.store = store


class WithTextIds:
    def new_originator_id(self):
        return str(super().new_originator_id())


class TestAggregateRecorder(OnCutlog, cases.AggregateRecorderTestCase):
    def create_recorder(self):
        return CutlogAggregateRecorder(self.store)


class TestAggregateRecorderFromZero(TestAggregateRecorder):
    INITIAL_VERSION = 0


class TestApplicationRecorder(OnCutlog, cases.ApplicationRecorderTestCase):
    def create_recorder(self):
        return CutlogApplicationRecorder(self.store)

    def test_insert_subscribe(self):
        self.optional_test_insert_subscribe()


class TestApplicationRecorderWithTextIds(WithTextIds, TestApplicationRecorder):
    pass


class TestTrackingRecorder(OnCutlog, cases.TrackingRecorderTestCase):
    def create_recorder(self):
        return CutlogTrackingRecorder(self.store)


class TestProcessRecorder(OnCutlog, cases.ProcessRecorderTestCase):
    def create_recorder(self):
        return CutlogProcessRecorder(self.store)


class TestNonInterleaving(OnCutlog, cases.NonInterleavingNotificationIDsBaseCase):
    def create_recorder(self):
        return CutlogApplicationRecorder(self.store)


class TestDCBRecorder(OnCutlog, dcb_cases.DCBRecorderTestCase):
    def test_append_read(self):
        self._test_append_read(CutlogDCBRecorder(self.store))

    def test_append_subscribe(self):
        self._test_append_subscribe(CutlogDCBRecorder(self.store))


class View(CutlogTrackingRecorder):
    pass


class TestFactory(OnCutlog, cases.InfrastructureFactoryTestCase):
    def setUp(self):
        self.env = Environment("TestCase", {"PERSISTENCE_MODULE": "cutlog.eventsourcing"})
        super().setUp()

    def expected_factory_class(self):
        return CutlogFactory

    def expected_aggregate_recorder_class(self):
        return CutlogAggregateRecorder

    def expected_application_recorder_class(self):
        return CutlogApplicationRecorder

    def expected_tracking_recorder_class(self):
        return CutlogTrackingRecorder

    def tracking_recorder_subclass(self):
        return View

    def expected_process_recorder_class(self):
        return CutlogProcessRecorder


class TestExampleApplication(OnCutlog, application_cases.ExampleApplicationTestCase):
    expected_factory_topic = "cutlog.eventsourcing.factories:CutlogFactory"
