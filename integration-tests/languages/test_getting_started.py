"""docs/getting-started.md does what it says."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from world import BINARIES, DEADLINE, PATH, REPOSITORY, World, code_blocks, require, until

PAGE = REPOSITORY / "docs/getting-started.md"
SOURCES = {
    "rust": "sdk/examples/echo.rs",
    "python": "clients/python/examples/echo.py",
    "ts": "clients/typescript/examples/echo.ts",
    "go": "clients/go/examples/echo/main.go",
}


@pytest.mark.parametrize("language", SOURCES)
def test_the_page_shows_the_bots_as_they_are(language: str) -> None:
    assert code_blocks(PAGE, language)[0] == (REPOSITORY / SOURCES[language]).read_text("utf-8")


def test_the_commands_lead_to_four_answers(world: World, bots: dict[str, Path]) -> None:
    # The first block builds, which has been done. The last runs the tour, as the next test does.
    _, relay, invite, start_bots, talk, _ = code_blocks(PAGE, "sh")
    require(BINARIES / "sheaf")
    # The page starts every bot but Kotlin's.
    names = bots.keys() - {"kotlin"}
    checkout, log = world.folder / "checkout", world.folder / "log"
    (checkout / "target").mkdir(parents=True)
    (checkout / "target/debug").symlink_to(BINARIES)
    (checkout / "clients").symlink_to(REPOSITORY / "clients")
    shell = subprocess.Popen(
        ["bash", "-eu"],
        cwd=checkout,
        env={**os.environ, "PATH": PATH, "TMPDIR": str(world.folder)},
        stdin=subprocess.PIPE,
        stdout=world.enter_context(log.open("w")),
        encoding="utf-8",
        start_new_session=True,
    )
    world.enter_context(shell)
    world.callback(os.killpg, shell.pid, signal.SIGKILL)

    def run(commands: str, *lines: str) -> None:
        print(commands, file=shell.stdin, flush=True)
        until(lambda: shell.poll() is not None or all(line in log.read_text("utf-8") for line in lines))
        assert shell.poll() is None, log.read_text("utf-8")

    assert "127.0.0.1:7443" in relay
    run(relay.replace("127.0.0.1:7443", "127.0.0.1:0"), "listening on ")
    run(invite + start_bots, *(f"{name} is listening" for name in names))
    run(talk, *(f" {name}: Hello, bots" for name in names))


def test_the_tour_prints_what_the_page_shows(world: World) -> None:
    tour = world.folder / "tour.py"
    tour.write_text("\n".join(code_blocks(PAGE, "python")[1:]), "utf-8")
    printed = subprocess.check_output(
        [sys.executable, "-X", "utf8", tour, world.folder, world.invite], encoding="utf-8", timeout=2 * DEADLINE
    )
    assert printed == "".join(code_blocks(PAGE, "text"))
