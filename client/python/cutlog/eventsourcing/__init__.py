"""A persistence module for the eventsourcing library: PERSISTENCE_MODULE=cutlog.eventsourcing."""

from cutlog.eventsourcing.dcb import CutlogDCBRecorder
from cutlog.eventsourcing.factories import CutlogDCBFactory, CutlogFactory
from cutlog.eventsourcing.recorders import (
    CutlogAggregateRecorder,
    CutlogApplicationRecorder,
    CutlogProcessRecorder,
    CutlogTrackingRecorder,
)

__all__ = [
    "CutlogAggregateRecorder",
    "CutlogApplicationRecorder",
    "CutlogDCBFactory",
    "CutlogDCBRecorder",
    "CutlogFactory",
    "CutlogProcessRecorder",
    "CutlogTrackingRecorder",
]
