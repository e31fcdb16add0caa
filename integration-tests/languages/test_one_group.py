"""Rust, Python, TypeScript and Go in one group."""

from pathlib import Path

import sheaf
from world import World, until

TEXTS = [
    "Grüße, Привет, 你好, مرحبا, नमस्ते",
    "👩‍👩‍👧‍👦 🇳🇴 𝔘, and é beside e\u0301",
    "\ufeff one\r\ntwo\n\0\r\n",
]


def test_each_language_reads_and_answers_each_other(world: World, bots: dict[str, Path]) -> None:
    """A bot only answers, so the test asks each member's questions for it, from that member's own device.

    An answer with the same text shows that the question was read, and the answer written, by that language's client.
    """
    hosted = [name for name in bots if name != "rust"]
    for name in hosted:
        world.bot(name, bots[name])
    devices = {name: world.enter_context(sheaf.open(world.folder / name)) for name in hosted}
    expected = {}

    def ask(name: str, device: sheaf.Client) -> None:
        for text in TEXTS:
            question = device.send_message(group, text + name + text).id
            expected.update({(other, question): text + name + text for other in bots if other != name})

    def answers(device: sheaf.Client) -> list[tuple[tuple[str, str], str]]:
        return sorted(((it.sender, it.reply_to), it.text) for it in device.list_messages(group) if it.reply_to)

    # The Rust bot has no daemon to share, so its device is used before it starts and after it ends.
    with sheaf.open(world.folder / "rust", "rust", world.invite) as rust:
        group = rust.create_group("Babel", *hosted).group
        ask("rust", rust)
    rust_bot = world.bot("rust", bots["rust"])
    for name, device in devices.items():
        until(device.list_groups)
        ask(name, device)
    assert len(expected) == 4 * 3 * len(TEXTS)
    until(lambda: len(answers(devices["python"])) >= len(expected))

    rust_bot.kill()
    rust_bot.wait()
    devices["rust"] = world.enter_context(sheaf.open(world.folder / "rust"))
    for name, device in devices.items():
        device.sync()
        assert answers(device) == sorted(expected.items()), name
    assert len({device.resolve_group(group).authenticator for device in devices.values()}) == 1
