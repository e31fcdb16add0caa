# Written by `make generate` from ../_async/messages.py. Do not edit.
"""Messages, history and events."""

from collections.abc import Iterator, Sequence

from .._io_sync import opener
from ..daemon.v1 import daemon_pb2 as pb
from .calls import Calls, queued
from .events import Events


class MessageCalls(Calls):
    def send_message(
        self,
        group: str,
        text: str = "",
        *,
        reply_to: str | None = None,
        custom: pb.Custom | None = None,
        mentions: Sequence[str] = (),
        silent: bool = False,
        idempotency_key: str | None = None,
    ) -> pb.SendMessageResponse:
        """Sends a message, and returns its `id` once the relay has it or it is `queued`.

        Calls with the same `idempotency_key` send one message between them. The default is a random one.
        `mentions` are names. A `silent` message counts as neither unread nor activity.
        """
        request = pb.SendMessageRequest(
            group=group,
            text=text,
            reply_to=reply_to,
            custom=custom,
            mentions=mentions,
            silent=silent,
            idempotency_key=idempotency_key or "",
        )
        return self.api.send_message(request)

    def forward_message(
        self, group: str, message: str, *, to: str, idempotency_key: str | None = None
    ) -> pb.ForwardMessageResponse:
        """Sends a copy of a message to the group `to`, as `send_message` does. Its file is not uploaded again."""
        request = pb.ForwardMessageRequest(
            group=to, from_group=group, message=message, idempotency_key=idempotency_key or ""
        )
        return self.api.forward_message(request)

    def edit_message(self, group: str, message: str, text: str, *, custom: pb.Custom | None = None) -> pb.Queued | None:
        """Replaces the text of a message of this account, and its custom content if some is given."""
        request = pb.EditMessageRequest(group=group, message=message, text=text, custom=custom)
        return queued(self.api.edit_message(request))

    def delete_message(self, group: str, message: str) -> pb.Queued | None:
        """Deletes a message for everybody. Its author may, and in a group so may an admin."""
        request = pb.DeleteMessageRequest(group=group, message=message)
        return queued(self.api.delete_message(request))

    def react(self, group: str, message: str, emoji: str, *, remove: bool = False) -> pb.Queued | None:
        """Adds a reaction to a message, or takes it back."""
        request = pb.ReactRequest(group=group, message=message, emoji=emoji, remove=remove)
        return queued(self.api.react(request))

    def mark_read(self, group: str, message: str | None = None, *, no_receipt: bool = False) -> None:
        """Marks everything up to a message, by default the newest, as read, and tells the members."""
        request = pb.MarkReadRequest(group=group, message=message, no_receipt=no_receipt)
        self.api.mark_read(request)

    def set_typing(self, group: str, typing: bool = True) -> None:
        """Tells the members who are connected that this account is typing. Call it on every key press."""
        self.api.set_typing(pb.SetTypingRequest(group=group, typing=typing))

    def get_message(self, group: str, message: str) -> pb.Message:
        """Gives one message as it is now, with its edits and reactions."""
        request = pb.GetMessageRequest(group=group, message=message)
        return (self.api.get_message(request)).message

    def list_messages(self, group: str, *, before: int | None = None, page_size: int = 50) -> Iterator[pb.Message]:
        """Iterates over a group's messages from the newest backwards, fetching pages as they are needed.

        To carry on later, pass the `position` of the last message as `before`.
        """
        request = pb.ListMessagesRequest(group=group, before=before, limit=page_size)
        while True:
            page = self.api.list_messages(request)
            for message in reversed(page.messages):
                yield message
            if not page.HasField("older"):
                return
            request.before = page.older

    def get_timeline(
        self,
        group: str,
        *,
        before: int | None = None,
        after: int | None = None,
        around: str | None = None,
        first_unread: bool = False,
        limit: int = 50,
        with_silent: bool = False,
    ) -> pb.GetTimelineResponse:
        """Gives a page of messages, with joins and other news between them. By default it is the newest.

        Give at most one of `before` and `after` (a page's `older` or `newer`), `around` (an id) and `first_unread`.
        """
        if sum(it is not None for it in (before, after, around, first_unread or None)) > 1:
            raise ValueError("give at most one of before, after, around and first_unread")
        request = pb.GetTimelineRequest(group=group, limit=limit, with_silent=with_silent, first_unread=first_unread)
        if before is not None:
            request.before = before
        elif after is not None:
            request.after = after
        elif around is not None:
            request.around = around
        return self.api.get_timeline(request)

    def search_messages(
        self, query: str, *, group: str = "", before: int | None = None, limit: int = 50
    ) -> pb.SearchMessagesResponse:
        """Gives a page of the messages that have every word, newest first. Pass its `older` as `before` for another."""
        request = pb.SearchMessagesRequest(group=group, query=query, before=before, limit=limit)
        return self.api.search_messages(request)

    def report_message(self, group: str, message: str, reason: str = "") -> None:
        """Shows another account's message to the relay's operator, with proof of who sent it."""
        self.api.report_message(pb.ReportMessageRequest(group=group, message=message, reason=reason))

    @opener
    def read_events(
        self, *, reader: str | None = None, after: int = 0, from_now: bool = False, group: str = "", follow: bool = True
    ) -> Events:
        """Gives the events of all groups, or of one, from the beginning or behind the cursor `after`.

        With `from_now` it gives all that happens once this has returned, whatever `after` says. With `follow=False`
        the events end with the last one that is stored.

        With the name of a `reader`, the home keeps the cursor, and the events start with the first that has not been
        handled. An event counts as handled once the next is asked for. `after` and `from_now` then apply only to a
        new reader, and there is no `group`.
        """
        request = pb.ReadEventsRequest(group=group, after=after, follow=follow, from_now=from_now, reader=reader)
        events = Events(self._session, request)
        events._start()
        return events

    def advance_reader(self, name: str, cursor: int) -> None:
        """Records that a reader has handled the event with this cursor, for a loop that ends with that event."""
        request = pb.AdvanceReaderRequest(name=name, cursor=cursor)
        self.api.advance_reader(request)

    def list_readers(self) -> list[pb.Reader]:
        """Lists the readers whose cursors the home keeps."""
        return list((self.api.list_readers(pb.ListReadersRequest())).readers)

    def forget_reader(self, name: str) -> None:
        """Forgets a reader, so that the next of this name is new."""
        self.api.forget_reader(pb.ForgetReaderRequest(name=name))
