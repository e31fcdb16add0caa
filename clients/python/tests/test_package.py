"""The built package, its bot and its README."""

import importlib.metadata
import re
import subprocess
import sys
from pathlib import Path

from world import DEADLINE, World, code_blocks, daemon_of, require, until

import sheaf
from sheaf.daemon.v1 import daemon_pb2

PROJECT = Path(__file__).resolve().parents[1]
README = PROJECT / "README.md"


def test_the_wheel_is_what_is_tested_and_is_typed() -> None:
    installed = {file.locate() for file in importlib.metadata.files("sheaf-client")}
    assert {Path(sheaf.__file__), Path(sheaf.__file__).with_name("py.typed")} <= installed


def test_every_call_can_be_made_and_every_method_is_documented() -> None:
    calls = daemon_pb2.DESCRIPTOR.services_by_name["DaemonService"].methods
    documented = set(re.findall(r"`(\w+)`", README.read_text("utf-8")))
    for client, api in ((sheaf.Client, sheaf._sync.api.Api), (sheaf.aio.Client, sheaf._async.api.Api)):
        for call in calls:
            assert hasattr(client if call.client_streaming else api, re.sub(r"\B([A-Z])", r"_\1", call.name).lower())
        assert {name for name in dir(client) if not name.startswith("_")} <= documented | {"close"}


def test_the_readme_asks_the_bot_whose_daemon_ends_with_it(world: World) -> None:
    echo, ask = code_blocks(README, "python")
    assert echo == (PROJECT / "examples/echo.py").read_text("utf-8")
    bot = world.bot("echo", require(PROJECT / "build/echo"))
    command = [sys.executable, "-X", "dev", "-c", ask, world.folder / "alice", "alice", world.invite, "echo"]
    asked = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE)
    assert (asked.returncode, asked.stdout, asked.stderr) == (0, "'Anybody there?'\n", "")

    assert daemon_of(world.folder / "echo")
    bot.kill()
    until(lambda: daemon_of(world.folder / "echo") is None)
