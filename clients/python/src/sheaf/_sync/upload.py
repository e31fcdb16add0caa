# Written by `make generate` from ../_async/upload.py. Do not edit.
"""Calls whose requests carry a file."""

import io
import os
import stat
from collections.abc import Callable, Generator
from pathlib import Path
from typing import BinaryIO

from .._errors import SheafError
from .._files import expand_home
from .._io_sync import offload
from .._wire import Metadata, Response
from ..daemon.v1 import daemon_pb2 as pb
from .session import Session

File = str | os.PathLike[str] | bytes
OnProgress = Callable[[pb.Progress], object]
Request = pb.SendAttachmentRequest | pb.RestoreRequest

_CHUNK_BYTES = 256 << 10


class Upload:
    """One attempt, which sends the file from its start."""

    def __init__(self, session: Session, source: Path | bytes, size: int, progress: OnProgress | None) -> None:
        self.source = source
        self.size = size
        self._session = session
        self._progress = progress
        self._failure: Exception | None = None

    @classmethod
    def of(cls, session: Session, file: File, progress: OnProgress | None) -> "Upload":
        source = file if isinstance(file, bytes) else offload(expand_home, file)
        return cls(session, source, offload(_size, source), progress)

    def send(self, first: Request, last: Request | None, response: type[Response], order: Metadata) -> Response:
        try:
            return self._session.channel.upload(self._requests(first, last), response, order)
        except SheafError:
            if self._failure:
                raise self._failure from None
            raise

    def _requests(self, first: Request, last: Request | None) -> Generator[Request, None]:
        done = 0
        try:
            with offload(_open, self.source) as file:
                yield first
                while data := offload(file.read, _CHUNK_BYTES):
                    yield type(first)(data=data)
                    done += len(data)
                    if self._progress:
                        self._progress(pb.Progress(done=done, total=max(done, self.size)))
        except Exception as error:
            # gRPC would log it and report something else. The daemon refuses a file that ends early.
            self._failure = error
        else:
            if last is not None:
                yield last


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
