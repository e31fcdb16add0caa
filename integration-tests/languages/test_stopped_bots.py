"""Each sample bot answers every message once, however it is stopped."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
import sheaf
from world import REPOSITORY, World, daemon_of, until

HOSTED = ["python", "asyncio", "typescript", "go"]


class Chat:
    """Alice's direct conversation with a bot that has answered once, and has been stopped since."""

    def __init__(self, world: World, bots: dict[str, Path], language: str) -> None:
        script = REPOSITORY / "clients/python/examples/echo_asyncio.py"
        self._command = [sys.executable, script] if language == "asyncio" else [bots[language]]
        self._world = world
        self._questions: list[tuple[str, str]] = []
        self.home = world.folder / "bot"
        bot = self.start_bot()
        self._alice = world.enter_context(sheaf.open(world.folder / "alice", "alice", world.invite))
        self.group = self._alice.open_direct("bot").group
        self.check_answers()
        kill(bot)
        until(lambda: daemon_of(self.home) is None)

    def start_bot(self) -> subprocess.Popen[str]:
        return self._world.bot("bot", *self._command)

    def ask(self, count: int) -> None:
        for _ in range(count):
            text = f"question {len(self._questions)}"
            self._questions.append((self._alice.send_message(self.group, text).id, text))

    def answers(self) -> list[tuple[str, str]]:
        return [(it.reply_to, it.text) for it in self._alice.list_messages(self.group) if not it.own][::-1]

    def check_answers(self) -> None:
        """The bot answers in order, so any answer too many comes before the one to a further question."""
        self.ask(1)
        until(lambda: self._questions[-1] in self.answers())
        assert self.answers() == self._questions


def kill(bot: subprocess.Popen[str]) -> None:
    bot.kill()
    bot.wait()


@pytest.mark.parametrize("language", ["rust", "kotlin", *HOSTED])
def test_a_bot_answers_what_it_was_sent_while_stopped(world: World, bots: dict[str, Path], language: str) -> None:
    chat = Chat(world, bots, language)
    chat.ask(20)
    bot = chat.start_bot()
    chat.check_answers()

    # The idempotency keys would hide a bot that started from the beginning each time.
    kill(bot)
    until(lambda: daemon_of(chat.home) is None)
    with sheaf.open(chat.home) as device:
        [reader] = device.list_readers()
        left = [it.message for it in device.read_events(after=reader.cursor, follow=False)]
        assert [it.text for it in left if it.text and not it.own] in ([], ["question 21"])


@pytest.mark.parametrize("language", ["rust", "kotlin", *HOSTED])
def test_a_bot_that_is_killed_amid_its_backlog_answers_once(world: World, bots: dict[str, Path], language: str) -> None:
    chat = Chat(world, bots, language)
    chat.ask(40)
    bot = chat.start_bot()
    until(lambda: len(chat.answers()) > 1)
    kill(bot)
    until(lambda: daemon_of(chat.home) is None)
    chat.start_bot()
    chat.check_answers()


@pytest.mark.parametrize("language", HOSTED)
def test_a_bot_that_is_killed_while_sending_gets_the_event_again(
    world: World, bots: dict[str, Path], language: str
) -> None:
    """This needs a daemon, through which the test sees what the bot is doing."""
    chat = Chat(world, bots, language)
    chat.ask(2)
    world.daemon("bot")
    device = world.enter_context(sheaf.open(chat.home, "bot", world.invite))
    device.sync()
    # The stopped relay keeps the bot in its send.
    world.relay.send_signal(signal.SIGSTOP)
    bot = chat.start_bot()
    until(lambda: any(it.own and it.text == "question 1" for it in device.list_messages(chat.group)))
    kill(bot)
    assert next(device.read_events(reader="echo", follow=False)).message.text == "question 1"
    world.relay.send_signal(signal.SIGCONT)
    chat.start_bot()
    chat.check_answers()
