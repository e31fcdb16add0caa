"""All that `_async` needs of asyncio and grpc.aio. `_io_sync` has the same names."""

import asyncio
import functools
import inspect
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Generator, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any, Generic, ParamSpec, TypeVar

import grpc
from google.protobuf.message import Message

from . import _io_sync
from ._order import Queue as Queue
from ._wire import OPTIONS, BaseChannel, LostError, Metadata, Response, method, translate

P = ParamSpec("P")
T = TypeVar("T")
Resource = TypeVar("Resource", bound=AbstractAsyncContextManager[Any])

Show = Callable[[str], object]
Confirm = Callable[[str], bool | Awaitable[bool]]

sleep = asyncio.sleep
offload = asyncio.to_thread


async def ask(callback: Show, text: str) -> object:
    """Calls the app, whose function may or may not be a coroutine."""
    answer = callback(text)
    return await answer if inspect.isawaitable(answer) else answer


class Opening(Generic[Resource]):
    """Await it, or use it in `async with`, which also closes what it opened."""

    def __init__(self, opening: Coroutine[Any, Any, Resource]) -> None:
        self._opening = opening

    def __await__(self) -> Generator[Any, None, Resource]:
        return self._opening.__await__()

    async def __aenter__(self) -> Resource:
        self._resource = await self._opening
        return self._resource

    async def __aexit__(self, *_: object) -> None:
        await self._resource.__aexit__(None, None, None)


def opener(function: Callable[P, Coroutine[Any, Any, Resource]]) -> Callable[P, Opening[Resource]]:
    """Spares callers `async with await`."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Opening[Resource]:
        return Opening(function(*args, **kwargs))

    return wrapper


class Stream(Generic[Response]):
    """The responses to one call. A cancelled `read` loses nothing: the next one takes its place."""

    def __init__(self, call: "grpc.aio.UnaryStreamCall[Any, Response]") -> None:
        self._call = call
        self._reading: asyncio.Future[Any] | None = None

    async def read(self) -> Response | None:
        """The next response, or None at the end."""
        reading = self._reading = self._reading or _spawn(self._call.read())
        await asyncio.wait([reading])
        self._reading = None
        response = _result(reading)
        return response if isinstance(response, Message) else None  # type: ignore[return-value]

    def close(self) -> None:
        self._call.cancel()

    def __del__(self) -> None:
        if self._reading and not self._reading.done() and not self._reading.get_loop().is_closed():
            self._reading.get_loop().call_soon_threadsafe(self._call.cancel)


class Channel(BaseChannel):
    """Makes single attempts at calls. Closing it ends those under way with `LostError`."""

    def __init__(self, target: str, metadata: Metadata = ()) -> None:
        super().__init__(metadata)
        self._channel = grpc.aio.insecure_channel(target, OPTIONS)
        self._target = target
        self._calls: weakref.WeakSet[grpc.aio.Call] = weakref.WeakSet()
        self._uploads: set[_io_sync.Channel] = set()

    async def unary(
        self, request: Message, response: type[Response], order: Metadata = (), limit: float | None = None
    ) -> Response:
        start = self._open().unary_unary(*method(response))
        call = start(request, timeout=limit, metadata=self._metadata + order)
        self._calls.add(call)
        answer: asyncio.Future[Response] = _spawn(call)
        try:
            await asyncio.wait([answer])
        finally:
            call.cancel()
        return _result(answer)

    async def upload(self, requests: AsyncIterator[Message], response: type[Response], order: Metadata) -> Response:
        """Uses a blocking channel, since grpc.aio replaces a refusal that comes during a write with its own error."""
        self._open()
        channel = _io_sync.Channel(self._target, self._metadata)
        self._uploads.add(channel)
        loop = asyncio.get_running_loop()
        # On the loop's own threads, enough uploads would leave no thread to read their files.
        thread = ThreadPoolExecutor(1)
        try:
            return await loop.run_in_executor(thread, channel.upload, _pull(requests, loop), response, order)
        finally:
            self._uploads.discard(channel)
            channel.close()
            thread.shutdown(wait=False)

    def stream(self, request: Message, response: type[Response]) -> Stream[Response]:
        call = self._open().unary_stream(*method(response))(request, metadata=self._metadata)
        self._calls.add(call)
        return Stream(call)

    async def close(self) -> None:
        self.closed.set()
        for call in list(self._calls):
            call.cancel()
        for channel in self._uploads:
            channel.close()
        await self._channel.close(None)

    def _open(self) -> grpc.aio.Channel:
        if self.closed.is_set():
            raise LostError("the client is closed", refused=True)
        return self._channel


def _pull(items: AsyncIterator[T], loop: asyncio.AbstractEventLoop) -> Iterator[T]:
    """Lets another thread iterate over `items`. It ends early if the loop does."""

    async def step() -> T | None:
        return await anext(items, None)

    with suppress(CancelledError, RuntimeError):
        while (item := asyncio.run_coroutine_threadsafe(step(), loop).result()) is not None:
            yield item


def _spawn(step: Awaitable[T]) -> asyncio.Future[T]:
    """Runs a step on its own task, so that gRPC's CancelledError cannot be mistaken for the app cancelling."""
    task = asyncio.ensure_future(step)
    # Otherwise asyncio logs the failure of a step that nobody waits for any more.
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task


def _result(step: asyncio.Future[T]) -> T:
    if step.cancelled():
        raise LostError("the call was cancelled")
    try:
        return step.result()
    except grpc.RpcError as error:
        raise translate(error) from None
