"""The client for asyncio. The data types and errors are those of `sheaf`."""

from ._async.client import Client, connect, open
from ._async.events import Events

__all__ = ["Client", "Events", "connect", "open"]
