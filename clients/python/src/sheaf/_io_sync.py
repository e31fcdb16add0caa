"""The blocking twin of `_io_async`."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Generic, ParamSpec, TypeVar

import grpc
from google.protobuf.message import Message

from ._wire import OPTIONS, BaseChannel, LostError, Metadata, Response, method, translate

P = ParamSpec("P")
T = TypeVar("T")

Show = Callable[[str], object]
Confirm = Callable[[str], bool]

sleep = time.sleep


def offload(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    return work(*args, **kwargs)


def ask(callback: Show, text: str) -> object:
    return callback(text)


def opener(function: Callable[P, T]) -> Callable[P, T]:
    return function


class Queue:
    """Blocking calls need no numbers, since each has ended before its thread makes the next."""

    def is_busy(self) -> bool:
        return False

    def place(self, *, upload: bool) -> AbstractContextManager[Callable[[], Metadata]]:
        return nullcontext(tuple)


class Stream(Generic[Response]):
    def __init__(self, call: "grpc._CallIterator[Response]") -> None:
        self._call = call

    def read(self) -> Response | None:
        try:
            return next(iter(self._call), None)
        except grpc.RpcError as error:
            raise translate(error) from None
        except BaseException:
            # After Ctrl-C the read is still pending, and would swallow a response.
            self.close()
            raise

    def close(self) -> None:
        self._call.cancel()


class Channel(BaseChannel):
    def __init__(self, target: str, metadata: Metadata = ()) -> None:
        super().__init__(metadata)
        self._channel = grpc.insecure_channel(target, OPTIONS)

    def unary(
        self, request: Message, response: type[Response], order: Metadata = (), limit: float | None = None
    ) -> Response:
        with self._translating():
            answer: Response = self._channel.unary_unary(*method(response))(request, limit, self._metadata + order)
            return answer

    def upload(self, requests: Iterator[Message], response: type[Response], order: Metadata) -> Response:
        with self._translating():
            answer: Response = self._channel.stream_unary(*method(response))(requests, None, self._metadata + order)
            return answer

    def stream(self, request: Message, response: type[Response]) -> Stream[Response]:
        with self._translating():
            return Stream(self._channel.unary_stream(*method(response))(request, None, self._metadata))

    def close(self) -> None:
        self.closed.set()
        self._channel.close()

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise translate(error) from None
        except ValueError:
            # That is how gRPC says that another thread has just closed the channel.
            if self.closed.is_set():
                raise LostError("the client is closed", refused=True) from None
            raise
