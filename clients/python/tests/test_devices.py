"""Linking, recovering and revoking."""

import queue
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import pytest
from world import DEADLINE, World, until

import sheaf


def test_linking_needs_both_to_confirm(api: ModuleType, world: World, member: Callable[[str], sheaf.Client]) -> None:
    pool = world.enter_context(ThreadPoolExecutor())
    phone, laptop = member("alice"), world.enter_context(api.open(world.folder / "laptop"))
    group = phone.create_group("Notes").group
    phone.send_message(group, "from before")
    links, codes = queue.Queue(), []

    def agree(code: str) -> bool:
        codes.append(code)
        return True

    offer = pool.submit(phone.offer_link, links.put, lambda _: True)
    with pytest.raises(sheaf.RefusedError) as refused:
        laptop.join_link(links.get(timeout=DEADLINE), lambda _: "no")
    assert refused.value.reason == offer.exception(DEADLINE).reason == sheaf.Reason.REASON_LINK
    assert not laptop.get_status().HasField("profile")

    offer = pool.submit(phone.offer_link, links.put, agree)
    profile = laptop.join_link(links.get(timeout=DEADLINE), agree)
    assert (profile.name, profile.device) == ("alice", offer.result(DEADLINE))
    assert codes[0] == codes[1]
    until(laptop.list_groups)
    assert [it.text for it in laptop.list_messages(group)] == ["from before"]


def test_recovering_and_revoking(api: ModuleType, world: World, member: Callable[[str], sheaf.Client]) -> None:
    lost, new = member("alice"), world.enter_context(api.open(world.folder / "new"))
    old, phrase = lost.get_status().profile, lost.get_recovery_phrase()
    assert new.init("alice", world.invite, recovery_phrase=phrase).account == old.account
    assert len(new.list_devices()) == 2
    new.forget_recovery_phrase()
    assert new.get_recovery_phrase() is None
    new.revoke_device(old.device, recovery_phrase=phrase)
    assert [it.this_device for it in new.list_devices()] == [True]
    phrase = new.replace_account_key(recovery_phrase=phrase)
    assert new.get_recovery_phrase() == phrase
    new.set_push_token("fcm:1")
    new.delete_account("alice", recovery_phrase=phrase)
    with pytest.raises(sheaf.RefusedError, match="has been deleted"):
        new.set_push_token(None)
