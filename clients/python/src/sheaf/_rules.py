"""What daemon.proto says about a call: whether it may be repeated, and whether it keeps its order."""

import secrets
from typing import NamedTuple

from google.protobuf.descriptor_pb2 import MethodOptions
from google.protobuf.message import Message

from .daemon.v1 import daemon_pb2 as pb

_METHODS = {method.input_type.name: method for method in pb.DESCRIPTOR.services_by_name["DaemonService"].methods}


class Rules(NamedTuple):
    # Whether it may be made again although it may have taken effect.
    repeatable: bool
    # Whether the caller loses nothing by not knowing if it took effect.
    harmless: bool
    key: str | None
    # The group that it changes, if any.
    group: str | None


def rules_for(request: Message) -> Rules:
    method = _METHODS[request.DESCRIPTOR.name]
    level = method.GetOptions().idempotency_level
    fields = request.message if isinstance(request, pb.SendAttachmentRequest) else request
    key = getattr(fields, "idempotency_key", None) or None
    repeatable = level != MethodOptions.IDEMPOTENCY_UNKNOWN or key is not None
    harmless = level == MethodOptions.NO_SIDE_EFFECTS or (repeatable and method.server_streaming)
    return Rules(repeatable, harmless, key, None if harmless else getattr(fields, "group", None))


def key_or_random(key: str | None) -> str:
    """An idempotency key, without which a send could not be repeated."""
    return key or secrets.token_hex(16)
