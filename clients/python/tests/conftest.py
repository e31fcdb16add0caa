"""A test that takes `api` or `member` runs twice: with the blocking client, and with the one for asyncio."""

import asyncio
import inspect
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any

import pytest
from world import World

import sheaf


class Blocking:
    """Stands for a part of `sheaf.aio`, and runs whatever is asked of it on a loop in another thread."""

    def __init__(self, inner: object, loop: asyncio.AbstractEventLoop) -> None:
        self._inner = inner
        self._loop = loop

    def __getattr__(self, name: str) -> object:
        found = getattr(self._inner, name)
        return (lambda *args, **kwargs: self._run(lambda: found(*args, **kwargs))) if callable(found) else found

    def __enter__(self) -> "Blocking":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> "Blocking":
        return self

    def __next__(self) -> object:
        item = self._run(lambda: anext(self._inner, None))
        if item is None:
            raise StopIteration
        return item

    def _run(self, call: Callable[[], Awaitable[object] | object]) -> object:
        async def settle() -> object:
            result = call()
            return await result if inspect.isawaitable(result) else result

        result = asyncio.run_coroutine_threadsafe(settle(), self._loop).result()
        return Blocking(result, self._loop) if isinstance(result, sheaf.aio.Client | AsyncIterator) else result


@pytest.fixture(scope="session")
def loop() -> Iterator[asyncio.AbstractEventLoop]:
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    yield loop
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture(params=["blocking", "asyncio"])
def api(request: pytest.FixtureRequest, loop: asyncio.AbstractEventLoop) -> Any:  # noqa: ANN401
    return sheaf if request.param == "blocking" else Blocking(sheaf.aio, loop)


@pytest.fixture
def member(api: Blocking, world: World) -> Callable[[str], sheaf.Client]:
    """Registers a name, with a home and a daemon of its own."""
    return lambda name: world.enter_context(api.open(world.folder / name, name, world.invite))
