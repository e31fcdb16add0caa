"""Groups and direct conversations."""

from collections.abc import Mapping

from ..daemon.v1 import daemon_pb2 as pb
from .calls import Calls, image_field, queued


class GroupCalls(Calls):
    async def resolve_group(self, query: str) -> pb.Group:
        """Finds the group that a person means by an id, a prefix of one, a title or "@name"."""
        request = pb.ResolveGroupRequest(query=query)
        return (await self.api.resolve_group(request)).group

    async def list_conversations(
        self, *, archived: bool = False, after: str | None = None, limit: int = 50
    ) -> pb.ListConversationsResponse:
        """Gives a page of conversations with their last messages. Pass its `next` as `after` for another."""
        request = pb.ListConversationsRequest(archived=archived, after=after, limit=limit)
        return await self.api.list_conversations(request)

    async def set_preferences(
        self,
        group: str,
        *,
        muted_until: int | None = None,
        archived: bool | None = None,
        pinned: bool | None = None,
        marked_unread: bool | None = None,
    ) -> None:
        """Mutes, archives, pins or marks a conversation, on all this account's devices."""
        request = pb.SetPreferencesRequest(
            group=group, muted_until=muted_until, archived=archived, pinned=pinned, marked_unread=marked_unread
        )
        await self.api.set_preferences(request)

    async def list_groups(self) -> list[pb.Group]:
        """Lists every group that the device is or was in, with requests and direct conversations."""
        return [item.group for item in await self._collect(pb.ListGroupsRequest(), pb.ListGroupsResponse)]

    async def get_group(self, group: str) -> pb.GetGroupResponse:
        """Gives the `group` and all its `members`, as of one moment."""
        whole = pb.GetGroupResponse()
        for part in await self._collect(pb.GetGroupRequest(group=group), pb.GetGroupResponse):
            whole.MergeFrom(part)
        return whole

    async def create_group(self, title: str, *names: str, idempotency_key: str | None = None) -> pb.CreateGroupResponse:
        """Founds a group with this account as its admin. The answer's `group` is its id.

        Calls with the same `idempotency_key` found one group between them. The default is a random one.
        """
        request = pb.CreateGroupRequest(title=title, names=names, idempotency_key=idempotency_key or "")
        return await self.api.create_group(request)

    async def open_direct(self, name: str) -> pb.OpenDirectResponse:
        """Finds or starts the direct conversation with an account. The answer's `group` is its id."""
        return await self.api.open_direct(pb.OpenDirectRequest(name=name))

    async def update_group(
        self,
        group: str,
        *,
        title: str | None = None,
        description: str | None = None,
        disappear_after: int | None = None,
        image: bytes | None = None,
        state: Mapping[str, bytes] | None = None,
        shares_history: bool | None = None,
    ) -> pb.Queued | None:
        """Changes what is given. `disappear_after` is in seconds, and 0 turns it off.

        An empty `image` removes it. `state` sets keys of an app's own data, and removes those whose value is empty.
        """
        request = pb.UpdateGroupRequest(
            group=group,
            title=title,
            description=description,
            disappear_after=disappear_after,
            image=image_field(image),
            state=state,
            shares_history=shares_history,
        )
        return queued(await self.api.update_group(request))

    async def add_members(self, group: str, *names: str) -> pb.AddMembersResponse:
        """Adds accounts with all their devices. The answer's `skipped` says who was not added, and why."""
        request = pb.AddMembersRequest(group=group, names=names)
        return await self.api.add_members(request)

    async def remove_members(self, group: str, *members: str) -> pb.Queued | None:
        """Removes accounts, given by name or id, with all their devices."""
        request = pb.RemoveMembersRequest(group=group, members=members)
        return queued(await self.api.remove_members(request))

    async def set_admin(self, group: str, *members: str, admin: bool = True) -> pb.Queued | None:
        """Makes members admins, or admins ordinary members."""
        request = pb.SetAdminRequest(group=group, members=members, admin=admin)
        return queued(await self.api.set_admin(request))

    async def set_policy(self, group: str, *, anyone_may_add: bool) -> pb.Queued | None:
        """Says whether members who are not admins may add."""
        request = pb.SetPolicyRequest(group=group, anyone_may_add=anyone_may_add)
        return queued(await self.api.set_policy(request))

    async def name_heir(self, group: str, member: str | None) -> pb.Queued | None:
        """Names the member, or nobody, that takes over if no admin can act. Trust it as you would an admin."""
        return queued(await self.api.name_heir(pb.NameHeirRequest(group=group, member=member)))

    async def refound_group(self, group: str) -> pb.RefoundGroupResponse:
        """Founds a new group with the settings and members of one that has no admin left."""
        return await self.api.refound_group(pb.RefoundGroupRequest(group=group))

    async def rotate_keys(self, group: str) -> pb.Queued | None:
        """Replaces this device's keys in a group now. The daemon also does so by itself."""
        return queued(await self.api.rotate_keys(pb.RotateKeysRequest(group=group)))

    async def leave_group(self, group: str) -> pb.Queued | None:
        """Leaves a group. The history stays."""
        return queued(await self.api.leave_group(pb.LeaveGroupRequest(group=group)))

    async def accept_group(self, group: str) -> None:
        """Accepts an invitation, as sending to the group does."""
        await self.api.accept_group(pb.AcceptGroupRequest(group=group))

    async def decline_group(self, group: str) -> None:
        """Turns an invitation down: the account leaves, and the group is no longer listed."""
        await self.api.decline_group(pb.DeclineGroupRequest(group=group))

    async def export_secret(self, group: str, label: str) -> pb.ExportSecretResponse:
        """Derives a `secret` that all members share until the next `changed` event."""
        request = pb.ExportSecretRequest(group=group, label=label)
        return await self.api.export_secret(request)
