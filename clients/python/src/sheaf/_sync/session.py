# Written by `make generate` from ../_async/session.py. Do not edit.
"""The connection to a daemon, and the rules for repeating a call."""

import enum
import random
import time
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from google.protobuf.message import Message

from .._errors import ClosedError, OutcomeUnknownError, RefusedError, SheafError, StartError, UnavailableError
from .._home import Home
from .._io_sync import Channel, offload, sleep
from .._wire import LostError, Response, check_size
from ..daemon.v1 import daemon_pb2 as pb

T = TypeVar("T")

_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 1.0
_ANSWER_SECONDS = 60.0


class Effect(enum.Enum):
    """What a call does, which decides whether it is repeated when its answer is lost."""

    NONE = enum.auto()
    REPEATABLE = enum.auto()
    ONCE = enum.auto()


class Session:
    """One channel, and the home if the daemon is a local one."""

    def __init__(self, channel: Channel, home: Home | None, patience: float) -> None:
        self.channel = channel
        self.home = home
        self.patience = patience
        self.closed = False

    def attach_or_start(self, home: Home) -> None:
        if self._has_lasting_daemon(home):
            return
        try:
            offload(home.start)
        except StartError:
            # Another process may have started one at the same moment.
            if not self._has_lasting_daemon(home):
                raise

    def close(self) -> None:
        self.closed = True
        try:
            self.channel.close()
        finally:
            if self.home:
                offload(self.home.close)

    def status(self) -> pb.GetStatusResponse:
        """One attempt, which does not wait for ever for a daemon that hangs."""
        return self.channel.unary(pb.GetStatusRequest(), pb.GetStatusResponse, _ANSWER_SECONDS)

    def call(self, request: Message, response: type[Response], effect: Effect, *, key: str | None = None) -> Response:
        check_size(request)
        return self.run(lambda: self.channel.unary(request, response), effect, key=key)

    def change(self, request: Message, response: type[Message]) -> pb.Queued | None:
        """Makes a request that may end up queued, and that must not be made twice."""
        answer = self.call(request, response, Effect.ONCE)
        queued: pb.Queued = getattr(answer, "queued")  # noqa: B009 - these responses share no type that has it.
        return queued if answer.HasField("queued") else None

    def collect(self, request: Message, response: type[Response]) -> list[Response]:
        """Reads a stream that ends. It starts over if the stream breaks."""

        def attempt() -> list[Response]:
            responses = []
            with closing(self.channel.stream(request, response)) as stream:
                while (item := stream.read()) is not None:
                    responses.append(item)
            return responses

        check_size(request)
        return self.run(attempt, Effect.NONE)

    def run(
        self,
        attempt: Callable[[], T],
        effect: Effect,
        *,
        key: str | None = None,
        patience: float | None = None,
    ) -> T:
        """Makes attempts until one is answered, as far as `effect` and the patience allow."""
        backoff = _Backoff(self.patience if patience is None else patience)
        in_doubt = False
        while True:
            sent = False
            try:
                self._prepare()
                if effect is not Effect.NONE:
                    # gRPC does not say whether a failed call was sent. This way, a daemon that was
                    # already gone leaves no doubt.
                    self.status()
                    sent = True
                return attempt()
            except RefusedError:
                raise
            except SheafError as error:
                lost = isinstance(error, LostError)
                in_doubt |= sent and not (isinstance(error, LostError) and error.refused)
                if lost and not self.closed and not (in_doubt and effect is Effect.ONCE) and backoff.wait():
                    continue
                if in_doubt:
                    raise OutcomeUnknownError(f"the call may or may not have taken effect: {error}", key) from None
                if self.closed:
                    raise ClosedError("the client is closed") from None
                if lost:
                    raise UnavailableError(f"the daemon does not answer: {error}") from None
                raise

    def _prepare(self) -> None:
        if self.closed:
            raise ClosedError("the client is closed")
        if self.home:
            if self.home.has_died():
                offload(self.home.revive)
            self.home.check_owner()

    def _has_lasting_daemon(self, home: Home) -> bool:
        home.check_owner()
        try:
            return offload(home.is_served) and not (self.status()).temporary
        except LostError:
            return False


class _Backoff:
    """Growing pauses, for so many seconds from the first."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._since: float | None = None
        self._pause = _FIRST_PAUSE

    def wait(self) -> bool:
        if self._since is None:
            self._since = time.monotonic()
        if time.monotonic() - self._since >= self._patience:
            return False
        sleep(self._pause * random.uniform(0.5, 1))
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        return True


class Calls:
    """The base of the client's groups of methods."""

    def __init__(self, session: Session) -> None:
        self._session = session
