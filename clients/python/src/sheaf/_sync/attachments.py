# Written by `make generate` from ../_async/attachments.py. Do not edit.
"""Files, streamed in both directions."""

import mimetypes
import os
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path

from .._errors import SheafError
from .._io_sync import Stream, offload
from .._rules import key_or_random
from .._wire import Metadata
from ..daemon.v1 import daemon_pb2 as pb
from .calls import save
from .messages import MessageCalls
from .session import Session
from .upload import File, OnProgress, Upload


class AttachmentCalls(MessageCalls):
    def send_attachment(
        self,
        group: str,
        file: File,
        text: str = "",
        *,
        name: str | None = None,
        media_type: str | None = None,
        reply_to: str | None = None,
        custom: pb.Custom | None = None,
        mentions: Sequence[str] = (),
        silent: bool = False,
        idempotency_key: str | None = None,
        progress: OnProgress | None = None,
    ) -> pb.SendAttachmentResponse:
        """As `send_message`, with a file: a path, or the content itself.

        `name` defaults to the path's, and `media_type` to a guess from that. `progress` is told how much the daemon
        has taken, maybe on another thread; `transfer` events show how much the relay has.
        """
        key = key_or_random(idempotency_key)
        message = pb.SendMessageRequest(
            group=group,
            text=text,
            reply_to=reply_to,
            custom=custom,
            mentions=mentions,
            silent=silent,
            idempotency_key=key,
        )

        def attempt(order: Metadata) -> pb.SendAttachmentResponse:
            # The file is looked at only now, when the call has its place among the group's sends.
            upload = Upload.of(self._session, file, progress)
            first = offload(_describe, message, upload, name, media_type)
            return upload.send(first, pb.SendAttachmentRequest(last=True), pb.SendAttachmentResponse, order)

        return self._session.run(pb.SendAttachmentRequest(message=message), attempt)

    def read_attachment(
        self, group: str, message: str, *, progress: OnProgress | None = None
    ) -> Generator[bytes, None]:
        """Iterates over the bytes of a message's file, which the daemon first fetches and checks as a whole.

        `progress` is told how that goes. A file that the daemon has already may give no such calls.
        """
        request = pb.ReadAttachmentRequest(group=group, message=message)
        with closing(_Reader(self._session, request)) as reader:
            while (response := self._session.run(request, reader.attempt)) is not None:
                if response.data:
                    yield response.data
                elif progress and response.HasField("progress"):
                    progress(response.progress)

    def save_attachment(
        self,
        group: str,
        message: str,
        folder: str | os.PathLike[str],
        *,
        name: str | None = None,
        progress: OnProgress | None = None,
    ) -> Path:
        """Saves a message's file directly in `folder`, under the sender's name for it or `name`, and gives its path.

        It never overwrites: a name that is taken gets a number. `progress` is as for `read_attachment`.
        """
        name = name or (self.get_message(group, message)).attachment.name
        return save(self.read_attachment(group, message, progress=progress), folder, name)


class _Reader:
    """Each attempt gives the next response. After a broken stream it skips the bytes that it has given."""

    def __init__(self, session: Session, request: pb.ReadAttachmentRequest) -> None:
        self._session = session
        self._request = request
        self._stream: Stream[pb.ReadAttachmentResponse] | None = None
        self._given = 0
        self._skip = 0

    def attempt(self, _: Metadata) -> pb.ReadAttachmentResponse | None:
        if self._stream is None:
            self._stream = self._session.channel.stream(self._request, pb.ReadAttachmentResponse)
            self._skip = self._given
        try:
            response = self._stream.read()
        except SheafError:
            self._stream = None
            raise
        if response is not None and (data := response.data):
            if self._skip:
                response.data = data[self._skip :]
            self._given += max(0, len(data) - self._skip)
            self._skip = max(0, self._skip - len(data))
        return response

    def close(self) -> None:
        if self._stream:
            self._stream.close()


def _describe(
    message: pb.SendMessageRequest, upload: Upload, name: str | None, media_type: str | None
) -> pb.SendAttachmentRequest:
    """The first request of an upload."""
    if name is None:
        name = upload.source.name if isinstance(upload.source, Path) else "attachment"
        # A file's name need not be UTF-8, but the one sent must.
        name = os.fsencode(name).decode(errors="replace")
    return pb.SendAttachmentRequest(
        message=message, name=name, media_type=media_type or _guess_type(name), size=upload.size
    )


def _guess_type(name: str) -> str:
    media_type, compression = mimetypes.guess_type("./" + name)
    return "" if compression else media_type or ""
