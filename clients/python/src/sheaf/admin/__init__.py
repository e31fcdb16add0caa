"""A relay's admin API, for an app's back end. The types of admin.proto are `sheaf.admin.pb`.

The calls block, and fail with `grpc.RpcError`. None is repeated.
"""

import collections
import ipaddress
import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from urllib.parse import urlsplit

import grpc

from .._files import expand_home
from .._socket import Socket
from .._wire import OPTIONS, Metadata, bearer
from .v1 import admin_pb2 as pb
from .v1.admin_pb2_grpc import AdminServiceStub

__all__ = ["Admin", "connect", "open", "pb"]

_SOCKET = "operator.sock"
_PINNED_NAME = "relay.sheaf.invalid"
# The relay gives up on a call after 60 seconds.
_CALL_SECONDS = 70.0


class Admin(ExitStack):
    """Has the calls of `AdminService` as `api`, such as `api.IssueInvite`. Get it from `open` or `connect`."""

    def __init__(self, channel: grpc.Channel, metadata: Metadata = ()) -> None:
        super().__init__()
        self.callback(channel.close)
        self.api = AdminServiceStub(grpc.intercept_channel(channel, _Defaults(metadata)))


def open(folder: str | os.PathLike[str]) -> Admin:
    """Calls the relay that runs in this folder. That needs no token, but the folder's owner or root."""
    socket = Socket(expand_home(folder).absolute() / _SOCKET)
    socket.check_owner()
    admin = Admin(grpc.insecure_channel(socket.target, OPTIONS))
    admin.callback(socket.close)
    return admin


def connect(
    address: str, token: str, *, authority: str | os.PathLike[str] | None = None, tls: bool | None = None
) -> Admin:
    """Calls the relay whose `admin.listen` is at HOST:PORT.

    `authority` is a file with what `sheaf-relay authority` prints; without it, the system must vouch for HOST.
    By default only a loopback address without `authority` is called without `tls`.
    """
    address, metadata = address.strip(), bearer(token)
    if tls is None:
        tls = authority is not None or not _is_loopback(address)
    if not tls:
        if authority is not None:
            raise ValueError("an authority needs TLS")
        return Admin(grpc.insecure_channel(f"dns:///{address}", OPTIONS), metadata)
    # With TLS, this option is the name that the certificate must have.
    options = {**dict(OPTIONS), "grpc.default_authority": address if authority is None else _PINNED_NAME}
    roots = None if authority is None else expand_home(authority).read_bytes()
    if roots is not None and b"BEGIN CERTIFICATE" not in roots:
        raise ValueError(f"{authority} is no certificate in PEM; `sheaf-relay authority` prints one")
    credentials = grpc.ssl_channel_credentials(roots)
    return Admin(grpc.secure_channel(f"dns:///{address}", credentials, list(options.items())), metadata)


def _is_loopback(address: str) -> bool:
    try:
        host = urlsplit(f"//{address}").hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class _Details(collections.namedtuple("_Details", "method timeout metadata"), grpc.ClientCallDetails):
    pass


class _Defaults(grpc.UnaryUnaryClientInterceptor):
    """Gives each call the token and a deadline."""

    def __init__(self, metadata: Metadata) -> None:
        self._metadata = metadata

    def intercept_unary_unary(
        self, continuation: Callable[..., Any], client_call_details: grpc.ClientCallDetails, request: object
    ) -> Any:  # noqa: ANN401 - gRPC has no public type for what a call gives.
        given = client_call_details
        timeout = _CALL_SECONDS if given.timeout is None else given.timeout
        return continuation(_Details(given.method, timeout, (*(given.metadata or ()), *self._metadata)), request)
