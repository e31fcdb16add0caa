"""Many homes in one daemon."""

import asyncio
from pathlib import Path
from typing import Any

import pytest
from world import World, daemon_of, first, kill_daemon

import sheaf


def test_further_homes_share_a_daemon_and_outlive_it(api: Any, world: World) -> None:  # noqa: ANN401
    with api.open(world.folder / "own", homes=world.folder / "homes") as own:
        alice, bob = own.home("alice"), own.home("bob", passphrase="bob's own")
        alice.init("alice", world.invite)
        bob.init("bob", world.invite)
        group = alice.open_direct("bob").group
        sent = alice.send_attachment(group, b"a route")
        assert first(bob.read_events(), "message").id == sent.id
        assert b"".join(bob.read_attachment(group, sent.id)) == b"a route"
        assert not own.get_status().HasField("profile")

        alice.close()
        # That must not become the passphrase of the next daemon.
        bob.set_passphrase("another")
        kill_daemon(world.folder / "own")
        assert alice.get_status().profile.name == "alice"
        with pytest.raises(sheaf.RefusedError) as locked:
            bob.list_groups()
        assert locked.value.reason == sheaf.Reason.REASON_PASSPHRASE
        assert bob.init("bob", world.invite).name == "bob"

        for name in ("", "../own", "zoë", "a\nb"):
            with pytest.raises(sheaf.RefusedError) as refused:
                own.home(name).init("mallory", world.invite)
            assert refused.value.reason == sheaf.Reason.REASON_INVALID
    assert daemon_of(world.folder / "own") is None
    with pytest.raises(sheaf.ClosedError):
        alice.get_status()


def test_each_home_keeps_its_own_order_in_one_group(world: World) -> None:
    async def run(folder: Path) -> list[str]:
        async with sheaf.aio.open(folder / "own", homes=folder / "homes") as own:
            for name in ("a", "b"):
                await own.home(name).init(name, world.invite)
            group = (await own.home("a").open_direct("b")).group
            await own.home("b").sync()
            await asyncio.gather(
                *(own.home(name).send_message(group, f"{name}{n}") for n in range(10) for name in "ab")
            )
            await own.home("a").sync()
            return [it.text async for it in own.home("a").list_messages(group)][::-1]

    texts = asyncio.run(run(world.folder))
    for name in "ab":
        assert [it for it in texts if it[0] == name] == [f"{name}{n}" for n in range(10)]
