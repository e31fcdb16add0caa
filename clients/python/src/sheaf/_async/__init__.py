"""The client. It is written once, for asyncio, and the blocking one is derived from that."""
