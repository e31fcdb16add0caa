# Written by `make generate` from ../_async/invites.py. Do not edit.
"""Links by which accounts join a group."""

from ..daemon.v1 import daemon_pb2 as pb
from .calls import Calls, queued


class InviteCalls(Calls):
    def create_invite_link(
        self, group: str, *, expires_after: int = 0, uses: int = 0, needs_approval: bool = False
    ) -> pb.CreateInviteLinkResponse:
        """Makes a `link`, whose `url` lets `uses` accounts in for `expires_after` seconds. 0 sets no limit."""
        request = pb.CreateInviteLinkRequest(
            group=group, expires_after=expires_after, uses=uses, needs_approval=needs_approval
        )
        return self.api.create_invite_link(request)

    def list_invite_links(self, group: str) -> list[pb.InviteLink]:
        """Lists the group's links that are not revoked, used up or expired."""
        return list((self.api.list_invite_links(pb.ListInviteLinksRequest(group=group))).links)

    def revoke_invite_link(self, group: str, link: str) -> pb.Queued | None:
        """Ends the link with this id or URL, and the requests that came by it."""
        return queued(self.api.revoke_invite_link(pb.RevokeInviteLinkRequest(group=group, link=link)))

    def join_group(self, url: str) -> pb.JoinGroupResponse:
        """Asks to join by a link. A `joined` event for the answer's `group` follows once this account is let in."""
        return self.api.join_group(pb.JoinGroupRequest(url=url))

    def list_join_requests(self, group: str) -> list[pb.JoinRequest]:
        """Lists who waits for an admin's approval."""
        return list((self.api.list_join_requests(pb.ListJoinRequestsRequest(group=group))).requests)

    def answer_join_request(self, group: str, name: str, *, approve: bool) -> pb.Queued | None:
        """Lets such an account in, or turns it down."""
        request = pb.AnswerJoinRequestRequest(group=group, name=name, approve=approve)
        return queued(self.api.answer_join_request(request))
