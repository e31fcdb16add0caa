"""What only the client for asyncio has: calls that do not wait, cancelling, and callbacks that are coroutines."""

import asyncio
import signal
from typing import Any

import pytest
from world import DEADLINE, World, kill_daemon

import sheaf.aio
from sheaf.daemon.v1 import daemon_pb2 as pb


async def following(events: sheaf.aio.Events, kind: str) -> Any:  # noqa: ANN401
    """Reads on to the next event of this kind, and gives its details."""
    while not (event := await anext(events)).HasField(kind):
        pass
    return getattr(event, kind)


async def texts(client: sheaf.aio.Client, group: str) -> list[str]:
    """What the relay has given the client, oldest first."""
    await client.sync()
    return [message.text async for message in client.list_messages(group)][::-1]


def test_gathered_calls_arrive_in_order(world: World, loop: asyncio.AbstractEventLoop) -> None:
    async def scenario() -> None:
        async with (
            sheaf.aio.open(world.folder / "alice", "alice", world.invite) as alice,
            sheaf.aio.open(world.folder / "bob", "bob", world.invite) as bob,
        ):
            group = (await alice.open_direct("bob")).group
            first = await alice.api.send_message(pb.SendMessageRequest(group=group, text="first"))
            # This is more than a connection carries at once.
            sent = [str(number) for number in range(300)]
            outcomes = await asyncio.gather(
                alice.send_message(group, ""),
                alice.send_attachment(group, bytes(3 << 20), "file"),
                alice.edit_message(group, first.id, "wrong"),
                alice.edit_message(group, first.id, "right"),
                *(alice.send_message(group, text) for text in sent),
                return_exceptions=True,
            )
            assert outcomes[0].reason == sheaf.Reason.REASON_INVALID
            assert await texts(bob, group) == ["right", "file", *sent]

    asyncio.run_coroutine_threadsafe(scenario(), loop).result(DEADLINE)


def test_sends_are_announced_without_the_relay_and_stay_in_order_across_a_kill(
    world: World, loop: asyncio.AbstractEventLoop
) -> None:
    async def scenario() -> None:
        async with sheaf.aio.open(world.folder / "alice", "alice", world.invite) as alice:
            group = (await alice.create_group("Notes")).group
            sent = [str(number) for number in range(64)]
            events = await alice.read_events(from_now=True)
            world.relay.send_signal(signal.SIGSTOP)
            sending = [asyncio.create_task(alice.send_message(group, text)) for text in sent[:32]]
            for text in sent[:32]:
                assert (await alice.get_message(group, (await following(events, "queued")).message)).text == text
            assert not any(task.done() for task in sending)

            kill_daemon(world.folder / "alice")
            world.relay.send_signal(signal.SIGCONT)
            await asyncio.gather(*sending, *(alice.send_message(group, text) for text in sent[32:]))
            assert await texts(alice, group) == sent

    asyncio.run_coroutine_threadsafe(scenario(), loop).result(DEADLINE)


def test_a_cancelled_wait_for_an_event_loses_nothing(world: World, loop: asyncio.AbstractEventLoop) -> None:
    async def scenario() -> None:
        alice = await sheaf.aio.open(world.folder / "alice", "alice", world.invite)
        async with alice:
            group = (await alice.create_group("Notes")).group
            events = await alice.read_events(from_now=True)
            assert (await anext(events)).HasField("connection")
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(anext(events), 0.05)
            await asyncio.gather(*(alice.send_message(group, text) for text in "abc"))
            assert [(await following(events, "message")).text for _ in range(3)] == list("abc")
            waiting = asyncio.ensure_future(anext(events))
            await asyncio.sleep(0)
            waiting.cancel()
        with pytest.raises(asyncio.CancelledError):
            await waiting

    asyncio.run_coroutine_threadsafe(scenario(), loop).result(DEADLINE)


def test_linking_waits_for_coroutines(world: World, loop: asyncio.AbstractEventLoop) -> None:
    async def scenario() -> None:
        links, codes = asyncio.Queue(), asyncio.Queue()

        async def show(code: str) -> bool:
            await codes.put(code)
            return True

        async def compare(code: str) -> bool:
            return code == await codes.get()

        async with (
            sheaf.aio.open(world.folder / "phone", "alice", world.invite) as phone,
            sheaf.aio.open(world.folder / "laptop") as laptop,
        ):
            offer = asyncio.create_task(phone.offer_link(links.put, show))
            assert (await laptop.join_link(await links.get(), compare)).device == await offer

    asyncio.run_coroutine_threadsafe(scenario(), loop).result(DEADLINE)
