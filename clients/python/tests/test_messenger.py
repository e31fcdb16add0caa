"""What a messenger needs beside messages: people, invite links, search, reports and archives."""

import base64
import json
from collections.abc import Callable

import pytest
from world import World, first, until

import sheaf
import sheaf.admin

Member = Callable[[str], sheaf.Client]
GIF = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAkQBADs=")


def test_a_joiner_by_link_gets_profiles_and_state(member: Member, world: World) -> None:
    alice, bob = member("alice"), member("bob")
    avatar = alice.update_profile(display_name="Alice Adams", avatar=GIF).avatar
    alice.name_device("desk")
    alice.set_account_state({"theme": b"dark"})
    assert (alice.list_devices()[0].name, alice.get_account_state()) == ("desk", {"theme": b"dark"})
    group = alice.create_group("Climbing").group
    alice.update_group(group, image=GIF, state={"grade": b"6a"}, shares_history=True)
    link = alice.create_invite_link(group, uses=2, expires_after=600, needs_approval=True).link
    assert [(it.id, it.uses_left) for it in alice.list_invite_links(group)] == [(link.id, 2)]

    assert bob.join_group(link.url).group == group
    assert until(lambda: alice.list_join_requests(group))[0].name == "bob"
    alice.answer_join_request(group, "bob", approve=True)
    first(bob.read_events(), "joined")
    until(lambda: (it := bob.get_group(group)).group.image and it.members[0].avatar == avatar)
    seen = bob.get_group(group)
    assert (seen.members[0].display_name, seen.group.state, seen.group.shares_history) == (
        "Alice Adams",
        {"grade": b"6a"},
        True,
    )
    assert bob.get_image(avatar).data == GIF
    alice.revoke_invite_link(group, link.url)
    assert alice.list_invite_links(group) == []

    rude = alice.send_message(group, "Rude words").id
    bob.sync()
    bob.report_message(group, rude, "unkind")
    with sheaf.admin.open(world.folder / "relay") as admin:
        (report,) = admin.api.ListReports(sheaf.admin.pb.ListReportsRequest()).reports
    assert (report.sender, report.text, report.reason) == ("alice", "Rude words", "unkind")


def test_the_history_is_searched_saved_restored_and_erased(member: Member, api: sheaf.Client, world: World) -> None:
    alice = member("alice")
    group, other = alice.create_group("Notes").group, alice.create_group("Other").group
    note = alice.send_attachment(group, bytes(600_000), "Grüße vom Gipfel").id
    copy = alice.forward_message(group, note, to=other).id
    assert [it.id for it in alice.search_messages("GIPFEL").messages] == [copy, note]
    assert [it.id for it in alice.search_messages("gipfel", group=group).messages] == [note]
    exported = alice.save_export(world.folder, group)
    assert "Grüße vom Gipfel" in str(json.loads(exported.read_bytes()))
    archive = alice.save_backup(world.folder, "long enough")
    assert archive.stat().st_size > 600_000 > len(b"".join(alice.back_up("long enough", without_files=True)))

    new = world.enter_context(api.open(world.folder / "new"))
    new.init("alice", world.invite, recovery_phrase=alice.get_recovery_phrase())
    with pytest.raises(sheaf.RefusedError):
        new.restore(archive, "wrong")
    with pytest.raises(FileNotFoundError):
        new.restore(world.folder / "none", "long enough")
    assert new.restore(archive, "long enough").messages == 2
    assert new.get_message(group, note).text == "Grüße vom Gipfel"

    alice.delete_for_me(group, note)
    assert [it.id for it in alice.search_messages("gipfel").messages] == [copy]
    alice.clear_history(other)
    assert not alice.search_messages("gipfel").messages
    alice.set_retention(3_600)
    assert alice.get_status().retention == 3_600
    with pytest.raises(sheaf.RefusedError) as refused:
        alice.forget_group(group)
    assert refused.value.reason == sheaf.Reason.REASON_INVALID
