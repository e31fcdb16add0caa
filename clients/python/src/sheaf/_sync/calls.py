# Written by `make generate` from ../_async/calls.py. Do not edit.
"""What the client's groups of methods share."""

from contextlib import closing
from typing import Any

from google.protobuf.message import Message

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
