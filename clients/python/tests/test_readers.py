"""Readers whose cursors the home keeps."""

from collections.abc import Callable

import pytest
from world import World, first, kill_daemon

import sheaf

Member = Callable[[str], sheaf.Client]


def test_an_event_is_handled_once_the_next_is_asked_for(member: Member, world: World) -> None:
    alice = member("alice")
    group = alice.create_group("Notes").group
    for text in ("one", "two", "three"):
        alice.send_message(group, text)

    def unhandled() -> str:
        return first(alice.read_events(reader="bot", follow=False), "message").text

    with alice.read_events(reader="bot") as events:
        assert first(events, "message").text == "one"
        assert unhandled() == "one"
        # The cursor moves although the daemon that gave the event is gone.
        kill_daemon(world.folder / "alice")
        assert first(events, "message").text == "two"
    assert unhandled() == "two"
    alice.advance_reader("bot", events.cursor)
    assert [it.message.text for it in alice.read_events(reader="bot", follow=False)] == ["three"]
    assert alice.list_readers() == [sheaf.Reader(name="bot", cursor=alice.get_status().cursor)]

    alice.forget_reader("bot")
    assert unhandled() == "one"
    with pytest.raises(sheaf.RefusedError):
        alice.read_events(reader="")
