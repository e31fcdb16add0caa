"""What a chat app does, from end to end."""

from collections.abc import Callable

import pytest
from world import first, until

import sheaf
from sheaf import GroupStatus, Reason

Member = Callable[[str], sheaf.Client]


def test_a_conversation(member: Member) -> None:
    alice, bob = member("alice"), member("bob")
    hers, his = alice.read_events(from_now=True), bob.read_events(from_now=True)
    group = alice.open_direct("bob").group
    question = alice.send_message(group, "Привет 👋\r\n你好").id
    heard = first(his, "message")
    assert (heard.id, heard.sender, heard.text, heard.own) == (question, "alice", "Привет 👋\r\n你好", False)
    request = bob.resolve_group("@alice")
    assert (request.id, request.status, request.unread) == (group, GroupStatus.GROUP_STATUS_REQUEST, 1)
    bob.accept_group(group)
    assert [it.status for it in bob.list_groups()] == [GroupStatus.GROUP_STATUS_ACTIVE]

    bob.set_typing(group)
    assert first(hers, "typing").name == "bob"
    bob.mark_read(group)
    assert first(hers, "read", by="bob").message == question
    assert bob.react(group, question, "👍") is None
    assert first(hers, "reacted").emoji == "👍"
    bob.react(group, question, "👍", remove=True)
    assert first(hers, "reacted").removed

    poll = sheaf.Custom(content_type="example.org/poll", data=b"\x00\xff")
    bob.send_message(group, custom=poll, reply_to=question)
    assert first(hers, "message", reply_to=question).custom == poll
    alice.edit_message(group, question, "Hello")
    assert first(his, "edited").message.text == "Hello"
    assert bob.get_message(group, question).edited
    alice.delete_message(group, question)
    assert first(his, "deleted").message == question

    [him], [her] = alice.list_contacts("bob"), bob.list_contacts("alice")
    assert him.safety_number == her.safety_number
    alice.trust_contact("bob", him.account)


def test_running_a_group(member: Member) -> None:
    alice, bob, carol = member("alice"), member("bob"), member("carol")
    his = bob.read_events(from_now=True)
    group = alice.create_group("Climbing", "bob").group
    alice.update_group(group, description="Saturdays", disappear_after=3_600)
    alice.set_policy(group, anyone_may_add=True)
    alice.name_heir(group, "bob")
    assert alice.get_group(group).group.heir == "bob"
    sent = alice.send_message(group, "look", mentions=["Bob"])
    alice.set_preferences(group, pinned=True)
    row = alice.list_conversations(limit=1).conversations[0]
    assert (row.group.pinned, list(row.last_message.mentions)) == (True, ["bob"])
    assert alice.get_timeline(group, around=sent.id, limit=1).rows[0].message.text == "look"
    first(his, "changed", anyone_may_add=True)
    bob.accept_group(group)
    assert [it.name for it in bob.add_members(group, "carol", "nobody").skipped] == ["nobody"]
    alice.set_admin(group, "bob")
    alice.rotate_keys(group)
    bob.sync()
    seen = bob.get_group(group)
    assert (seen.group.title, seen.group.description, seen.group.disappear_after) == ("Climbing", "Saturdays", 3_600)
    assert {it.name: it.admin for it in seen.members} == {"alice": True, "bob": True, "carol": False}
    until(lambda: alice.export_secret(group, "call") == bob.export_secret(group, "call"))
    assert alice.export_secret(group, "call").secret != alice.export_secret(group, "game").secret

    until(carol.list_groups)
    carol.decline_group(group)
    carol.set_blocked("bob")
    assert (carol.list_groups(), carol.list_blocked()) == ([], ["bob"])
    bob.remove_members(group, "alice")
    until(lambda: alice.resolve_group(group).status == GroupStatus.GROUP_STATUS_REMOVED)
    other = bob.create_group("Other").group
    bob.leave_group(other)
    assert bob.resolve_group(other).status == GroupStatus.GROUP_STATUS_LEFT


def test_history_and_stored_events(member: Member) -> None:
    alice = member("alice")
    group = alice.create_group("Notes").group
    ids = [alice.send_message(group, str(number), idempotency_key=f"key {number}").id for number in range(5)]
    assert alice.send_message(group, "0", idempotency_key="key 0").id == ids[0]
    history = list(alice.list_messages(group, page_size=2))
    assert [it.id for it in history] == ids[::-1]
    assert [it.text for it in alice.list_messages(group, before=history[2].position)] == ["1", "0"]

    with alice.read_events(follow=False) as events:
        first(events, "message", text="2")
    assert list(events) == []
    rest = alice.read_events(after=events.cursor, group=group, follow=False)
    assert [it.message.text for it in rest if it.HasField("message")] == ["3", "4"]
    assert list(alice.read_events(after=rest.cursor, follow=False)) == []

    with alice.read_events() as everything, alice.read_events(from_now=True) as new:
        alice.send_message(group, "5")
        assert first(everything, "message").text == "0"
        assert first(new, "message").text == "5"


def test_refusals_have_reasons(member: Member) -> None:
    alice = member("alice")
    twins = {alice.create_group("Twin").group for _ in range(2)}
    with pytest.raises(sheaf.RefusedError, match="Twin") as ambiguous:
        alice.resolve_group("Twin")
    assert ambiguous.value.reason == Reason.REASON_AMBIGUOUS_GROUP
    assert {it.id for it in ambiguous.value.candidates} == twins

    group = twins.pop()
    for reason, call in [
        (Reason.REASON_UNKNOWN_ACCOUNT, lambda: alice.open_direct("nobody")),
        (Reason.REASON_UNKNOWN_GROUP, lambda: alice.get_group("0" * len(group))),
        (Reason.REASON_INVALID, lambda: alice.read_events(group="not an id")),
        (Reason.REASON_LIMIT, lambda: alice.send_message(group, "x" * (300 << 10))),
        (Reason.REASON_LIMIT, lambda: alice.send_message(group, "x" * (5 << 20))),
    ]:
        with pytest.raises(sheaf.RefusedError) as refused:
            call()
        assert refused.value.reason == reason, refused.value.message


def test_a_reused_key_names_what_it_was_first_used_for(member: Member) -> None:
    alice = member("alice")
    group = alice.create_group("Notes", idempotency_key="key").group
    assert alice.create_group("Notes", idempotency_key="key").group == group
    sent = alice.send_message(group, "yes", idempotency_key="key")
    with pytest.raises(sheaf.RefusedError) as refused:
        alice.send_message(group, "no", idempotency_key="key")
    error = refused.value
    assert (error.reason, error.group, error.message_id) == (sheaf.Reason.REASON_KEY_REUSED, group, sent.id)


def test_trust_can_be_withdrawn(member: Member) -> None:
    alice, bob = member("alice"), member("bob")
    alice.open_direct("bob")
    alice.distrust_contact("bob", bob.get_status().profile.account)
    assert [it.trusted for it in alice.list_contacts("bob")] == [False]
