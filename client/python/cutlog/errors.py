"""The exceptions. A value of the wrong type raises TypeError instead."""


class Error(Exception):
    """The base of them all."""


class RefusedError(Error):
    """Nothing was changed, and nothing will be."""


class InvalidError(RefusedError, ValueError):
    """The request is wrong, or over a limit."""


class UnavailableError(RefusedError):
    """It could not be done now. It is safe to try again."""


class FullError(RefusedError):
    """Too many of the disks are full."""


class ConflictError(RefusedError):
    """A condition does not hold, a hold is in the way, or another consumer has taken over."""


class ClosedError(RefusedError):
    """The client or the reader has been closed."""


class UnknownOutcomeError(Error):
    """It may or may not have taken effect."""


class TrimmedError(Error):
    """The records have been deleted."""

    first_left: int | None = None
    """The position to read on from, if a reader raised this."""


class DamagedError(Error):
    """No server has a good copy."""


class NotFoundError(Error, LookupError):
    """There is no such position or consumer, or the cluster is gone."""


_BY_STATUS: dict[int, type[Error]] = {
    1: InvalidError,
    2: UnavailableError,
    3: UnknownOutcomeError,
    4: TrimmedError,
    5: DamagedError,
    6: NotFoundError,
    7: FullError,
    8: ConflictError,
}


def error_for(status: int, message: str, first_left: int) -> Error:
    """The exception for a cutlog_status."""
    error = _BY_STATUS.get(status, Error)(message)
    if isinstance(error, TrimmedError):
        error.first_left = first_left or None
    return error
