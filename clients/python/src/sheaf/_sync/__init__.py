# Written by `make generate` from ../_async/__init__.py. Do not edit.
"""The client. It is written once, for asyncio, and the blocking one is derived from that."""
