"""The bot of echo.py for asyncio: python echo_asyncio.py HOME NAME INVITE"""

import asyncio
import sys

import sheaf.aio


async def echo(home: str, name: str, invite: str) -> None:
    async with sheaf.aio.open(home, name, invite) as client, client.read_events(reader="echo") as events:
        print(f"{name} is listening", flush=True)
        async for event in events:
            message = event.message
            if message.text and not message.own and not message.reply_to:
                try:
                    await client.send_message(
                        message.group, message.text, reply_to=message.id, idempotency_key=message.id
                    )
                except sheaf.RefusedError as error:
                    print(f"cannot answer: {error!r}", file=sys.stderr)


asyncio.run(echo(*sys.argv[1:]))
