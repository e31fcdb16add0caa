# Written by `make generate` from ../_async/history.py. Do not edit.
"""The history as a whole: keeping it, taking it along and erasing it."""

import os
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from .._wire import Metadata
from ..daemon.v1 import daemon_pb2 as pb
from .calls import Calls, save
from .upload import File, OnProgress, Upload


class HistoryCalls(Calls):
    def back_up(self, passphrase: str, *, without_files: bool = False) -> Generator[bytes, None]:
        """Iterates over the bytes of an archive of the history, locked with `passphrase`."""
        return _data(self.api.back_up(pb.BackUpRequest(passphrase=passphrase, without_files=without_files)))

    def save_backup(
        self,
        folder: str | os.PathLike[str],
        passphrase: str,
        *,
        name: str = "sheaf.backup",
        without_files: bool = False,
    ) -> Path:
        """Saves that archive in `folder`, and gives its path. A name that is taken gets a number."""
        return save(self.back_up(passphrase, without_files=without_files), folder, name)

    def restore(self, file: File, passphrase: str, *, progress: OnProgress | None = None) -> pb.RestoreResponse:
        """Adds what an archive of the same account has to the history. `file` is a path, or the content itself."""
        first = pb.RestoreRequest(passphrase=passphrase)

        def attempt(order: Metadata) -> pb.RestoreResponse:
            upload = Upload.of(self._session, file, progress)
            return upload.send(first, None, pb.RestoreResponse, order)

        return self._session.run(first, attempt)

    def export(self, group: str = "") -> Generator[bytes, None]:
        """Iterates over the bytes of a JSON document with all conversations, or with one. It is not encrypted."""
        return _data(self.api.export(pb.ExportRequest(group=group)))

    def save_export(self, folder: str | os.PathLike[str], group: str = "", *, name: str = "sheaf.json") -> Path:
        """Saves that document in `folder`, and gives its path. A name that is taken gets a number."""
        return save(self.export(group), folder, name)

    def delete_for_me(self, group: str, *messages: str) -> None:
        """Erases messages on this account's devices. The other members keep them."""
        self.api.delete_for_me(pb.DeleteForMeRequest(group=group, messages=messages))

    def clear_history(self, group: str) -> None:
        """Does that to all of a conversation's messages so far, except those that are queued."""
        self.api.clear_history(pb.ClearHistoryRequest(group=group))

    def forget_group(self, group: str) -> None:
        """Erases a conversation that the account has left or was removed from."""
        self.api.forget_group(pb.ForgetGroupRequest(group=group))

    def set_retention(self, seconds: int) -> None:
        """Has this home erase every message that is older than this. 0 keeps them for good."""
        self.api.set_retention(pb.SetRetentionRequest(seconds=seconds))


def _data(responses: Generator[pb.BackUpResponse | pb.ExportResponse, None]) -> Generator[bytes, None]:
    with closing(responses):
        for response in responses:
            yield response.data
