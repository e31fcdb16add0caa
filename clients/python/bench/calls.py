"""Makes the calls of `sheaf-load calls`, whose driver.rs says what it reads and prints."""

import sys
import time
from collections.abc import Callable
from itertools import islice

import sheaf

PAGE = 50
FILE = bytes(1 << 20)
LABEL = "bench"


def calls(client: sheaf.Client) -> dict[str, Callable[..., object]]:
    return {
        "get-status": lambda: client.get_status().cursor,
        "sync": client.sync,
        "list-groups": client.list_groups,
        "resolve-group": lambda title: client.resolve_group(title).id,
        "get-group": client.get_group,
        "list-messages": lambda group: len(list(islice(client.list_messages(group), PAGE))),
        "send-message": lambda group, text: client.send_message(group, text).id,
        "edit-message": client.edit_message,
        "get-message": lambda group, message: client.get_message(group, message).text,
        "react": client.react,
        "mark-read": client.mark_read,
        "set-typing": client.set_typing,
        "delete-message": client.delete_message,
        "send-attachment": lambda group: client.send_attachment(group, FILE, name=LABEL).id,
        "read-attachment": lambda group, message: sum(map(len, client.read_attachment(group, message))),
        "update-group": lambda group, text: client.update_group(group, description=text),
        "add-members": client.add_members,
        "set-admin": client.set_admin,
        "remove-members": client.remove_members,
        "set-policy": lambda group, anyone: client.set_policy(group, anyone_may_add=anyone == "true"),
        "rotate-keys": client.rotate_keys,
        "export-secret": lambda group: client.export_secret(group, LABEL),
        "create-group": lambda title, name: client.create_group(title, name).group,
        "leave-group": client.leave_group,
        "open-direct": client.open_direct,
        "accept-group": client.accept_group,
        "decline-group": client.decline_group,
        "read-events": lambda after: list(client.read_events(reader=LABEL, after=int(after), follow=False)),
        "advance-reader": lambda cursor: client.advance_reader(LABEL, int(cursor)),
        "list-readers": client.list_readers,
        "forget-reader": lambda: client.forget_reader(LABEL),
        "list-contacts": lambda name: client.list_contacts(name)[0].account,
        "distrust-contact": client.distrust_contact,
        "trust-contact": client.trust_contact,
        "set-blocked": lambda name, blocked: client.set_blocked(name, blocked == "true"),
        "list-blocked": client.list_blocked,
        "list-devices": client.list_devices,
        "set-push-token": lambda: client.set_push_token(None),
        "get-recovery-phrase": lambda: [client.get_recovery_phrase()],
    }


def answer(start: int, result: object = None) -> None:
    micros = (time.perf_counter_ns() - start) // 1000
    print(micros, result if isinstance(result, str | int) else "", sep="\t", flush=True)


def main() -> None:
    start = time.perf_counter_ns()
    with sheaf.open(sys.argv[1]) as client:
        answer(start)
        table = calls(client)
        for line in sys.stdin:
            call, *words = line.rstrip("\n").split("\t")
            answer(time.perf_counter_ns(), table[call](*words))


main()
