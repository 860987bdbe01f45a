"""From cutlog's exceptions to the eventsourcing library's."""

from eventsourcing import persistence

from cutlog import errors

_EQUIVALENTS: dict[type[errors.Error], type[persistence.PersistenceError]] = {
    errors.ConflictError: persistence.IntegrityError,
    errors.InvalidError: persistence.DataError,
    errors.ClosedError: persistence.InterfaceError,
    errors.DamagedError: persistence.InternalError,
    errors.TrimmedError: persistence.InternalError,
}


def translated(error: errors.Error) -> persistence.PersistenceError:
    return _EQUIVALENTS.get(type(error), persistence.OperationalError)(str(error))
