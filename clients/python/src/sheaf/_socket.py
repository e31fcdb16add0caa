"""Reaching a Unix socket in a folder."""

import os
import tempfile
from pathlib import Path
from urllib.parse import quote

from ._errors import UnavailableError

_ADDRESS_BYTES = 100


class Socket:
    """A socket's path, and an address that leads to it however deep it lies."""

    def __init__(self, path: Path) -> None:
        self._path = self.address = path
        self._detour: tempfile.TemporaryDirectory[str] | None = None
        # gRPC takes a comma for the start of a second address.
        if len(bytes(path)) > _ADDRESS_BYTES or "," in str(path):
            # The link is not put in TMPDIR, which may be as deep as the folder.
            self._detour = tempfile.TemporaryDirectory(prefix="sheaf", dir="/tmp")
            link = Path(self._detour.name, "home")
            link.symlink_to(path.parent)
            self.address = link / path.name

    @property
    def target(self) -> str:
        return f"unix:{quote(bytes(self.address))}"

    def check_owner(self) -> None:
        """Calls carry secrets, and anybody can put a socket in a shared folder such as /tmp."""
        try:
            owner = self.address.stat().st_uid
        except OSError:
            return
        if os.geteuid() != 0 and owner not in (0, os.geteuid()):
            raise UnavailableError(f"{self._path} belongs to another user")

    def close(self) -> None:
        if self._detour:
            self._detour.cleanup()
