# Written by `make generate` from ../_async/calls.py. Do not edit.
"""What the client's groups of methods share."""

import os
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

from google.protobuf.message import Message

from .._files import Download
from .._io_sync import offload
from .._wire import Metadata, Response
from ..daemon.v1 import daemon_pb2 as pb
from .api import Api
from .session import Session


class Calls:
    """The base of the client's groups of methods."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.api = Api(session)

    def _collect(self, request: Message, response: type[Response]) -> list[Response]:
        """Reads a stream to its end, and starts over if it breaks."""

        def attempt(_: Metadata) -> list[Response]:
            responses = []
            with closing(self._session.channel.stream(request, response)) as stream:
                while (item := stream.read()) is not None:
                    responses.append(item)
            return responses

        return self._session.run(request, attempt)


def queued(response: Any) -> pb.Queued | None:  # noqa: ANN401 - the responses that have this field share no type.
    """Why a change is still in the outbox, or None if the relay has it."""
    return response.queued if response.HasField("queued") else None


def image_field(data: bytes | None) -> pb.Image | None:
    return None if data is None else pb.Image(data=data)


def save(chunks: Generator[bytes, None], folder: str | os.PathLike[str], name: str) -> Path:
    """Writes a new private file in `folder`, which gets its name only once it is whole."""
    with closing(offload(Download, folder)) as download:
        with closing(chunks):
            for chunk in chunks:
                offload(download.write, chunk)
        return offload(download.keep, name)
