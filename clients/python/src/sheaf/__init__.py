"""Post-quantum group messaging through sheafd. This client blocks; `sheaf.aio` has the same for asyncio.

Names, titles and texts come from other people, also where an error quotes them: escape them before showing them.
"""

from . import aio
from ._errors import (
    ClosedError,
    NotInstalledError,
    OutcomeUnknownError,
    RefusedError,
    SheafError,
    StartError,
    UnavailableError,
)
from ._sync.client import Client, connect, open
from ._sync.events import Events
from .daemon.v1.daemon_pb2 import (
    Attachment,
    Contact,
    Custom,
    Device,
    Distrust,
    Event,
    Group,
    GroupStatus,
    Member,
    MemberDevice,
    Message,
    MessageState,
    Profile,
    Progress,
    Protection,
    Queued,
    Reaction,
    Reader,
    Reason,
    Skipped,
    SkipReason,
)

__all__ = [
    "Attachment",
    "Client",
    "ClosedError",
    "Contact",
    "Custom",
    "Device",
    "Distrust",
    "Event",
    "Events",
    "Group",
    "GroupStatus",
    "Member",
    "MemberDevice",
    "Message",
    "MessageState",
    "NotInstalledError",
    "OutcomeUnknownError",
    "Profile",
    "Progress",
    "Protection",
    "Queued",
    "Reaction",
    "Reader",
    "Reason",
    "RefusedError",
    "SheafError",
    "SkipReason",
    "Skipped",
    "StartError",
    "UnavailableError",
    "aio",
    "connect",
    "open",
]
