# Written by `make generate` from ../_async/attachments.py. Do not edit.
"""Files, streamed in both directions."""

import io
import mimetypes
import os
import stat
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from .._errors import SheafError
from .._files import Download, expand_home
from .._io_sync import Stream, offload
from .._rules import key_or_random
from .._wire import Metadata
from ..daemon.v1 import daemon_pb2 as pb
from .messages import MessageCalls
from .session import Session

OnProgress = Callable[[pb.Progress], object]

_CHUNK_BYTES = 256 << 10


class AttachmentCalls(MessageCalls):
    def send_attachment(
        self,
        group: str,
        file: str | os.PathLike[str] | bytes,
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
            source = file if isinstance(file, bytes) else offload(expand_home, file)
            first = offload(_describe, message, source, name, media_type)
            return _Upload(self._session, first, source, progress).send(order)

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
        with closing(offload(Download, folder)) as download:
            with closing(self.read_attachment(group, message, progress=progress)) as chunks:
                for chunk in chunks:
                    offload(download.write, chunk)
            return offload(download.keep, name)


class _Upload:
    """One attempt, which sends the file from its start."""

    def __init__(
        self,
        session: Session,
        first: pb.SendAttachmentRequest,
        source: Path | bytes,
        progress: OnProgress | None,
    ) -> None:
        self._session = session
        self._first = first
        self._source = source
        self._size = first.size
        self._progress = progress
        self._failure: Exception | None = None

    def send(self, order: Metadata) -> pb.SendAttachmentResponse:
        try:
            return self._session.channel.upload(self._requests(), pb.SendAttachmentResponse, order)
        except SheafError:
            if self._failure:
                raise self._failure from None
            raise

    def _requests(self) -> Generator[pb.SendAttachmentRequest, None]:
        done = 0
        try:
            with offload(_open, self._source) as file:
                yield self._first
                while data := offload(file.read, _CHUNK_BYTES):
                    yield pb.SendAttachmentRequest(data=data)
                    done += len(data)
                    if self._progress:
                        self._progress(pb.Progress(done=done, total=max(done, self._size)))
        except Exception as error:
            # gRPC would log it and report something else. Ending without `last` sends nothing.
            self._failure = error
        else:
            yield pb.SendAttachmentRequest(last=True)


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
    message: pb.SendMessageRequest, source: Path | bytes, name: str | None, media_type: str | None
) -> pb.SendAttachmentRequest:
    """The first request of an upload."""
    if name is None:
        name = source.name if isinstance(source, Path) else "attachment"
        # A file's name need not be UTF-8, but the one sent must.
        name = os.fsencode(name).decode(errors="replace")
    return pb.SendAttachmentRequest(
        message=message, name=name, media_type=media_type or _guess_type(name), size=_size(source)
    )


def _guess_type(name: str) -> str:
    media_type, compression = mimetypes.guess_type("./" + name)
    return "" if compression else media_type or ""


def _size(source: Path | bytes) -> int:
    if isinstance(source, bytes):
        return len(source)
    found = source.stat()
    if not stat.S_ISREG(found.st_mode):
        # A pipe could not be read again for a second attempt.
        raise OSError(f"{source} is not a regular file")
    return found.st_size


def _open(source: Path | bytes) -> BinaryIO:
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
