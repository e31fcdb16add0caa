"""What the two kinds of gRPC channel have in common."""

import copy
import threading
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from ._errors import RefusedError, SheafError, UnavailableError
from .daemon.v1 import daemon_pb2 as pb

Response = TypeVar("Response", bound=Message)
Metadata = tuple[tuple[str, str], ...]
Kind = TypeVar("Kind", bound="BaseChannel")

OPTIONS = [
    # The default for a Unix socket is its escaped path, which is no valid authority.
    ("grpc.default_authority", "localhost"),
    # A proxy from the environment would see the token and every message.
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    # Without pings, a quiet stream would never notice that a remote daemon's host is gone.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.max_metadata_size", 64 << 10),
]

_REQUEST_BYTES = 4 << 20
_SERVICE = pb.DESCRIPTOR.services_by_name["DaemonService"]
_PATHS = {method.output_type.name: f"/{_SERVICE.full_name}/{method.name}" for method in _SERVICE.methods}
# A broken connection shows as any of these, depending on when it breaks.
_BROKEN = {
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.INTERNAL,
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.UNKNOWN,
}


class LostError(UnavailableError):
    """One attempt got no answer. It may have reached the daemon, unless that refused it because it is stopping."""

    def __init__(self, message: str, *, refused: bool = False) -> None:
        super().__init__(message)
        self.refused = refused


class BaseChannel:
    """A connection, and the metadata that each call on it gets."""

    def __init__(self, metadata: Metadata) -> None:
        self.closed = threading.Event()
        self._metadata = metadata

    def adding(self: Kind, metadata: Metadata) -> Kind:
        """The same connection, for calls with further metadata."""
        other = copy.copy(self)
        other._metadata += metadata
        return other


def bearer(token: str) -> Metadata:
    token = token.strip()
    if not (token.isascii() and token.isprintable()):
        raise ValueError("a token has only printable ASCII characters")
    return (("authorization", f"Bearer {token}"),)


def method(response: type[Message]) -> tuple[str, Any, Any]:
    """The path, serialiser and parser of the one RPC that gives this response."""
    return _PATHS[response.__name__], lambda request: request.SerializeToString(), response.FromString


def check_size(request: Message) -> None:
    """Refuses here what the daemon's transport would drop without giving a reason."""
    if (size := request.ByteSize()) > _REQUEST_BYTES:
        raise RefusedError(f"the request has {size} bytes, and the limit is {_REQUEST_BYTES}", pb.REASON_LIMIT)


def translate(error: Any) -> SheafError:  # noqa: ANN401 - gRPC's two kinds of error share their methods but no type.
    """The error for a call that gRPC reports as failed."""
    message: str = error.details() or error.code().name
    trailers = dict(tuple(error.trailing_metadata() or ()))
    refusal = pb.Refusal.FromString(trailers.get("sheaf-refusal-bin", b""))
    if refusal.reason == pb.REASON_STOPPING:
        return LostError(message, refused=True)
    if refusal.reason:
        return RefusedError(
            message, refusal.reason, refusal.candidates, refusal.group or None, refusal.message_id or None
        )
    if error.code() in _BROKEN:
        return LostError(message)
    return SheafError(f"the daemon's API failed with {error.code().name}: {message}")
