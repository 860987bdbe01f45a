"""The factories. Each has a client, and names its stores as PostgreSQL's names its tables."""

from types import TracebackType
from typing import TypeVar

from eventsourcing.dcb.persistence import DCBInfrastructureFactory
from eventsourcing.persistence import BaseInfrastructureFactory, InfrastructureFactory
from eventsourcing.utils import Environment, EnvType, resolve_topic

from cutlog.client import connect
from cutlog.errors import Error
from cutlog.eventsourcing._errors import translated
from cutlog.eventsourcing.dcb import CutlogDCBRecorder
from cutlog.eventsourcing.recorders import (
    CutlogAggregateRecorder,
    CutlogApplicationRecorder,
    CutlogProcessRecorder,
    CutlogRecorder,
    CutlogTrackingRecorder,
)
from cutlog.store import EventStore

RecorderT = TypeVar("RecorderT", bound=CutlogRecorder)


class BaseCutlogFactory(BaseInfrastructureFactory[CutlogTrackingRecorder]):
    CUTLOG_URL = "CUTLOG_URL"
    CUTLOG_TIMEOUT = "CUTLOG_TIMEOUT"
    CUTLOG_STORE_PREFIX = "CUTLOG_STORE_PREFIX"

    def __init__(self, env: Environment | EnvType | None) -> None:
        super().__init__(env)
        timeout = self.env.get(self.CUTLOG_TIMEOUT) or "30"
        try:
            seconds = float(timeout)
        except ValueError:
            raise OSError(f"{self.CUTLOG_TIMEOUT} must be in seconds, not '{timeout}'") from None
        try:
            self.client = connect(self.env.get(self.CUTLOG_URL) or None, timeout=seconds)
        except Error as error:
            raise translated(error) from error

    def store(self, purpose: str) -> EventStore:
        prefix = self.env.get(self.CUTLOG_STORE_PREFIX) or ""
        return self.client.store(f"{prefix}{self.env.name.lower() or 'stored'}_{purpose}")

    def close(self) -> None:
        self.client.close()

    def __exit__(
        self,
        exc_type: type[BaseException] | None,
        exc_val: BaseException | None,
        exc_tb: TracebackType | None,
    ) -> None:
        super().__exit__(exc_type, exc_val, exc_tb)
        self.close()


class CutlogFactory(BaseCutlogFactory, InfrastructureFactory[CutlogTrackingRecorder]):
    def aggregate_recorder(self, purpose: str = "events") -> CutlogAggregateRecorder:
        return CutlogAggregateRecorder(self.store(purpose))

    def application_recorder(self) -> CutlogApplicationRecorder:
        return self._recorder(self.APPLICATION_RECORDER_TOPIC, CutlogApplicationRecorder)

    def tracking_recorder(
        self, tracking_recorder_class: type[CutlogTrackingRecorder] | None = None
    ) -> CutlogTrackingRecorder:
        return self._recorder(
            self.TRACKING_RECORDER_TOPIC, CutlogTrackingRecorder, tracking_recorder_class
        )

    def process_recorder(self) -> CutlogProcessRecorder:
        return self._recorder(self.PROCESS_RECORDER_TOPIC, CutlogProcessRecorder)

    def _recorder(
        self, setting: str, base: type[RecorderT], chosen: type[RecorderT] | None = None
    ) -> RecorderT:
        topic = self.env.get(setting)
        recorder_class: type[RecorderT] = chosen or (resolve_topic(topic) if topic else base)
        if not issubclass(recorder_class, base):
            raise TypeError(f"{recorder_class.__name__} is not a subclass of {base.__name__}")
        return recorder_class(self.store("events"))


class CutlogDCBFactory(BaseCutlogFactory, DCBInfrastructureFactory[CutlogTrackingRecorder]):
    def dcb_recorder(self) -> CutlogDCBRecorder:
        return CutlogDCBRecorder(self.store("dcb"))
