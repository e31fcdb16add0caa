# Written by `make generate` from ../_async/client.py. Do not edit.
"""The client, and the two ways to get one."""

import os

from .._home import Home
from .._io_sync import Channel, opener
from .._wire import bearer
from ..daemon.v1 import daemon_pb2 as pb
from .account import AccountCalls
from .attachments import AttachmentCalls
from .groups import GroupCalls
from .history import HistoryCalls
from .invites import InviteCalls
from .session import Session


class Client(AccountCalls, GroupCalls, InviteCalls, AttachmentCalls, HistoryCalls):
    """One device of one account. Get it from `open` or `connect`; threads or tasks may share it.

    Groups and messages are given by their ids. A method that returns `Queued | None` gives None if the relay has the
    request. Otherwise the daemon has stored it and will carry it out, so do not make it again.

    `api` has the calls of daemon.proto as they are, for those that have no method of their own.
    """

    def home(self, name: str, *, passphrase: str | None = None) -> "Client":
        """Gives a client for one of the daemon's further homes, which `init` or `join_link` makes.

        It shares this client's connection and lasts as long; closing it does nothing. `passphrase`, by default this
        client's, locks a new home, and lets `init` unlock one that the daemon could not.
        """
        return Client(self._session.choosing(name, passphrase))

    def close(self) -> None:
        """Ends all calls and streams, and stops the daemon if this client started it."""
        self._session.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@opener
def open(
    home: str | os.PathLike[str],
    name: str | None = None,
    invite: str | None = None,
    *,
    passphrase: str | None = None,
    homes: str | os.PathLike[str] | None = None,
    patience: float = 30,
) -> Client:
    """Attaches to the daemon that serves `home`, or else runs the sheafd on the PATH for as long as the client lasts.

    `name` and `invite` register the home, which is harmless if it has that name already. `passphrase`, by default
    SHEAF_PASSPHRASE, locks a new home and unlocks a locked one. A call waits `patience` seconds for a lost daemon.
    A daemon that is started here keeps further homes in the folder `homes`; see `Client.home`.
    """
    if (name is None) != (invite is None):
        raise ValueError("give both a name and an invite, or neither")
    folder = Home(home, passphrase, homes)
    session = Session(Channel(folder.socket.target), folder, patience)
    client = Client(session)
    try:
        session.attach_or_start(folder)
        if name is not None and invite is not None:
            client.init(name, invite)
    except BaseException:
        client.close()
        raise
    return client


@opener
def connect(address: str, token: str, *, patience: float = 30) -> Client:
    """Attaches to a daemon at HOST:PORT. The connection is not encrypted, so keep it on loopback or in a tunnel.

    It fails at once if nobody answers. Later calls wait `patience` seconds for a lost daemon.
    """
    session = Session(Channel(f"dns:///{address.strip()}", bearer(token)), None, patience)
    try:
        session.run(pb.GetStatusRequest(), session.status, patience=0)
    except BaseException:
        session.close()
        raise
    return Client(session)
