"""Rust, Python, TypeScript, Go and Kotlin in one group."""

from pathlib import Path

import sheaf
from world import World, until

# These bots hold their devices in their own processes.
EMBEDDED = ["rust", "kotlin"]
TEXTS = [
    "Grüße, Привет, 你好, مرحبا, नमस्ते",
    "👩‍👩‍👧‍👦 🇳🇴 𝔘, and é beside e\u0301",
    "\ufeff one\r\ntwo\n\0\r\n",
]


def test_each_language_reads_and_answers_each_other(world: World, bots: dict[str, Path]) -> None:
    """A bot only answers, so the test asks each member's questions for it, from that member's own device.

    An answer with the same text shows that the question was read, and the answer written, by that language's client.
    """
    hosted = [name for name in bots if name not in EMBEDDED]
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

    # The other bots have no daemon to share, so their devices are used before they start and after they end.
    with (
        sheaf.open(world.folder / "rust", "rust", world.invite) as rust,
        sheaf.open(world.folder / "kotlin", "kotlin", world.invite) as kotlin,
    ):
        group = rust.create_group("Babel", "kotlin", *hosted).group
        ask("rust", rust)
        until(kotlin.list_groups)
        ask("kotlin", kotlin)
    embedded = {name: world.bot(name, bots[name]) for name in EMBEDDED}
    for name, device in devices.items():
        until(device.list_groups)
        ask(name, device)
    assert len(expected) == 5 * 4 * len(TEXTS)
    until(lambda: len(answers(devices["python"])) >= len(expected))

    for name, bot in embedded.items():
        bot.kill()
        bot.wait()
        devices[name] = world.enter_context(sheaf.open(world.folder / name))
    for name, device in devices.items():
        device.sync()
        assert answers(device) == sorted(expected.items()), name
    assert len({device.resolve_group(group).authenticator for device in devices.values()}) == 1
