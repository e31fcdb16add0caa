"""A bot that repeats what it hears: python echo.py HOME NAME INVITE"""

import sys

import sheaf

home, name, invite = sys.argv[1:]
with sheaf.open(home, name, invite) as client:
    events = client.read_events(reader="echo")  # The home remembers how far this reader has come.
    print(f"{name} is listening", flush=True)
    for event in events:
        message = event.message  # Empty for other kinds of event.
        if message.text and not message.own and not message.reply_to:
            try:
                # After a crash the last event comes again, and the key keeps it to one answer.
                client.send_message(message.group, message.text, reply_to=message.id, idempotency_key=message.id)
            except sheaf.RefusedError as error:
                print(f"cannot answer: {error!r}", file=sys.stderr)
