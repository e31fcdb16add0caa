"""The event stream, which outlives the connections that carry it."""

import math

from .._errors import ClosedError
from .._io_async import Stream
from .._wire import LostError, Metadata
from ..daemon.v1 import daemon_pb2 as pb
from .session import Session


class Events:
    """An iterator over events that misses and repeats no stored one, also when the daemon restarts.

    If it follows, it tells of a lost daemon with a `connection` event that is not online, and waits for the daemon
    without limit. It ends when it or its client is closed, which another thread or task may do.
    """

    def __init__(self, session: Session, request: pb.ReadEventsRequest) -> None:
        self._session = session
        self._request = request
        self._stream: Stream[pb.ReadEventsResponse] | None = None
        self._first: pb.Event | None = None
        self._closed = False
        # For a reader: the cursor of the last event given, and the last one that the home has been told.
        self._given = self._handled = 0

    @property
    def cursor(self) -> int:
        """Pass it as `after` to carry on behind the last event given."""
        return self._request.after

    def close(self) -> None:
        """Ends the iteration."""
        self._closed = True
        if stream := self._stream:
            stream.close()

    async def __aenter__(self) -> "Events":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __aiter__(self) -> "Events":
        return self

    async def __anext__(self) -> pb.Event:
        try:
            event = None if self._is_over() else await self._next()
        except ClosedError:
            event = None
        if event is None or self._is_over():
            self.close()
            raise StopAsyncIteration
        self._request.after = self._given = event.cursor
        return event

    async def _start(self) -> None:
        """Waits for the first event, which for a followed stream says where "now" is."""
        self._first = await self._session.run(self._request, self._read)
        if self._first is None:
            self.close()
        elif self._request.follow:
            self._request.after, self._request.from_now = self._first.cursor, False

    def _is_over(self) -> bool:
        return self._closed or self._session.closed

    async def _next(self) -> pb.Event | None:
        if self._first is not None:
            first, self._first = self._first, None
            return first
        if self._request.follow and self._stream:
            try:
                return await self._read()
            except LostError as error:
                offline = pb.Event.Connection(online=False, reason=f"the daemon is out of reach: {error}")
                return pb.Event(cursor=self.cursor, connection=offline)
        return await self._session.run(self._request, self._read, patience=math.inf if self._request.follow else None)

    async def _read(self, _: Metadata = ()) -> pb.Event | None:
        try:
            await self._advance()
            self._stream = self._stream or self._session.channel.stream(self._request, pb.ReadEventsResponse)
            if self._closed:
                return None
            response = await self._stream.read()
            if response is None and self._request.follow:
                raise LostError("the daemon ended the stream")
        except Exception:
            if self._stream:
                self._stream.close()
            self._stream = None
            raise
        return None if response is None else response.event

    async def _advance(self) -> None:
        """Asking for another event says that the last has been handled."""
        if self._request.HasField("reader") and self._handled != self._given:
            request = pb.AdvanceReaderRequest(name=self._request.reader, cursor=self._given)
            await self._session.channel.unary(request, pb.AdvanceReaderResponse)
            self._handled = self._given
