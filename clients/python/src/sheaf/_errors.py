"""What can go wrong, by what the caller can do about it."""

from collections.abc import Sequence

from .daemon.v1.daemon_pb2 import Group, Reason


class SheafError(Exception):
    """The base of this package's errors."""


class RefusedError(SheafError):
    """The call did nothing, for `reason`.

    With REASON_AMBIGUOUS_GROUP, `candidates` are the groups that fit. With REASON_KEY_REUSED, `group` and
    `message_id` name what the key was first used for; there is no message if it founded the group.
    """

    def __init__(
        self,
        message: str,
        reason: Reason.ValueType = Reason.REASON_UNSPECIFIED,
        candidates: Sequence[Group] = (),
        group: str | None = None,
        message_id: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.reason = reason
        self.candidates = list(candidates)
        self.group = group
        self.message_id = message_id


class OutcomeUnknownError(SheafError):
    """The call may or may not have taken effect. A send or `create_group` can be repeated with `idempotency_key`."""

    def __init__(self, message: str, idempotency_key: str | None = None) -> None:
        super().__init__(message)
        self.idempotency_key = idempotency_key


class UnavailableError(SheafError):
    """No daemon answered, and the call changed nothing."""


class StartError(UnavailableError):
    """sheafd did not start. `stderr` has its last lines."""

    def __init__(self, message: str, stderr: str = "") -> None:
        super().__init__(message)
        self.stderr = stderr


class NotInstalledError(StartError):
    """A daemon had to be started, and there is no sheafd on the PATH."""


class ClosedError(SheafError):
    """The client has been closed."""
