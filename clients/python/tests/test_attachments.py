"""Files in both directions."""

import random
from collections.abc import Callable
from pathlib import Path

import pytest
from world import World, first, kill_daemon

import sheaf
from sheaf._files import Download

Member = Callable[[str], sheaf.Client]

# More than one gRPC message may hold.
CONTENT = random.Random(0).randbytes(5_000_000)
HOSTILE = ["../../escape", "/etc/escape", "..\\escape", "..", ".profile", "a\x00b\x1b\n", "é" * 300 + ".txt"]


def test_a_file_arrives_whole_and_overwrites_nothing(member: Member, world: World) -> None:
    alice, bob = member("alice"), member("bob")
    events, group = bob.read_events(from_now=True), alice.open_direct("bob").group
    source, folder, steps = world.folder / "фото.png", world.folder / "saved", []
    source.write_bytes(CONTENT)
    alice.send_attachment(group, source, "Look", progress=steps.append)
    assert 0 < steps[0].done < steps[-1].done == steps[-1].total == len(CONTENT)

    message = first(events, "message", text="Look")
    assert message.attachment == sheaf.Attachment(name="фото.png", media_type="image/png", size=len(CONTENT))
    saved = [bob.save_attachment(group, message.id, folder) for _ in range(2)]
    assert [path.name for path in saved] == ["фото.png", "фото (1).png"]
    assert all(path.read_bytes() == CONTENT for path in saved)

    for name in ["../../escape", "..\\escape", ".profile"]:
        sent = alice.send_attachment(group, b"", name=name)
        first(events, "message", id=sent.id)
        saved.append(bob.save_attachment(group, sent.id, folder))
    assert sorted(folder.iterdir()) == sorted(saved)
    assert saved[-1].read_bytes() == b""


@pytest.mark.parametrize("name", HOSTILE, ids=range(len(HOSTILE)))
def test_a_name_that_no_daemon_has_cleaned_stays_in_the_folder(name: str, tmp_path: Path) -> None:
    path = Download(tmp_path / "a/b").keep(name)
    assert [it for it in tmp_path.rglob("*") if it.is_file()] == [tmp_path / "a/b" / path.name]
    assert path.name.isprintable()
    assert not path.name.startswith(".")


def test_saving_follows_no_link(tmp_path: Path) -> None:
    (tmp_path / "notes").symlink_to(tmp_path / "target")
    assert Download(tmp_path).keep("notes").name == "notes (1)"
    assert not (tmp_path / "target").exists()


def test_a_failure_sends_and_saves_nothing(member: Member, world: World) -> None:
    alice = member("alice")
    group = alice.create_group("Notes").group
    with pytest.raises(FileNotFoundError):
        alice.send_attachment(group, world.folder / "missing")
    with pytest.raises(OSError, match="not a regular file"):
        alice.send_attachment(group, world.folder)
    with pytest.raises(ZeroDivisionError):
        alice.send_attachment(group, CONTENT, progress=lambda _: 1 / 0)
    # The daemon refuses this while the client is still writing.
    with pytest.raises(sheaf.RefusedError) as refused:
        alice.send_attachment("0" * len(group), CONTENT * 4)
    assert refused.value.reason == sheaf.Reason.REASON_UNKNOWN_GROUP
    assert list(alice.list_messages(group)) == []

    text = alice.send_message(group, "no file").id
    with pytest.raises(sheaf.RefusedError):
        alice.save_attachment(group, text, world.folder / "saved")
    assert list((world.folder / "saved").iterdir()) == []


def test_transfers_outlast_the_daemon(member: Member, world: World) -> None:
    alice, steps = member("alice"), []
    group = alice.create_group("Notes").group
    # More than the connection buffers, so that each transfer is really cut.
    content = CONTENT * 3

    def kill_once(step: sheaf.Progress) -> None:
        steps.append(step.done)
        if len(steps) == 2:
            kill_daemon(world.folder / "alice")

    sent = alice.send_attachment(group, content, progress=kill_once)
    assert steps.count(steps[0]) == 2
    assert [it.id for it in alice.list_messages(group)] == [sent.id]

    chunks = alice.read_attachment(group, sent.id)
    start = next(chunks)
    kill_daemon(world.folder / "alice")
    assert start + b"".join(chunks) == content


@pytest.mark.parametrize("second", ["site (1).tar.gz", "dump (1).sql.zst.age", "my.notes (1).txt", "log.1 (1).gz"])
def test_a_number_goes_before_the_whole_extension(tmp_path: Path, second: str) -> None:
    saved = [Download(tmp_path).keep(second.replace(" (1)", "")) for _ in range(2)]
    assert saved[1].name == second
