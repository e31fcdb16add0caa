"""Real relays, daemons and bots on loopback: a pytest plugin, which integration-tests/languages uses too."""

import os
import re
import signal
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

import pytest

import sheaf

T = TypeVar("T")

REPOSITORY = Path(__file__).resolve().parents[3]
BINARIES = Path(os.environ.get("SHEAF_BIN", REPOSITORY / "target/debug")).absolute()
# The product's programs come first.
PATH = f"{BINARIES}{os.pathsep}{os.environ['PATH']}"
DEADLINE = 90
# Every program that a test starts inherits it.
os.environ["SHEAF_KEYRING"] = "off"


def require(program: Path) -> Path:
    """Skips the test if the program has not been built, or fails it in CI."""
    if not program.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} has not been built")
    return program


def until(condition: Callable[[], T]) -> T:
    """Waits for a true value."""
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def first(events: Iterable[sheaf.Event], kind: str, **fields: object) -> Any:  # noqa: ANN401
    """Reads on to the next event of this kind with these fields, and gives its details."""
    for event in events:
        details = getattr(event, kind)
        if event.HasField(kind) and all(getattr(details, name) == value for name, value in fields.items()):
            return details
    raise AssertionError(f"the events ended without {kind} {fields}")


def code_blocks(page: Path, language: str) -> list[str]:
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def daemon_of(home: Path) -> int | None:
    """The process that listens in a home."""
    with socket.socket(socket.AF_UNIX) as probe:
        if probe.connect_ex(str(home / "sheafd.sock")):
            return None
        return struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def kill_daemon(home: Path, how: signal.Signals = signal.SIGKILL) -> None:
    process = until(lambda: daemon_of(home))
    os.kill(process, how)
    until(lambda: daemon_of(home) != process)


class World(ExitStack):
    """A folder with a relay in it. Leaving it ends every process that it has started."""

    def __init__(self, folder: Path, **settings: str) -> None:
        super().__init__()
        self.folder = folder
        require(BINARIES / "sheafd")
        relay, data = require(BINARIES / "sheaf-relay"), ["--data", folder / "relay"]
        self.relay = self.start(relay, "serve", "--listen", "127.0.0.1:0", *data, says="listening on ", **settings)
        self.invite = subprocess.check_output([relay, "invite", "--uses", "100", *data], text=True).strip()

    def start(self, *command: object, says: str, **environment: str) -> subprocess.Popen[str]:
        """Runs a program, and waits for its first line."""
        process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            env={**os.environ, "PATH": PATH, **environment},
        )
        self.enter_context(process)
        self.callback(process.kill)
        line = process.stdout.readline()
        if not line.startswith(says):
            self.close()
            pytest.fail(f"{command[0]} said {line!r}")
        return process

    def daemon(self, name: str, *options: str, **environment: str) -> subprocess.Popen[str]:
        return self.start("sheafd", "--home", self.folder / name, *options, says="listening on ", **environment)

    def bot(self, name: str, *command: object) -> subprocess.Popen[str]:
        return self.start(*command, self.folder / name, name, self.invite, says=f"{name} is listening\n")


@pytest.fixture
def world(monkeypatch: pytest.MonkeyPatch) -> Iterator[World]:
    monkeypatch.setenv("PATH", PATH)
    # pytest's own folders are too deep for a socket address.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, World(Path(folder)) as world:
        yield world
