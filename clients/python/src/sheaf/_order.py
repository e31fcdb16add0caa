"""Numbers the calls that change one group, so that the daemon can store them in that order."""

import asyncio
import itertools
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from ._wire import Metadata

# A call waits here while this many before it are unanswered. A connection carries 256 at once.
_CALLS = 128
# The same for an upload, since each one takes a thread and a connection.
_UPLOADS = 4


class Queue:
    """The unanswered calls that change one group, oldest first."""

    def __init__(self) -> None:
        self._name = secrets.token_hex(16)
        self._numbers = itertools.count(1)
        self._open: list[tuple[int, asyncio.Event]] = []

    def is_busy(self) -> bool:
        """Whether several calls are under way."""
        return len(self._open) > 1

    @asynccontextmanager
    async def place(self, *, upload: bool) -> AsyncIterator[Callable[[], Metadata]]:
        """Takes the last place before it first waits. It gives a function for the metadata of each attempt."""
        window = _UPLOADS if upload else _CALLS
        call = (next(self._numbers), asyncio.Event())
        self._open.append(call)

        def metadata() -> Metadata:
            index = self._open.index(call)
            return (("sheaf-order", f"{self._name} {call[0]} {self._open[index - 1][0] if index else 0}"),)

        try:
            if len(self._open) > window:
                await self._open[-window - 1][1].wait()
            yield metadata
        finally:
            self._open.remove(call)
            call[1].set()
