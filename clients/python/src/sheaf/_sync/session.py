# Written by `make generate` from ../_async/session.py. Do not edit.
"""The connection to a daemon, and the one place where calls are repeated."""

import copy
import math
import random
import re
import time
from collections import defaultdict
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from typing import TypeVar

from google.protobuf.message import Message

from .._errors import ClosedError, OutcomeUnknownError, RefusedError, SheafError, StartError, UnavailableError
from .._home import Home
from .._io_sync import Channel, Queue, Stream, offload, sleep
from .._rules import Rules, key_or_random, rules_for
from .._wire import LostError, Metadata, Response, check_size
from ..daemon.v1 import daemon_pb2 as pb

T = TypeVar("T")

_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 1.0
_ANSWER_SECONDS = 60.0


class Session:
    """One channel, and the home if the daemon is a local one."""

    def __init__(self, channel: Channel, home: Home | None, patience: float) -> None:
        self.channel = channel
        self.home = home
        self.patience = patience
        self.passphrase = home.passphrase if home else None
        # Which of the daemon's further homes the calls are for, if any.
        self._name: str | None = None
        self._to_daemon = channel
        self._queues: defaultdict[tuple[str | None, str], Queue] = defaultdict(Queue)

    @property
    def closed(self) -> bool:
        return self.channel.closed.is_set()

    def choosing(self, name: str, passphrase: str | None) -> "Session":
        """A session for a further home, which shares the connection and the queues."""
        if not re.fullmatch(r"[!-~]+", name):
            raise RefusedError("a home's name has only ASCII letters, digits and punctuation", pb.REASON_INVALID)
        other = copy.copy(self)
        other.channel = self._to_daemon.adding((("sheaf-home", name),))
        other._name = name
        other.passphrase = self.passphrase if passphrase is None else passphrase
        return other

    def note_passphrase(self, passphrase: str | None) -> None:
        self.passphrase = passphrase
        if self.home and self._name is None:
            self.home.passphrase = passphrase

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
        if self._name is not None:
            return
        try:
            self.channel.close()
        finally:
            if self.home:
                offload(self.home.close)

    def status(self, _: Metadata = ()) -> pb.GetStatusResponse:
        return _status(self.channel)

    def call(self, request: Message, response: type[Response]) -> Response:
        """Makes a call with one response. A request that can have an idempotency key always gets one."""
        if getattr(request, "idempotency_key", None) == "":
            request = copy.copy(request)
            request.MergeFrom(type(request)(idempotency_key=key_or_random(None)))
        return self.run(request, lambda order: self.channel.unary(request, response, order))

    def stream(self, request: Message, response: type[Response]) -> Generator[Response, None]:
        """Makes a call with a stream of responses. It is not repeated once a response has come."""

        def begin(_: Metadata) -> tuple[Stream[Response], Response | None]:
            stream = attempts.enter_context(closing(self.channel.stream(request, response)))
            return stream, stream.read()

        with ExitStack() as attempts:
            stream, item = self.run(request, begin)
            while item is not None:
                yield item
                try:
                    item = stream.read()
                except LostError as error:
                    raise self._explain(error, rules_for(request), in_doubt=not error.refused) from None

    def run(self, request: Message, attempt: Callable[[Metadata], T], *, patience: float | None = None) -> T:
        """Makes attempts until one is answered, as far as daemon.proto and the patience allow."""
        check_size(request)
        rules, patience = rules_for(request), self.patience if patience is None else patience
        queue = Queue() if rules.group is None else self._queues[self._name, rules.group]
        in_doubt, deadline, pause = False, math.inf, _FIRST_PAUSE
        with queue.place(upload=isinstance(request, pb.SendAttachmentRequest)) as order:
            # gRPC does not say whether a failed call was sent. Asking for the status first shows that a daemon was
            # already gone. A send in a burst is spared that, since it can be repeated anyway.
            probe = not (rules.harmless or (rules.repeatable and queue.is_busy()))
            while True:
                sent = False
                try:
                    self._prepare()
                    if probe:
                        _status(self._to_daemon)
                    sent = True
                    return attempt(order())
                except RefusedError as error:
                    if error.reason != pb.REASON_OUT_OF_ORDER:
                        raise
                    deadline, pause = math.inf, _FIRST_PAUSE
                except SheafError as error:
                    in_doubt |= sent and not (isinstance(error, LostError) and error.refused)
                    deadline = min(deadline, time.monotonic() + patience)
                    safe = isinstance(error, LostError) and (rules.repeatable or not in_doubt)
                    if not safe or self.closed or time.monotonic() >= deadline:
                        raise self._explain(error, rules, in_doubt=in_doubt) from None
                    sleep(pause * random.uniform(0.5, 1))
                    pause = min(2 * pause, _LONGEST_PAUSE)

    def _explain(self, error: SheafError, rules: Rules, *, in_doubt: bool) -> SheafError:
        if in_doubt and not rules.harmless:
            return OutcomeUnknownError(f"the call may or may not have taken effect: {error}", rules.key)
        if self.closed:
            return ClosedError("the client is closed")
        return UnavailableError(f"the daemon does not answer: {error}") if isinstance(error, LostError) else error

    def _prepare(self) -> None:
        if self.closed:
            raise ClosedError("the client is closed")
        if self.home:
            if self.home.has_died():
                offload(self.home.revive)
            self.home.socket.check_owner()

    def _has_lasting_daemon(self, home: Home) -> bool:
        home.socket.check_owner()
        try:
            return offload(home.is_served) and not (self.status()).temporary
        except LostError:
            return False


def _status(channel: Channel) -> pb.GetStatusResponse:
    """Makes one attempt, which does not wait for ever for a daemon that hangs."""
    return channel.unary(pb.GetStatusRequest(), pb.GetStatusResponse, limit=_ANSWER_SECONDS)
